package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/lazy"
)

// Section is a value in the configuration file. It knows its line, so that each
// mistake can name one.
type Section struct {
	node *yaml.Node
	// file is empty where the section was made from flags.
	file string
	// what is how messages name it.
	what string
	// common are keys that it may have beside those that Read is given.
	common Keys
}

// Setting stores one section's value.
type Setting func(Section) error

// Keys says which keys a section may have, in lower case, and what becomes of each.
type Keys map[string]Setting

// UnknownError is an [ErrUsage] for a key or a word that is none of Known.
type UnknownError struct {
	error
	Known []string
}

func (e UnknownError) Unwrap() error { return e.error }

// Errorf returns an [ErrUsage] that names the section's place.
func (s Section) Errorf(format string, args ...any) error {
	if s.file == "" {
		return usagef(format, args...)
	}
	return usagef("%s:%d: %s", s.file, s.node.Line, fmt.Sprintf(format, args...))
}

// Fail returns err as a mistake in the section, or nil.
func (s Section) Fail(err error) error {
	if err == nil {
		return nil
	}
	return s.Errorf("%s: %v", s.what, err)
}

func (s Section) child(node *yaml.Node, what string) Section {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Section{node: node, file: s.file, what: what}
}

func (s Section) isNull() bool { return s.node.ShortTag() == "!!null" }

// entry is a key of a mapping and its value.
type entry struct {
	name       string
	key, value Section
}

// entries returns a mapping in order. What it merges with << comes first,
// unless it has that key itself.
func (s Section) entries() (all []entry, err error) {
	if s.isNull() {
		return nil, nil
	}
	if s.node.Kind != yaml.MappingNode {
		return nil, s.Errorf("%s must be a mapping of keys to values", s.what)
	}
	var merged []entry
	for pair := range slices.Chunk(s.node.Content, 2) {
		name := pair[0].Value
		e := entry{name, s.child(pair[0], name), s.child(pair[1], name)}
		switch {
		case name == "<<" && e.value.node.Line < s.node.Line:
			if merged, err = e.value.entries(); err != nil {
				return nil, err
			}
		case find(all, name) != nil:
			return nil, e.key.Errorf("%q is given twice in %s", name, s.what)
		default:
			all = append(all, e)
		}
	}
	return append(slices.DeleteFunc(merged, func(e entry) bool { return find(all, e.name) != nil }), all...), nil
}

func find(entries []entry, name string) *entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.name, name) }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// Read applies a mapping's values. Keys match in any case, a key with no value
// counts as absent, and an unknown key or a missing required one is an error.
func (s Section) Read(keys Keys, required ...string) error {
	entries, err := s.entries()
	if err != nil {
		return err
	}
	keys = maps.Clone(keys)
	maps.Copy(keys, s.common)
	for _, e := range entries {
		set, known := keys[strings.ToLower(e.name)]
		if !known {
			names := slices.Sorted(maps.Keys(keys))
			return UnknownError{e.key.Errorf("unknown key %q in %s; %s", e.name, s.what, suggest(e.name, names)), names}
		}
		if set != nil && !e.value.isNull() {
			if err := set(e.value); err != nil {
				return err
			}
		}
	}
	for _, name := range required {
		if e := find(entries, name); e == nil || e.value.isNull() {
			return s.Errorf("%s needs the key %q", s.what, name)
		}
	}
	return nil
}

// suggest names the choice that is nearest to a mistyped word, or else all of them.
func suggest(word string, choices []string) string {
	if len(choices) == 0 {
		return "there is none"
	}
	distance := func(choice string) int {
		return levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
	}
	nearest := slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= len(word)/3+1 || len(choices) > 20 {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "known are " + strings.Join(choices, ", ")
}

var variable = lazy.Regexp(`\$\{(\w+)\}`)

// text returns a scalar as it was typed, so that 001 keeps its zeros, with each
// ${NAME} taken from the environment.
func (s Section) text() (text string, err error) {
	if s.node.Kind != yaml.ScalarNode {
		return "", s.Errorf("%s must be a single value", s.what)
	}
	if s.file == "" {
		return s.node.Value, nil
	}
	text = variable().ReplaceAllStringFunc(s.node.Value, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, set := os.LookupEnv(name)
		if !set {
			err = s.Errorf("%s: the environment variable %s is not set", s.what, name)
		}
		return value
	})
	return text, err
}

// Parsed stores what parse makes of a scalar.
func Parsed[T any](into *T, parse func(string) (T, error)) Setting {
	return func(s Section) error {
		text, err := s.text()
		if err != nil {
			return err
		}
		*into, err = parse(text)
		return s.Fail(err)
	}
}

// Text stores a scalar that is not empty.
func Text(into *string) Setting {
	return func(s Section) (err error) {
		if *into, err = s.text(); err == nil && *into == "" {
			return s.Errorf("%s is empty", s.what)
		}
		return err
	}
}

// Path stores a path, which is relative to the configuration file.
func Path(into *string) Setting {
	return func(s Section) error {
		if err := Text(into)(s); err != nil {
			return err
		}
		if isURL(*into) {
			return s.Errorf("%s must be a path on this host", s.what)
		}
		if !filepath.IsAbs(*into) {
			*into = filepath.Join(filepath.Dir(s.file), *into)
		}
		return nil
	}
}

// PathOrURL is Path, but stores a URL as it is, and the same path however the file was reached.
func PathOrURL(into *string) Setting {
	return func(s Section) error {
		err := Text(into)(s)
		if err == nil && !isURL(*into) && !filepath.IsAbs(*into) {
			*into = filepath.Join(resolved(filepath.Dir(s.file)), *into)
		}
		return err
	}
}

// resolved returns an absolute path with no links, as far as that can be found.
func resolved(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if plain, err := filepath.EvalSymlinks(path); err == nil {
		path = plain
	}
	return path
}

// Choice stores what a word, in any case, stands for.
func Choice[T any](into *T, choices map[string]T) Setting {
	return func(s Section) error {
		word, err := s.text()
		value, known := choices[strings.ToLower(word)]
		if err == nil && !known {
			words := slices.Sorted(maps.Keys(choices))
			return UnknownError{s.Fail(fmt.Errorf("%q is not known; %s", word, suggest(word, words))), words}
		}
		*into = value
		return err
	}
}

// Switch stores true or false.
func Switch(into *bool) Setting {
	return Choice(into, map[string]bool{"true": true, "false": false, "yes": true, "no": false, "on": true, "off": false})
}

// List stores a list of scalars, or one scalar as a list.
func List(into *[]string) Setting {
	return func(s Section) error {
		items := []*yaml.Node{s.node}
		if s.node.Kind == yaml.SequenceNode {
			items = s.node.Content
		}
		*into = make([]string, len(items))
		for i, item := range items {
			if err := Text(&(*into)[i])(s.child(item, s.what)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Table stores a mapping of scalars, with its keys in lower case.
func Table(into map[string]string) Setting {
	return func(s Section) error {
		entries, err := s.entries()
		for i := 0; err == nil && i < len(entries); i++ {
			into[strings.ToLower(entries[i].name)], err = entries[i].value.text()
		}
		return err
	}
}

// Size stores a number of bytes.
func Size(into *int64, least uint64) Setting {
	return Parsed(into, func(text string) (int64, error) {
		n, err := humanize.ParseBytes(text)
		if err != nil || n < least || n > 1<<40 {
			return 0, fmt.Errorf("%q is not a size of at least %s, such as 256MiB", text, humanize.IBytes(least))
		}
		return int64(n), nil
	})
}

// Duration stores a time that is above zero.
func Duration(into *time.Duration) Setting {
	return Parsed(into, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || d <= 0 {
			return 0, fmt.Errorf("%q is not a time such as 90s, 30m or 2h", text)
		}
		return d, nil
	})
}

// Whole stores a whole number within limits, which may be followed by its unit.
func Whole(into *int, least, most int, unit string) Setting {
	return Parsed(into, func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(text, unit))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d%s to %d%s", text, least, unit, most, unit)
		}
		return n, nil
	})
}
