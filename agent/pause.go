package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spile-agent/spile/internal/disk"
)

var errPaused = errors.New("it is paused until `spile resume`")

// pausePath is a file, so that an entity can be paused while its state is held.
func (e *Entity) pausePath() string { return e.state + ".paused" }

func (e *Entity) paused() bool {
	_, err := os.Stat(e.pausePath())
	return err == nil
}

// Pause keeps `sync` and the daemon from reading some entities, or lets them again.
// In the daemon it returns once their rounds have ended.
func (a *Agent) Pause(ctx context.Context, s Selection, paused bool) (names []string, err error) {
	err = a.each(ctx, s, func(e *Entity) (err error) {
		if !paused {
			err = os.Remove(e.pausePath())
		} else if err = disk.MakePrivateFolder(e.folder()); err == nil {
			err = disk.WriteFile(e.pausePath(), 0o600, func(io.Writer) error { return nil })
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if names = append(names, e.Name); paused && a.daemon != nil {
			a.daemon.interrupt(ctx, e.Name, errPaused)
		}
		return nil
	})
	return names, err
}
