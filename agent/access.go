package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spile-agent/spile/internal/socket"
	"github.com/spile-agent/spile/kv"
)

const (
	// lockWait is how long to wait for a process that holds a state file and does not answer for it.
	lockWait = 2 * time.Second
	// maxWaiting keeps cron from piling commands up behind a long load.
	maxWaiting = 4
)

// reading calls do with an entity's store, unless it has none yet. It does not wait for a round.
func (a *Agent) reading(e *Entity, do func(*kv.Store) error) error {
	store, err := a.openToRead(e)
	for started := time.Now(); (errors.Is(err, ErrLocked) || errors.Is(err, kv.ErrDetached)) && time.Since(started) < lockWait; {
		time.Sleep(lockPoll / 4)
		store, err = a.openToRead(e)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = errors.Join(do(store), store.Close())
	}
	return e.blame(err)
}

// openToRead asks the process that has the file open, or else the daemon, whose rounds would otherwise wait for this reader.
func (a *Agent) openToRead(e *Entity) (*kv.Store, error) {
	conn, err := socket.Dial(kv.SocketPath(e.state))
	if err != nil && a.daemon != nil {
		var other net.Conn
		conn, other = net.Pipe()
		go a.Files.Serve(other, e.state)
	} else if err != nil {
		if conn, _, err = callDaemon(e.folder(), call{Read: filepath.Base(e.state)}); err != nil {
			return kv.Open(e.state, kv.Options{ReadOnly: true})
		}
	}
	return kv.Attach(conn, e.state)
}

// openToWrite waits for as long as a round of another command has the state.
func (a *Agent) openToWrite(ctx context.Context, e *Entity, options kv.Options) (*kv.Store, error) {
	options.Files = a.Files
	var leave func()
	for answered := time.Now(); ; {
		store, err := kv.Open(e.state, options)
		if !errors.Is(err, ErrLocked) || a.scheduled || time.Since(answered) > lockWait {
			return store, err
		}
		if conn, err := socket.Dial(kv.SocketPath(e.state)); err == nil {
			answered, _ = time.Now(), conn.Close()
		}
		if leave == nil {
			if leave, _ = takeSlot(e.state+".waiting", maxWaiting); leave == nil {
				return nil, fmt.Errorf("%d commands already wait, and %w", maxWaiting, err)
			}
			defer leave()
		}
		if err := a.await(ctx, Progress{Entity: e.Name, Doing: "waiting for another command"}); err != nil {
			return nil, err
		}
	}
}

// openExisting is openToWrite, but fails with [fs.ErrNotExist] where there is no state.
func (a *Agent) openExisting(ctx context.Context, e *Entity) (*kv.Store, error) {
	if _, err := os.Stat(e.state); err != nil {
		return nil, err
	}
	return a.openToWrite(ctx, e, kv.Options{})
}
