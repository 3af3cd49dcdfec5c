package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/target"
)

// claimPlaces fails where an entity's rows, or its staged deletes, would replace other rows.
func (l *loader) claimPlaces(e *Entity) error {
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		for _, suffix := range e.suffixes() {
			place, owner := e.Targets[name].Place(e.Name+suffix), fmt.Sprintf("%s through target %q", e.Name+suffix, name)
			if other, taken := l.places[strings.ToLower(place)]; taken {
				return fmt.Errorf("%s and %s would share %s; give each a place of its own, as {entity} in a name does", other, owner, place)
			}
			l.places[strings.ToLower(place)] = owner
		}
	}
	return nil
}

func (e *Entity) checkTarget(ctx context.Context, name string) error {
	if t, keyed := e.Targets[name].Target.(target.Keyed); keyed && t.NeedsKey() && e.Settings.NoKey {
		return target.ErrNoKey
	}
	return e.Targets[name].Check(ctx, e.Name)
}
