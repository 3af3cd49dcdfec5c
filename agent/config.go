package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/shape"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/folder"
)

// Kinds makes connections and targets from their sections, by their `kind`. A
// maker must allow that key, and must not touch the network.
type Kinds struct {
	Connections map[string]func(Section) (source.Connection, error)
	Targets     map[string]func(Section) (target.Target, error)
	// Folder, if set, returns the folder at the URL of an export.
	Folder func(url string) (folder.Address, error)
}

// Config is what an agent works on.
type Config struct {
	Origin Origin
	// State is the folder of the state files.
	State string
	// Memory is the budget in bytes.
	Memory   int64
	Entities []Entity
	// Connections has its names in lower case.
	Connections map[string]source.Connection
	// Defaults has the settings of an object that no entity names.
	Defaults Entity
	// Listen and Alerts, which may be nil, are for the daemon.
	Listen Listen
	Alerts *Alerts

	limits   map[string]*limits // of each connection
	secret   Password
	folderAt func(url string) (folder.Address, error)
}

const stateExtension = ".db"

func (c *Config) statePath(entity string) string {
	return filepath.Join(c.State, strings.ToLower(entity)+stateExtension)
}

// unnamed returns an entity that has only its state, and need not be in the configuration.
func (c *Config) unnamed(name string) *Entity { return &Entity{Name: name, state: c.statePath(name)} }

func (e *Entity) folder() string { return filepath.Dir(e.state) }

// Entity is one object that is kept in step.
type Entity struct {
	Name       string
	Connection string
	Settings   source.Settings
	Source     source.Source
	Targets    map[string]Destination
	// JournalLimit is the most bytes of changes that are kept for targets that lag.
	JournalLimit int64
	// MaxDelete is the percentage of rows that a full read may remove unasked.
	MaxDelete int
	// Shape is the form of its rows, and Deletes and Archived say what becomes of such rows.
	Shape             shape.Rules
	Deletes, Archived kv.Treatment
	// Reconcile is the time from one full read to the next, or 0 for none.
	Reconcile time.Duration
	// Every is its schedule in the daemon. MaxAge, if set, is how long its source may be silent before it is stale.
	Every  Schedule
	MaxAge time.Duration

	state string // the path of its state file
	// oneOff is set where that is removed after one round.
	oneOff bool
}

const (
	defaultMemory = 256 << 20
	minMemory     = 64 << 20
	// A reply costs many times its size on its way through a driver and the store.
	packagesPerBudget = 32
	maxPackageRows    = 1_000_000
)

// LoadConfig reads a configuration file. Any mistake is an [ErrUsage].
func LoadConfig(path string, kinds Kinds) (*Config, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("there is no %s; `spile init` writes one, and --config names another", path)
	} else if err != nil {
		return nil, usagef("%v", err)
	}
	root, err := readYAML(path, data)
	if err != nil {
		return nil, err
	}
	config, err := load(root, filepath.Join(filepath.Dir(path), "state"), kinds)
	config.Origin = originOf(path, data)
	return config, err
}

// ConnectionConfig returns a configuration with one connection and no state,
// from the keys of the connection's section and those of its `params`. The
// values are taken as they are. Any mistake is an [ErrUsage].
func ConnectionConfig(keys, params map[string]string, kinds Kinds) (*Config, error) {
	text := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
	mapping := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: content} }
	table := func(values map[string]string) *yaml.Node {
		node := mapping()
		for _, key := range slices.Sorted(maps.Keys(values)) {
			node.Content = append(node.Content, text(key), text(values[key]))
		}
		return node
	}
	connection := table(keys)
	if len(params) > 0 {
		connection.Content = append(connection.Content, text("params"), table(params))
	}
	return load(Section{node: mapping(text("connections"), mapping(text(keys["kind"]), connection))}, "", kinds)
}

func load(root Section, state string, kinds Kinds) (*Config, error) {
	l := loader{Config: Config{folderAt: kinds.Folder, State: state, Memory: defaultMemory, Connections: map[string]source.Connection{}, limits: map[string]*limits{}}, targets: map[string]Destination{}, places: map[string]string{}}
	targets, hooks := map[string]target.Target{}, map[string]*Command{}
	var defaults, entities *Section
	err := root.Read(Keys{
		"state":       Path(&l.State),
		"secret_env":  Text(&l.secret.env),
		"secret_file": Path(&l.secret.file),
		"listen":      l.Listen.set,
		"alerts":      l.setAlerts,
		"memory":      Size(&l.Memory, minMemory),
		"connections": byKind("connection", kinds.Connections, l.Connections, l.limitKeys),
		"targets": byKind("target", kinds.Targets, targets, func(name string) Keys {
			hooks[name] = &Command{}
			return Keys{"on_publish": hooks[name].set}
		}),
		"defaults": func(s Section) error { defaults = &s; return nil },
		"entities": func(s Section) error { entities = &s; return nil },
	}, "connections")
	for name, t := range targets {
		l.targets[name] = Destination{t, *hooks[name]}
	}
	l.Defaults = Entity{Targets: l.targets, Every: Schedule{text: "5m", pause: 5 * time.Minute}, JournalLimit: 1 << 30, MaxDelete: 25, Archived: unsetTreatment, Reconcile: 7 * 24 * time.Hour, Settings: source.Settings{
		PrepareTimeout: 30 * time.Minute, QuietPeriod: time.Minute, RoundLimit: 30 * time.Minute,
		PackageBytes: int(min(l.Memory, defaultMemory) / packagesPerBudget),
	}}
	if err == nil && l.secret.env != "" && l.secret.file != "" {
		err = root.Errorf("give only one of secret_env and secret_file")
	}
	if err == nil && defaults != nil {
		err = l.readEntity(*defaults, &l.Defaults)
	}
	var entries []entry
	if err == nil && entities != nil {
		entries, err = entities.entries()
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = l.addEntity(entries[i])
	}
	return &l.Config, err
}

func readYAML(path string, data []byte) (Section, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return Section{}, usagef("%s is empty; `spile init` writes an example", path)
	} else if err != nil {
		return Section{}, usagef("%s: %v", path, err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].ShortTag() != "!!null") {
		return Section{}, usagef("%s: it must hold one YAML document, and something follows the first", path)
	}
	return Section{node: document.Content[0], file: path, what: "the configuration"}, nil
}

// byKind makes each entry of a mapping with the maker that its kind names.
// common gives the keys that an entry may have whatever its kind.
func byKind[T any](noun string, makers map[string]func(Section) (T, error), into map[string]T, common func(name string) Keys) Setting {
	return func(s Section) error {
		entries, err := s.entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			e.value.what, e.value.common = fmt.Sprintf("%s %q", noun, e.name), common(strings.ToLower(e.name))
			keys, err := e.value.entries()
			if err != nil {
				return err
			}
			kind := find(keys, "kind")
			if kind == nil {
				return e.key.Errorf("%s needs the key \"kind\"; known are %s", e.value.what, strings.Join(slices.Sorted(maps.Keys(makers)), ", "))
			}
			var maker func(Section) (T, error)
			if err := Choice(&maker, makers)(kind.value); err != nil {
				return err
			}
			if into[strings.ToLower(e.name)], err = maker(e.value); err != nil {
				return err
			}
		}
		return nil
	}
}

type loader struct {
	Config
	targets map[string]Destination
	// places holds who writes to each.
	places map[string]string
}

func (l *loader) limitKeys(connection string) Keys {
	const most = 100
	own := &limits{connections: 2}
	l.limits[connection] = own
	return Keys{"max_connections": Whole(&own.connections, 1, most, ""), "window": own.window.set}
}

// entityName is safe as a file name on every system.
var entityName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.-]*$`)

func (l *loader) readEntity(s Section, e *Entity, required ...string) error {
	s.common = shapeKeys(e)
	maps.Copy(s.common, tableKeys(&e.Settings.Table))
	return s.Read(l.entityKeys(e), required...)
}

func (l *loader) addEntity(in entry) error {
	if !entityName().MatchString(in.name) || len(in.name) > 64 {
		return in.key.Errorf("entity name %q must be at most 64 letters, digits, _, - and ., and cannot start with the last two", in.name)
	}
	e := l.Defaults
	e.Name, e.state = in.name, l.statePath(in.name)
	in.value.what = fmt.Sprintf("entity %q", in.name)
	if err := l.readEntity(in.value, &e, "object"); err != nil {
		return err
	}
	if e.Connection == "" {
		return in.key.Errorf("%s needs the key \"connection\"", in.value.what)
	}
	settleCapture(&e.Settings, l.Connections[e.Connection])
	err := e.settleShape(&l.Config)
	if err != nil {
		return in.value.Fail(err)
	}
	if e.Source, err = l.Connections[e.Connection].Source(e.Settings); err != nil {
		return in.value.Fail(err)
	}
	if _, live := l.Connections[e.Connection].(source.System); !live {
		e.Reconcile = 0 // recordings do not drift
	}
	own := e.Source.Subscription()
	for _, other := range l.Entities {
		if own != "" && strings.EqualFold(own, other.Source.Subscription()) {
			return in.key.Errorf("%s shares %s with entity %q, and each must have its own", in.value.what, own, other.Name)
		}
	}
	l.Entities = append(l.Entities, e)
	return in.key.Fail(l.claimPlaces(&e))
}

func (l *loader) entityKeys(e *Entity) Keys {
	s := &e.Settings
	connections := map[string]string{}
	for name := range l.Connections {
		connections[name] = name
	}
	return Keys{
		"connection":       Choice(&e.Connection, connections),
		"object":           Text(&s.Object),
		"capture":          Parsed(&s.Capture, func(word string) (string, error) { return strings.ToLower(word), nil }),
		"allow_unreleased": Switch(&s.AllowUnreleased),
		"subscriber":       Text(&s.Subscriber),

		"time_as":         Choice(&s.TimeOfDay, map[string]record.Kind{"text": record.TimeText, "time": record.TimeMillis, "micros": record.TimeMicros}),
		"prepare_timeout": Duration(&s.PrepareTimeout),
		"quiet_period":    Duration(&s.QuietPeriod),
		"round_limit":     Duration(&s.RoundLimit),
		"package_rows":    Whole(&s.PackageRows, 1, maxPackageRows, ""),
		"every":           Parsed(&e.Every, parseSchedule),
		"max_age":         Duration(&e.MaxAge),
		"journal_limit":   Size(&e.JournalLimit, 1<<10),
		"max_delete":      Whole(&e.MaxDelete, 0, 100, "%"),
		"load": func(section Section) error {
			var only [2]bool
			err := Choice(&only, map[string][2]bool{"initial": {true, false}, "delta": {false, true}, "initial_and_delta": {}})(section)
			s.InitialOnly, s.DeltaOnly = only[0], only[1]
			return err
		},
		"reconcile": func(section Section) error {
			if text, _ := section.text(); strings.EqualFold(text, "off") {
				e.Reconcile = 0
				return nil
			}
			return Duration(&e.Reconcile)(section)
		},
		"key": func(section Section) error {
			err := List(&s.Key)(section)
			// In a list, none is a column's name.
			if s.NoKey = err == nil && section.node.Kind == yaml.ScalarNode && strings.EqualFold(s.Key[0], "none"); s.NoKey {
				s.Key = nil
			}
			return err
		},
		"targets": func(section Section) error {
			var names []string
			err := List(&names)(section)
			e.Targets = map[string]Destination{}
			for _, name := range names {
				t, known := l.targets[strings.ToLower(name)]
				if err == nil && !known {
					err = section.Errorf("there is no target %q; %s", name, suggest(name, slices.Sorted(maps.Keys(l.targets))))
				}
				e.Targets[strings.ToLower(name)] = t
			}
			return err
		},
	}
}
