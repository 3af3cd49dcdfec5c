package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/source"
)

// lockPoll is how often a wait for another process looks again.
const lockPoll = 200 * time.Millisecond

// ErrOutsideWindow means that a connection may not be used at this time.
var ErrOutsideWindow = errors.New("outside its window")

// limits bind every command that uses a connection.
type limits struct {
	connections int
	window      window
}

// calling runs do, which may log on, within the connection's limits, unless its
// last logon was refused: each further try brings SAP closer to locking the user.
func (a *Agent) calling(ctx context.Context, connection string, do func() error) error {
	return a.admitted(ctx, connection, func() error {
		return a.unlessRefused(a.refusalPath(connection), "spile check --connection "+connection, do)
	})
}

// unlessRefused runs do unless a file marks a refused logon, and makes that file where do is refused.
func (a *Agent) unlessRefused(mark, check string, do func() error) error {
	if mark == "" {
		return do()
	}
	mend := fmt.Sprintf("mend the password or the user, and run `%s`", check)
	switch refusal, err := os.ReadFile(mark); {
	case err == nil:
		return fmt.Errorf("not tried, since %w at %s; %s", source.ErrLogonRefused, refusal, mend)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	err := do()
	if errors.Is(err, source.ErrLogonRefused) {
		return errors.Join(fmt.Errorf("%w; it is not tried again: %s", err, mend), a.noteRefusal(mark))
	}
	return err
}

// refusalPath is the file that is there while a logon counts as refused. It is
// the same for all connections of one user, and empty where there is no state.
func (a *Agent) refusalPath(connection string) string {
	system, live := a.Config.Connections[connection].(source.System)
	if !live || a.Config.State == "" {
		return ""
	}
	return a.markOf(system.Logon().String())
}

func (a *Agent) targetRefusalPath(target string) string { return a.markOf("target " + target) }

func (a *Agent) markOf(logon string) string {
	name := sha256.Sum256([]byte(strings.ToLower(logon)))
	return filepath.Join(a.Config.State, fmt.Sprintf("logon-%x.refused", name[:8]))
}

func forgetRefusal(mark string) error {
	if err := os.Remove(mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (a *Agent) noteRefusal(mark string) error {
	if err := disk.MakePrivateFolder(a.Config.State); err != nil {
		return err
	}
	return disk.WriteFile(mark, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, a.now().Format(time.RFC3339))
		return err
	})
}

// open fails outside a connection's window.
func (a *Agent) open(connection string) error {
	if w := a.Config.limits[connection].window; len(w) > 0 && !w.holds(a.now()) && !a.IgnoreWindow {
		return fmt.Errorf("connection %s is %w (%v), unless --ignore-window is given", connection, ErrOutsideWindow, w)
	}
	return nil
}

// begun returns the agent for the rest of a command that began inside its window.
func (a *Agent) begun() *Agent {
	rest := *a
	rest.IgnoreWindow = true
	return &rest
}

// admitted runs do within a connection's window, once fewer than its most sessions are open.
func (a *Agent) admitted(ctx context.Context, connection string, do func() error) error {
	for {
		if err := a.open(connection); err != nil {
			return err
		}
		release, err := a.reserve(connection)
		if err == nil {
			defer release()
			return do()
		}
		if !errors.Is(err, errAllInUse) {
			return err
		}
		if err := a.await(ctx, Progress{Entity: connection, Doing: "waiting, since " + err.Error()}); err != nil {
			return err
		}
	}
}

// await pauses before another look at what another process holds.
func (a *Agent) await(ctx context.Context, why Progress) error {
	a.show(why)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(lockPoll):
		return nil
	}
}

var errAllInUse = errors.New("all of max_connections are in use")

// reserve takes one of a connection's sessions. They are locks on files, so that
// they count across processes and end with them.
func (a *Agent) reserve(connection string) (release func(), err error) {
	if a.refusalPath(connection) == "" {
		return func() {}, nil
	}
	if err := disk.MakePrivateFolder(a.Config.State); err != nil {
		return nil, err
	}
	return takeSlot(filepath.Join(a.Config.State, url.QueryEscape(connection)), a.Config.limits[connection].connections)
}

// takeSlot locks one of some files, or returns nil.
func takeSlot(stem string, slots int) (release func(), err error) {
	for i := range slots {
		lock := flock.New(fmt.Sprintf("%s.%d.lock", stem, i+1))
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			return func() { _ = lock.Unlock() }, nil // closing the file lets go of it anyway
		}
	}
	return nil, errAllInUse
}
