// Package schema makes the JSON Schema of spile.yaml from keys.yaml. A test holds that to the loader.
package schema

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/lazy"
)

//go:embed keys.yaml
var keysYAML []byte

// setting describes a value. It may have several forms, and with none it is any single value.
type setting struct {
	About string
	// Words and Like, a regular expression whose letters match in any case and are in no class, are what a single value may be.
	Words []string
	Like  string
	// Single allows a single value beside a mapping, and List also a list of them.
	Single, List bool
	// Keys are those of a mapping, of which it Needs some. Kinds has those that follow from its `kind`.
	Keys  map[string]setting
	Needs []string
	Kinds map[string]setting
	// Each describes the values of a mapping with any keys, and Items those of a list.
	Each, Items *setting
}

// node is a JSON Schema of draft 7, which editors know best.
type node struct {
	Schema      string           `json:"$schema,omitempty"`
	Description string           `json:"description,omitempty"`
	Type        []string         `json:"type,omitempty"`
	Pattern     string           `json:"pattern,omitempty"`
	Examples    []string         `json:"examples,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]*node `json:"properties,omitempty"`
	Others      json.RawMessage  `json:"additionalProperties,omitempty"`
	Items       *node            `json:"items,omitempty"`
	AllOf       []*node          `json:"allOf,omitempty"`
	If          *node            `json:"if,omitempty"`
	Then        *node            `json:"then,omitempty"`
}

func read() (setting, error) {
	var file struct {
		Shared yaml.Node
		File   setting
	}
	err := yaml.Load(keysYAML, &file, yaml.WithKnownFields())
	return file.File, err
}

// JSON returns the schema.
func JSON() ([]byte, error) {
	file, err := read()
	if err != nil {
		return nil, err
	}
	root := file.node()
	root.Schema = "http://json-schema.org/draft-07/schema#"
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

var letter = lazy.Regexp(`[a-z]`)

func anyCase(choices ...string) string {
	return "^(" + letter().ReplaceAllStringFunc(strings.Join(choices, "|"), func(l string) string { return "[" + l + strings.ToUpper(l) + "]" }) + ")$"
}

func (s setting) node() *node {
	// A key with no value counts as absent.
	n := &node{Description: s.About, Type: []string{"null"}, Required: s.Needs, Examples: s.Words}
	mapping := s.Keys != nil || s.Kinds != nil || s.Each != nil
	if s.Single || s.List || !mapping && s.Items == nil {
		n.Type = append(n.Type, "string", "number", "boolean")
	}
	if choices := slices.DeleteFunc(append([]string{s.Like}, s.Words...), func(c string) bool { return c == "" }); len(choices) > 0 {
		n.Pattern = anyCase(choices...) + `|\$\{\w+\}`
	}
	if s.List {
		s.Items = &setting{}
	}
	if s.Items != nil {
		n.Type, n.Items = append(n.Type, "array"), s.Items.node()
	}
	if mapping {
		n.Type, n.Properties = append(n.Type, "object"), map[string]*node{}
	}
	for key, value := range s.Keys {
		n.Properties[key], n.Others = value.node(), json.RawMessage("false")
	}
	if s.Each != nil {
		n.Others, _ = json.Marshal(s.Each.node()) // a node has nothing that cannot be marshalled
	}
	kinds := slices.Sorted(maps.Keys(s.Kinds))
	for _, kind := range kinds {
		n.Required, n.Properties["kind"] = []string{"kind"}, setting{About: "What it is, which decides its other keys.", Words: kinds}.node()
		own := s.Kinds[kind].node()
		own.Properties["kind"] = &node{}
		n.AllOf = append(n.AllOf, &node{If: &node{Required: n.Required, Properties: map[string]*node{"kind": {Pattern: anyCase(kind)}}}, Then: own})
	}
	return n
}
