package agent

import (
	"context"
	"time"

	"github.com/spile-agent/spile/source"
)

// Triggers returns the scripts that look after an entity's change logs. It reads
// the system's catalogue and changes nothing. Pruning leaves what is younger than keep.
func (a *Agent) Triggers(ctx context.Context, entity string, keep time.Duration) (scripts []source.LogScripts, err error) {
	e, err := a.entity(entity)
	if err != nil {
		return nil, err
	}
	system, ok := a.Config.Connections[e.Connection].(source.Triggered)
	switch {
	case !ok || e.Settings.Capture != source.ByChangeLog:
		return nil, usagef("%s needs no triggers; they are for `capture: %s`", e.Name, source.ByChangeLog)
	case keep < time.Hour:
		// A shorter time could prune the entries around a transaction that is still open.
		return nil, usagef("entries must be kept for at least 1h")
	}
	err = a.calling(ctx, e.Connection, func() error {
		scripts, err = system.Triggers(ctx, e.Settings, keep)
		return err
	})
	return scripts, err
}
