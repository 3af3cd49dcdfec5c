package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/shape"
)

// binding is how the state stands to the source and the settings that the
// configuration now has.
type binding struct {
	state  kv.State
	origin map[string]string
	// differs is set where they do not belong together, and hold where there are rows too.
	differs bool
	hold    error
}

func (e *Entity) binding(store *kv.Store) (b binding, err error) {
	b.origin = e.Source.Origin()
	b.origin["object"] = strings.ToUpper(e.Settings.Object)
	b.origin["time_as"] = string(cmp.Or(e.Settings.TimeOfDay, record.TimeText))
	if e.Settings.DeltaOnly {
		b.origin["load"] = "delta"
	} else {
		b.origin["load"] = "initial"
	}
	if b.state, err = store.State(); err != nil {
		return b, err
	}
	schema, err := store.Schema()
	if err != nil {
		return b, err
	}
	var differences []string
	was := b.state.Origin
	for _, name := range slices.Sorted(maps.Keys(b.origin)) {
		if was[name] != b.origin[name] {
			differences = append(differences, fmt.Sprintf("%s was %q and is now %q", name, was[name], b.origin[name]))
		}
	}
	key := strings.ToUpper(strings.Join(e.Settings.Key, ", "))
	if e.Settings.NoKey {
		key = "none"
	}
	// Naming the key that the rows already have changes nothing.
	if b.origin["key"] = key; key != was["key"] && (key == "" || !strings.EqualFold(key, strings.Join(shape.Unshaped(schema).KeyNames(), ", "))) {
		differences = append(differences, fmt.Sprintf("key was %q and is now %q", was["key"], key))
	}
	if b.differs = was != nil && differences != nil; b.differs && b.state.Loaded() {
		b.hold = fmt.Errorf("%w: the state does not belong to this configuration (%s); change that back, or run `spile reload %s`",
			ErrHeld, strings.Join(differences, "; "), e.Name)
	}
	if e.reshaped(b.state, schema) {
		b.state.Owed, b.state.Reload = cmp.Or(b.state.Owed, reshaping), true // as it will be
	}
	if b.state.HandedOver {
		b.hold = fmt.Errorf("%w: the state was handed over to another host; if that never ran, `spile restore` takes it back, and `spile reload %s` starts beside it with a subscription of its own",
			ErrHeld, e.Name)
	}
	return b, nil
}

// bind ties the state to the configuration, and starts a reload.
func (r *round) bind() error {
	b, err := r.entity.binding(r.store)
	r.dropped = b.state.Dropped && !r.request.Reload
	switch {
	case err != nil || r.dropped:
		return err
	case r.request.Reload && b.state.HandedOver:
		err = cmp.Or(r.store.Detach(), r.store.Restart("a reload was asked for"))
	case r.request.Reload:
		err = r.store.Restart("a reload was asked for")
	case b.hold != nil:
		return b.hold
	case b.differs:
		err = r.store.Restart("the configuration changed")
	}
	if err == nil && b.state.Origin != nil && b.origin["kind"] != b.state.Origin["kind"] {
		err = r.store.SaveNotes(nil) // only the kind that wrote them can read them
	}
	if err == nil {
		err = r.reshape()
	}
	if err != nil || maps.Equal(b.origin, b.state.Origin) && !b.state.Dropped {
		return err
	}
	return r.store.Control(func(c *kv.Control) {
		c.Origin, c.Dropped, c.Shape = b.origin, false, r.entity.shape()
	})
}

// ownNotes returns the source's notes, unless they belong to another host now.
func ownNotes(store *kv.Store) ([]byte, error) {
	if state, err := store.State(); err != nil || state.HandedOver {
		return nil, err
	}
	return store.Notes()
}
