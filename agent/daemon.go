package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/internal/socket"
	"github.com/spile-agent/spile/kv"
)

var errStopping = errors.New("the daemon is stopping")

// Daemon runs the rounds of all entities, each on its schedule. It holds a state
// file only during a round.
type Daemon struct {
	lock *flock.Flock
	// wake makes it look at its tasks again.
	wake chan struct{}

	mu     sync.Mutex
	agent  Agent
	shares *semaphore.Weighted
	// turns has one for each target.
	turns map[string]*semaphore.Weighted
	tasks []*task
}

// NewDaemon fails with [ErrLocked] where another has the state folder. It must be closed.
func NewDaemon(a *Agent) (*Daemon, error) {
	if err := disk.MakePrivateFolder(a.Config.State); err != nil {
		return nil, err
	}
	d := &Daemon{agent: *a, lock: flock.New(filepath.Join(a.Config.State, "daemon.lock")), wake: make(chan struct{}, 1), shares: newShares(a.Config.Memory), turns: map[string]*semaphore.Weighted{}}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s %w: a daemon already runs on it", a.Config.State, ErrLocked)
	}
	if d.agent.daemon = d; a.Files == nil {
		d.agent.Files = &kv.Files{}
	}
	return d, d.Reload(a.Config)
}

// Close lets another daemon start.
func (d *Daemon) Close() error { return d.lock.Unlock() }

// Agent returns one with the configuration that is in force.
func (d *Daemon) Agent() *Agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.agent
	a.shares = d.shares
	return &a
}

// Reload puts another configuration in force. A round that has begun ends with the
// old one, unless its entity is gone.
func (d *Daemon) Reload(config *Config) error {
	a := d.Agent()
	if config.State != a.Config.State {
		return usagef("`state` cannot change while the daemon runs")
	}
	memory := a.Config.Memory
	a.Config = config
	statuses := make([]Status, len(config.Entities))
	for i := range statuses {
		statuses[i], _ = a.statusOf(&config.Entities[i]) // its first round finds out more
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.agent.Config = config; config.Memory != memory {
		d.shares = newShares(config.Memory)
	}
	d.adopt(statuses)
	d.stir()
	return nil
}

func (d *Daemon) stir() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Run returns once ctx has ended, and the rounds and commands after it. command
// gets each connection that [Agent.Daemon] makes.
func (d *Daemon) Run(ctx context.Context, command func(*Agent, net.Conn)) error {
	// Once it is held for writing, no further work begins.
	var working sync.RWMutex
	work := func(do func()) bool {
		if !working.TryRLock() {
			return false
		}
		go func() {
			defer working.RUnlock()
			do()
		}()
		return true
	}
	listener, err := socket.Listen(filepath.Join(d.Agent().Config.State, daemonSocket), func(conn net.Conn) {
		if !work(func() { d.answer(ctx, conn, command) }) {
			_ = conn.Close()
		}
	})
	if err != nil {
		return err
	}
	rounds, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	for tidied, busy := time.Now(), false; ctx.Err() == nil; {
		pause, running := d.dispatch(rounds, work)
		// The runtime would take minutes to give back what a large round has needed.
		if busy = busy || running; busy && !running && time.Since(tidied) > 5*time.Second {
			debug.FreeOSMemory()
			tidied, busy = time.Now(), false
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(pause):
		}
	}
	listener.Close()
	stop(errStopping)
	working.Lock()
	return nil
}

// interrupt ends an entity's round, if it is in one, and waits for that.
func (d *Daemon) interrupt(ctx context.Context, entity string, cause error) {
	d.mu.Lock()
	var r *running
	if t := d.task(entity); t != nil {
		r = t.running
	}
	if d.mu.Unlock(); r == nil {
		return
	}
	r.stop(cause)
	select {
	case <-r.ended:
	case <-ctx.Done():
	}
}
