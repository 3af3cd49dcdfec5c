//go:build !lite

package schema

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kinds"
)

// place is a configuration with a @ where a value goes.
type place string

func (p place) with(value string) place { return place(strings.Replace(string(p), "@", value, 1)) }

// known returns what the loader would have taken in place of an unknown key or word.
func (p place) known(t *testing.T, folder, value string) []string {
	text, path := string(p.with(value)), filepath.Join(folder, "spile.yaml")
	if !strings.HasPrefix(text, "{connections:") {
		text = "{connections: {}, " + text[1:]
	}
	fixture.Check(t, os.WriteFile(path, []byte(text), 0o600))
	_, err := agent.LoadConfig(path, kinds.All())
	unknown, _ := errors.AsType[agent.UnknownError](err)
	return unknown.Known
}

func TestKeysAndWordsAreTheLoaders(t *testing.T) {
	folder := t.TempDir()
	compare := func(at place, loader, schema []string) {
		for _, name := range loader {
			if !slices.Contains(schema, name) {
				t.Errorf("at %s the loader takes %q; add it to internal/schema/keys.yaml", at, name)
			}
		}
		for _, name := range schema {
			if !slices.Contains(loader, name) {
				t.Errorf("at %s the loader does not take %q; remove it from internal/schema/keys.yaml", at, name)
			}
		}
	}
	var walk func(at place, s setting)
	mapping := func(at place, keys map[string]setting, others ...string) {
		compare(at, at.known(t, folder, "unheard_of: 1"), slices.AppendSeq(others, maps.Keys(keys)))
		for key, value := range keys {
			if value.About == "" {
				t.Errorf("at %s, %q has no description", at, key)
			}
			walk(at.with(key+": @"), value)
		}
	}
	walk = func(at place, s setting) {
		if s.Kinds != nil {
			compare(at.with("{kind: @}"), at.known(t, folder, "{kind: unheard_of}"), slices.Collect(maps.Keys(s.Kinds)))
		} else {
			mapping(at.with("{@}"), s.Keys)
		}
		for kind, own := range s.Kinds {
			mapping(at.with("{kind: "+kind+", @}"), own.Keys, "kind")
		}
		if s.Each != nil {
			walk(at.with("{name: @}"), *s.Each)
		}
		if s.Items != nil {
			walk(at.with("[@]"), *s.Items)
		}
		// Only a choice says what it knows, and not a setting with a parser of its own.
		if at != "@" {
			if words := at.known(t, folder, "unheard_of"); words != nil {
				compare(at, words, s.Words)
			}
		}
	}
	file, err := read()
	fixture.Check(t, err)
	walk("@", file)
}
