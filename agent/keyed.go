package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spile-agent/spile/target"
)

// claimKeyspaces fails where an entity's rows, or its staged deletes, would replace other rows.
func (l *loader) claimKeyspaces(e *Entity) error {
	tables := []string{e.Name}
	if e.stages() {
		tables = append(tables, e.Name+stagedSuffix)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		keyed, ok := e.Targets[name].Target.(target.Keyed)
		for i := 0; ok && i < len(tables); i++ {
			space, owner := keyed.Keyspace(tables[i]), fmt.Sprintf("%s through target %q", tables[i], name)
			if other, taken := l.keyspaces[space]; taken {
				return fmt.Errorf("%s and %s would share %s; give each a name of its own, as {entity} in that name does", other, owner, space)
			}
			l.keyspaces[space] = owner
		}
	}
	return nil
}

func (e *Entity) checkTarget(ctx context.Context, name string) error {
	if _, keyed := e.Targets[name].Target.(target.Keyed); keyed && e.Settings.NoKey {
		return target.ErrNoKey
	}
	return e.Targets[name].Check(ctx, e.Name)
}
