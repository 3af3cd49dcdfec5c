package agent

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/kv"
)

// Resend makes a target forget what it was sent of some entities, and publishes
// them, so that it starts afresh. It does not call SAP.
func (a *Agent) Resend(ctx context.Context, s Selection, name string, report func(SyncResult)) error {
	entities, err := a.selected(s)
	if err != nil {
		return err
	}
	name, known := strings.ToLower(name), map[string]Destination{}
	for _, e := range entities {
		maps.Copy(known, e.Targets)
	}
	if _, ok := known[name]; !ok {
		return usagef("no such entity has the target %q; %s", name, suggest(name, slices.Sorted(maps.Keys(known))))
	}
	return a.each(ctx, s, func(e *Entity) error {
		if _, has := e.Targets[name]; !has {
			return nil
		}
		r, err := a.begin(ctx, e, SyncRequest{Offline: true})
		if err == nil {
			err = r.store.Control(func(c *kv.Control) {
				delete(c.Deliveries, e.place(name, ""))
				delete(c.Deliveries, e.place(name, stagedSuffix))
			})
		}
		result := r.end(ctx, err, true)
		report(result)
		return result.Err
	})
}
