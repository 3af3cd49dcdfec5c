package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/fixture"
)

// validator takes a file without connections for a part of one.
func validator(t *testing.T) func(text string) error {
	data, err := JSON()
	fixture.Check(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	fixture.Check(t, err)
	compiler := jsonschema.NewCompiler()
	fixture.Check(t, compiler.AddResource("spile.json", document))
	compiled, err := compiler.Compile("spile.json")
	fixture.Check(t, err)
	return func(text string) error {
		config := map[string]any{"connections": nil}
		if err := yaml.Unmarshal([]byte(text), &config); err != nil {
			return err
		}
		return compiled.Validate(config)
	}
}

func TestExamplesAreValid(t *testing.T) {
	validate, found := validator(t), 0
	block := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	topLevel := regexp.MustCompile(`(?m)^(connections|entities|targets|defaults|listen|alerts):`)
	pages, err := filepath.Glob("../../docs/*.md")
	fixture.Check(t, err)
	for _, path := range append(pages, "../../README.md", "../../cmd/spile/example.yaml", "../../release/debian/spile.yaml") {
		data, err := os.ReadFile(path)
		fixture.Check(t, err)
		examples := block.FindAllStringSubmatch(string(data), -1)
		if filepath.Ext(path) == ".yaml" {
			// Also with the settings that are only comments.
			commented := regexp.MustCompile(`(?m)^(  +)# ( *[a-z_]+:( |$))`)
			examples = [][]string{{1: string(data)}, {1: commented.ReplaceAllString(string(data), "$1$2")}}
		}
		for _, example := range examples {
			if topLevel.MatchString(example[1]) {
				found++
				if err := validate(example[1]); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
	}
	if found < 10 {
		t.Errorf("only %d examples were found", found)
	}
}

func TestMistakesAreNotValid(t *testing.T) {
	validate := validator(t)
	for text, want := range map[string]string{
		"stat: here": "'stat'",
		"entities: {e: {object: O, pseudonymise: [A]}}":                  "'pseudonymise'",
		"defaults: {watermark: {colum: A}}":                              "'colum'",
		"connections: {c: {kind: odata, url: u, params: {}}}":            "'params'",
		"targets: {t: {kind: Snapshot, url: out, group_delta_by: date}}": "'group_delta_by'",
		"targets: {t: {kind: snapshots, url: out}}":                      "'snapshots'",
		"targets: {t: {kind: kafka}}":                                    "'brokers'",
		"defaults: {deletes: keep}":                                      "'keep'",
		"defaults: {quiet_period: 2 days}":                               "'2 days'",
		"defaults: {rename: [A]}":                                        "rename",
		"defaults: {deletes: STAGE, load: '${LOAD}', key: , reconcile: off, quiet_period: 1H30m}\nmemory: 1 GiB": "",
	} {
		if err := validate(text); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
