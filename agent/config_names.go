package agent

import (
	"os"
	"slices"
)

// Names returns the names under a top-level key of a configuration file, such as "entities", that are safe
// in a shell. It reads no value, and so needs no environment. A file that cannot be read has none.
func Names(path, key string) (names []string) {
	data, _ := os.ReadFile(path)
	root, err := readYAML(path, data)
	if err != nil {
		return nil
	}
	entries, _ := root.entries()
	if section := find(entries, key); section != nil {
		entries, _ = section.value.entries()
		for _, e := range entries {
			names = append(names, e.name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !entityName().MatchString(name) })
}
