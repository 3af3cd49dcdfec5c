package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// Subscription is a queue of changes that a connection's system keeps.
type Subscription struct {
	Connection string `json:"connection"`
	source.Subscription
}

// owners returns the entities, and one with only a name for each other state file.
func (a *Agent) owners() ([]*Entity, error) {
	all, _ := a.selected(Selection{})
	files, err := os.ReadDir(a.Config.State)
	for _, f := range files {
		if name, ok := strings.CutSuffix(f.Name(), stateExtension); ok && !slices.ContainsFunc(all, func(e *Entity) bool { return strings.EqualFold(e.Name, name) }) {
			all = append(all, a.Config.unnamed(name))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return all, err
}

// subject returns the entity as a system sees it.
func (a *Agent) subject(e *Entity, system source.System, notes []byte) source.Subject {
	s := source.Subject{Entity: e.Name, Notes: notes}
	if own, live := a.Config.Connections[e.Connection].(source.System); live && own.Name() == system.Name() {
		s.Settings = e.Settings
	}
	return s
}

// Subscriptions lists what one connection's system keeps, or what all do, other
// tools' included. It returns what it could list beside any error.
func (a *Agent) Subscriptions(ctx context.Context, connection string) (all []Subscription, err error) {
	connections := a.connectionNames()
	if connection != "" {
		if connection, err = a.connection(connection); err != nil {
			return nil, err
		}
		connections = []string{connection}
	}
	owners, err := a.owners()
	notes := make([][]byte, len(owners))
	for i := 0; err == nil && i < len(owners); i++ {
		err = a.reading(owners[i], func(store *kv.Store) (err error) {
			notes[i], err = ownNotes(store)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	var failures []error
	all, asked := []Subscription{}, map[string]bool{}
	for _, name := range connections {
		system, live := a.Config.Connections[name].(source.System)
		if !live || asked[system.Name()] {
			continue
		}
		asked[system.Name()] = true
		var subjects []source.Subject
		for i, e := range owners {
			subjects = append(subjects, a.subject(e, system, notes[i]))
		}
		err := a.calling(ctx, name, func() error {
			list, err := system.Subscriptions(ctx, subjects)
			for _, s := range list {
				all = append(all, Subscription{name, s})
			}
			return err
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return all, errors.Join(failures...)
}

// DropRequest asks to remove an entity's subscriptions, or one by its id.
type DropRequest struct {
	Entity string
	// Purge removes the entity's stored rows too.
	Purge bool
	// ID names a subscription that no entity reads. Connection may say where.
	ID, Connection string
	// DryRun only lists what would be removed.
	DryRun bool
}

// Drop removes subscriptions from SAP, and returns those that it has. It never
// touches another tool's. A dropped entity is not read until a reload.
func (a *Agent) Drop(ctx context.Context, req DropRequest) (dropped []Subscription, err error) {
	if req.ID != "" {
		return a.dropByID(ctx, req)
	}
	e, err := a.entity(req.Entity)
	if err != nil {
		return nil, err
	}
	store, err := a.openToWrite(ctx, e, kv.Options{})
	if err != nil {
		return nil, e.blame(err)
	}
	defer func() { err = e.blame(errors.Join(err, store.Close())) }()
	own, listed, err := a.ownSubscriptions(ctx, e, store)
	if err != nil || req.DryRun {
		return own, err
	}
	// Marked first, the entity makes no new subscription whatever becomes of the old.
	if err := store.Control(func(c *kv.Control) { c.Dropped, c.Held, c.Error = true, false, "" }); err != nil {
		return nil, err
	}
	for i, s := range own {
		if err := a.erase(ctx, s, store); err != nil {
			return own[:i], fmt.Errorf("it is no longer read, but %w", err)
		}
	}
	// What SAP does not list is gone, and one that is made later must not pass for it.
	if listed {
		if err := store.SaveNotes(nil); err != nil {
			return own, err
		}
	}
	if req.Purge {
		return own, store.Purge()
	}
	return own, nil
}

// ownSubscriptions also tells whether the system gave a list.
func (a *Agent) ownSubscriptions(ctx context.Context, e *Entity, store *kv.Store) (own []Subscription, listed bool, err error) {
	own = []Subscription{}
	system, live := a.Config.Connections[e.Connection].(source.System)
	b, bindErr := e.binding(store)
	notes, err := ownNotes(store)
	if err = cmp.Or(bindErr, err); err != nil || len(notes) == 0 {
		return own, false, err
	}
	for _, name := range []string{"kind", "system", "client", "user"} {
		if was := b.state.Origin[name]; was != b.origin[name] && b.state.Origin["system"] != "" {
			return nil, false, fmt.Errorf("its subscription was made with the %s %q, and can be removed only there; change the connection back first", name, was)
		}
	}
	if !live {
		return own, false, nil
	}
	err = a.calling(ctx, e.Connection, func() error {
		list, err := system.Subscriptions(ctx, []source.Subject{a.subject(e, system, notes)})
		listed = list != nil
		for _, s := range list {
			if s.Entity == e.Name {
				own = append(own, Subscription{e.Connection, s})
			}
		}
		return err
	})
	return own, listed, err
}

// erase removes a subscription from SAP, and then from its owner's notes, if it has one.
func (a *Agent) erase(ctx context.Context, s Subscription, owner *kv.Store) error {
	return a.browse(ctx, s.Connection, func(system source.System) error {
		if err := system.Erase(ctx, s.Subscription); err != nil {
			return fmt.Errorf("subscription %s is still there: %w", s.ID, err)
		}
		if owner == nil {
			return nil
		}
		notes, err := owner.Notes()
		if err == nil {
			notes, err = system.Forget(notes, s.Subscription)
		}
		if err != nil {
			return err
		}
		return owner.SaveNotes(notes)
	})
}

func (a *Agent) dropByID(ctx context.Context, req DropRequest) (_ []Subscription, err error) {
	all, err := a.Subscriptions(ctx, req.Connection)
	found := slices.DeleteFunc(all, func(s Subscription) bool { return !strings.EqualFold(s.ID, req.ID) })
	if len(found) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("there is no subscription with the id %q; `spile subscriptions` lists them", req.ID))
	}
	switch s := found[0]; {
	case len(found) > 1:
		return nil, usagef("more than one system has a subscription %q; --connection must say which", req.ID)
	case s.Ownership == source.Foreign:
		return nil, fmt.Errorf("subscription %s (%s) cannot be shown to be spile's, and is left alone", s.ID, s.Name)
	case s.Ownership == source.InUse:
		return nil, usagef("entity %s reads subscription %s; `spile drop %[1]s` removes it", s.Entity, s.ID)
	case req.DryRun:
		return found, nil
	}
	var owner *kv.Store
	if name := found[0].Entity; name != "" {
		if owner, err = a.openToWrite(ctx, a.Config.unnamed(name), kv.Options{}); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, owner.Close()) }()
	}
	if err := a.erase(ctx, found[0], owner); err != nil {
		return nil, err
	}
	return found, nil
}
