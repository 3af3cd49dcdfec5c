package agent

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

//go:embed templates.yaml
var templatesFile []byte

type templateSet struct {
	Processes map[string][]string `yaml:"processes"`
	// Tables maps each table to its settings, under a comment that says what it is.
	Tables yaml.Node `yaml:"tables"`
}

func readTemplates(text []byte) (set templateSet) {
	if err := yaml.Unmarshal(text, &set); err != nil {
		panic(fmt.Sprintf("the embedded templates.yaml: %v", err))
	}
	return set
}

// Templates returns the names that [Addition.Template] takes.
func Templates() []string {
	// Every command asks, and most of the file is its tables.
	processes, _, _ := bytes.Cut(templatesFile, []byte("\ntables:"))
	return slices.Sorted(maps.Keys(readTemplates(processes).Processes))
}

func templateEntities(name string) (entities []newEntity, err error) {
	set := readTemplates(templatesFile)
	wanted, known := set.Processes[strings.ToLower(name)]
	if !known {
		return nil, usagef("there is no template %q; %s", name, suggest(name, Templates()))
	}
	for pair := range slices.Chunk(set.Tables.Content, 2) {
		if table := pair[0].Value; slices.Contains(wanted, table) {
			entities = append(entities, newEntity{name: nameFor(table), object: table, comment: pair[0].HeadComment, settings: pair[1].Content})
		}
	}
	return entities, nil
}
