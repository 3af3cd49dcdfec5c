package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target"
)

// claimPlaces fails where an entity's rows, or its staged deletes, would replace other rows.
func (l *loader) claimPlaces(e *Entity) error {
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		for _, suffix := range e.suffixes() {
			place, owner := e.place(name, suffix), fmt.Sprintf("%s through target %q", e.Name+suffix, name)
			if other, taken := l.places[strings.ToLower(place)]; taken {
				return fmt.Errorf("%s and %s would share %s; give each a place of its own, as {entity} in a name does", other, owner, place)
			}
			l.places[strings.ToLower(place)] = owner
		}
	}
	return nil
}

// checkTarget tries a logon once, however many entities have the target.
func (a *Agent) checkTarget(ctx context.Context, e *Entity, name string, refused map[string]bool) error {
	if t, keyed := e.Targets[name].Target.(target.Keyed); keyed && t.NeedsKey() && e.Settings.NoKey {
		return target.ErrNoKey
	}
	mark := a.targetRefusalPath(name)
	if refused[mark] {
		return fmt.Errorf("not tried, since %w for another entity", source.ErrLogonRefused)
	}
	err := e.Targets[name].Check(ctx, e.Name)
	if refused[mark] = errors.Is(err, source.ErrLogonRefused); refused[mark] {
		return errors.Join(err, a.noteRefusal(mark))
	}
	if err != nil {
		return err
	}
	return forgetRefusal(mark)
}
