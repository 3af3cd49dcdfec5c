package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/internal/lazy"
)

// Addition asks for entities to be added to a configuration file.
type Addition struct {
	Objects []string
	// Template, if set, is one of [Templates], whose tables come first.
	Template string
	// Connection may be empty where the defaults name one, or there is only one.
	Connection string
	// Capture, if set, is the method of all, in place of the template's.
	Capture string
	// Name, if set, names the entity of the only object.
	Name   string
	DryRun bool
}

// Added is what became of one object.
type Added struct {
	Entity     string `json:"entity"`
	Object     string `json:"object"`
	Connection string `json:"connection"`
	// Capture is empty for the connection's own method.
	Capture string `json:"capture"`
	// Skipped is set where Entity already had the object.
	Skipped bool `json:"skipped"`
}

// newEntity is an entry of `entities` that is yet to be written.
type newEntity struct {
	name, object, comment string
	// settings holds keys and values in turn.
	settings []*yaml.Node
}

// Add appends entities to a configuration file and leaves the rest of it as it
// is. It adds all or none, and calls no system.
func Add(path string, kinds Kinds, request Addition) ([]Added, error) {
	wanted, err := request.entities()
	if err != nil {
		return nil, err
	}
	before, readErr := os.ReadFile(path)
	config, err := LoadConfig(path, kinds)
	if err := cmp.Or(err, readErr); err != nil {
		return nil, err
	}
	connection, err := (&Agent{Config: config}).connection(cmp.Or(request.Connection, config.Defaults.Connection))
	if err != nil {
		return nil, err
	}
	report, fresh, err := config.sortOut(wanted, connection)
	if err != nil || len(fresh) == 0 {
		return report, err
	}
	after, err := appendEntities(before, fresh)
	if err == nil {
		err = config.checkAdded(path, after, kinds, report)
	}
	if err != nil {
		return nil, usagef("nothing was added, since the result would not load: %v", err)
	}
	if !request.DryRun {
		if err := replaceFile(path, before, after); err != nil {
			return nil, fmt.Errorf("nothing was added to %s: %w", path, err)
		}
	}
	return report, nil
}

func (r Addition) entities() (all []newEntity, err error) {
	switch {
	case r.Template == "" && len(r.Objects) == 0:
		return nil, usagef("name an object, or a --template; %s", suggest("", Templates()))
	case r.Name != "" && (r.Template != "" || len(r.Objects) > 1):
		return nil, usagef("--name is for a single object")
	case r.Template != "":
		if all, err = templateEntities(r.Template); err != nil {
			return nil, err
		}
	}
	for _, text := range append([]string{r.Name, r.Capture}, r.Objects...) {
		if !utf8.ValidString(text) || strings.ContainsFunc(strings.TrimSpace(text), unicode.IsControl) {
			return nil, usagef("%q holds a character that no name has", text)
		}
		// No quoting keeps a reference from being replaced.
		if reference := variable().FindString(text); reference != "" {
			return nil, usagef("%q cannot be written, since the configuration would take %s from the environment", text, reference)
		}
	}
	for _, object := range r.Objects {
		e := newEntity{name: cmp.Or(r.Name, nameFor(object)), object: strings.TrimSpace(object)}
		if e.name == "" {
			return nil, usagef("no entity name can be made of %q; give one with --name", object)
		}
		all = append(all, e)
	}
	for i := 0; r.Capture != "" && i < len(all); i++ {
		all[i].settings = scalars("capture", strings.ToLower(r.Capture))
	}
	return all, nil
}

var (
	// serviceOfSet matches SERVICE/ and /NAMESPACE/SERVICE/, but no namespace alone.
	serviceOfSet = lazy.Regexp(`^(/[^/]+/|[^/])[^/]*/`)
	nameGap      = lazy.Regexp(`[^\pL\pN_]+`)
)

// nameFor makes bic_azsales of /BIC/AZSALES, and orders of SERVICE/Orders.
func nameFor(object string) string {
	const longest = 64
	object = serviceOfSet().ReplaceAllString(strings.TrimRight(strings.TrimSpace(object), "/"), "")
	name := strings.Trim(nameGap().ReplaceAllString(strings.ToLower(object), "_"), "_")
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// sortOut reports on each wanted entity, and completes those whose objects the
// connection does not have yet.
func (c *Config) sortOut(wanted []newEntity, connection string) (report []Added, fresh []newEntity, err error) {
	var known []Added
	for _, e := range c.Entities {
		known = append(known, Added{Entity: e.Name, Object: e.Settings.Object, Connection: e.Connection})
	}
	for _, e := range wanted {
		if i := slices.IndexFunc(known, func(k Added) bool { return k.Connection == connection && strings.EqualFold(k.Object, e.object) }); i >= 0 {
			report = append(report, Added{Entity: known[i].Entity, Object: known[i].Object, Connection: connection, Skipped: true})
			continue
		}
		if i := slices.IndexFunc(known, func(k Added) bool { return strings.EqualFold(k.Entity, e.name) }); i >= 0 {
			return nil, nil, usagef("nothing was added: the name %q for %s is taken by %s of connection %q; add it alone, with another --name",
				e.name, e.object, known[i].Object, known[i].Connection)
		}
		e.settings = append(scalars("object", e.object), e.settings...)
		if connection != c.Defaults.Connection {
			e.settings = append(scalars("connection", connection), e.settings...)
		}
		added := Added{Entity: e.name, Object: e.object, Connection: connection}
		known, report, fresh = append(known, added), append(report, added), append(fresh, e)
	}
	return report, fresh, nil
}

// checkAdded loads the new text, which must hold the earlier entities and those
// of the report. It fills in the report's capture methods.
func (c *Config) checkAdded(path string, text []byte, kinds Kinds, report []Added) error {
	root, err := parseRoot(text)
	if err != nil {
		return err
	}
	next, err := load(Section{node: root, file: path, what: "the configuration"}, filepath.Join(filepath.Dir(path), "state"), kinds)
	if err != nil {
		return err
	}
	misplaced := errors.New("`entities` is written in a way that cannot be added to; edit it by hand")
	loaded := Agent{Config: next}
	for _, e := range c.Entities {
		if _, err := loaded.entity(e.Name); err != nil {
			return misplaced
		}
	}
	for i, added := range report {
		e, err := loaded.entity(added.Entity)
		if err != nil || e.Settings.Object != added.Object {
			return misplaced
		}
		report[i].Capture = e.Settings.Capture
	}
	return nil
}

// replaceFile swaps a file's content in one step, unless that is no longer
// before. The file keeps its mode and owner, and a link to it stays a link.
func replaceFile(path string, before, after []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	// A rename would get past a file that is read-only.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := old.Stat()
	if err := errors.Join(err, old.Close()); err != nil {
		return err
	}
	temp := disk.TempName(path)
	f, err := disk.Create(temp, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	keepOwner(temp, info)
	_, err = f.Write(after)
	if err := errors.Join(err, os.Chmod(temp, info.Mode()), f.Close()); err != nil {
		return err
	}
	if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, before) {
		return cmp.Or(err, errors.New("it was changed meanwhile; try again"))
	}
	return disk.Rename(temp, path)
}
