// Package agent keeps entities in step with their sources: it reads the
// configuration, runs rounds, and answers each command. It knows the contracts
// of sources and targets, and package kinds supplies their implementations.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// The kinds of failure that a caller treats apart.
var (
	// ErrUsage marks a mistake in a request or in the configuration.
	ErrUsage = errors.New("wrong usage")
	// ErrHeld marks an entity that waits for a decision. Nothing has been lost.
	ErrHeld = source.ErrHeld
	// ErrLocked means that another process holds an entity's state.
	ErrLocked = kv.ErrLocked
)

type usageError string

func (e usageError) Error() string { return string(e) }
func (usageError) Unwrap() error   { return ErrUsage }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// Agent answers requests on the entities of one configuration. It holds a
// state file only while it works on it.
type Agent struct {
	Config *Config
	// Log takes warnings. With nil they go to [slog.Default].
	Log *slog.Logger
	// Progress, if set, is told often what a round is doing, from several goroutines.
	Progress func(Progress)
	// IgnoreWindow lets connections be used outside their windows.
	IgnoreWindow bool
	// Now, if set, is the clock.
	Now func() time.Time
	// AfterSpill, if set, runs when a package has been spilled and nothing has
	// read it yet. Tests kill the process there.
	AfterSpill func(source.Header)
	// Files, if set, lets other processes read the state that this one holds. It
	// should be waited for before the process ends.
	Files *kv.Files

	// daemon and shares are set within one, and scheduled for the rounds that it starts.
	daemon    *Daemon
	shares    *semaphore.Weighted
	scheduled bool
	// leaveSource, if set, is told that a round has only its targets left.
	leaveSource func()
	// called, if set, is told how long each call of a round to its source took.
	called func(connection string, took time.Duration)
}

// Progress is what a round is doing.
type Progress struct {
	Entity string
	Doing  string
	// Rows counts the rows received in this round.
	Rows int64
}

// Selection names entities. With no names it is all, or all of the connection.
type Selection struct {
	// Names may be globs, and match in any case.
	Names      []string
	Connection string
}

func (a *Agent) entityNames() (names []string) {
	for _, e := range a.Config.Entities {
		names = append(names, e.Name)
	}
	return names
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
	return ok
}

// each calls do with each selected entity. One that fails stops no other, and
// it returns all their errors.
func (a *Agent) each(ctx context.Context, s Selection, do func(*Entity) error) error {
	entities, err := a.selected(s)
	if err != nil {
		return err
	}
	var failures []error
	for _, e := range entities {
		if err := context.Cause(ctx); err != nil {
			return errors.Join(append(failures, e.blame(fmt.Errorf("not started: %w", err)))...)
		}
		failures = append(failures, e.blame(do(e)))
	}
	return errors.Join(failures...)
}

func (a *Agent) selected(s Selection) (entities []*Entity, err error) {
	for _, pattern := range s.Names {
		if !slices.ContainsFunc(a.entityNames(), func(name string) bool { return matches(pattern, name) }) {
			return nil, a.noEntity(pattern)
		}
	}
	for i := range a.Config.Entities {
		e := &a.Config.Entities[i]
		named := len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(pattern string) bool { return matches(pattern, e.Name) })
		if named && (s.Connection == "" || strings.EqualFold(s.Connection, e.Connection)) {
			entities = append(entities, e)
		}
	}
	if entities == nil && s.Connection != "" {
		return nil, usagef("no such entity uses the connection %q", s.Connection)
	}
	return entities, nil
}

func (a *Agent) noEntity(name string) error {
	return usagef("there is no entity %q; %s", name, suggest(name, a.entityNames()))
}

func (a *Agent) entity(name string) (*Entity, error) {
	i := slices.IndexFunc(a.Config.Entities, func(e Entity) bool { return strings.EqualFold(e.Name, name) })
	if i < 0 {
		return nil, a.noEntity(name)
	}
	return &a.Config.Entities[i], nil
}

func (a *Agent) log() *slog.Logger { return cmp.Or(a.Log, slog.Default()) }

func (a *Agent) now() time.Time {
	if a.Now != nil {
		return a.Now().UTC()
	}
	return time.Now().UTC()
}

func (a *Agent) show(p Progress) {
	if a.Progress != nil {
		a.Progress(p)
	}
}

// viewing calls do with the rows of the named entity, or with its staged deletes.
func (a *Agent) viewing(name string, do func(*Entity, *kv.View) error) error {
	view := (*kv.Store).View
	e, err := a.entity(name)
	if own, ok := strings.CutSuffix(strings.ToUpper(name), stagedSuffix); err != nil && ok {
		if owner, _ := a.entity(own); owner != nil && owner.stages() {
			e, err, view = new(*owner), nil, (*kv.Store).ViewStaged
			e.Name += stagedSuffix
		}
	}
	if err != nil {
		return err
	}
	return a.viewingEntity(e, view, func(v *kv.View) error { return do(e, v) })
}

func (a *Agent) viewingEntity(e *Entity, view func(*kv.Store, func(*kv.View) error) error, do func(*kv.View) error) error {
	loaded := false
	err := a.reading(e, func(store *kv.Store) error {
		return view(store, func(v *kv.View) error {
			loaded = true
			if err := e.holdsClearText(v.Schema()); err != nil {
				return err
			}
			return do(v)
		})
	})
	if !loaded && (err == nil || errors.Is(err, kv.ErrNotLoaded)) {
		return e.blame(fmt.Errorf("%w, so there are no rows yet; run `spile sync`, or `spile reload` if it is dropped", kv.ErrNotLoaded))
	}
	return err
}

// blame puts the entity's name before an error, if there is one.
func (e *Entity) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", e.Name, err)
}
