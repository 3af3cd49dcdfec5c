package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/spile-agent/spile/campaign/linux"
	"github.com/spile-agent/spile/kv"
)

// The steps that are no system call.
const (
	// handedOver is the simulator's answer with a package, which comes after its request.
	handedOver linux.Kind = "package"
	exited     linux.Kind = "exit"
)

// step is something that a run did. A send counts from its start, and any other
// call from its end.
type step struct {
	linux.Call
	// spills and movesCursor mark the write that commits such a transaction.
	spills, movesCursor bool
}

// history is all that one run did, in order.
type history struct {
	state, snapshot string
	// fresh is set where there was no state file before.
	fresh bool
	steps []step
}

// committed is what a copy of the state file tells.
type committed struct {
	newestPackage uint64
	cursors       string
}

// inspect reads a copy, since spile holds the lock. Its writer stands still meanwhile.
func inspect(s *site) (c committed, err error) {
	data, err := os.ReadFile(s.statePath())
	if err != nil {
		return c, err
	}
	path := filepath.Join(s.folder, "copy.db")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return c, err
	}
	store, err := kv.Open(path, kv.Options{ReadOnly: true})
	if err != nil {
		return c, err
	}
	spilled, spillErr := store.Spilled()
	for _, p := range spilled {
		c.newestPackage = max(c.newestPackage, p.ID)
	}
	state, err := store.State()
	for _, d := range state.Deliveries {
		if d.Cursor.Epoch != 0 {
			c.cursors = d.Cursor.String()
		}
	}
	return c, errors.Join(spillErr, err, store.Close())
}

// onPackage calls do as the simulator hands each package of rows over.
func onPackage(s *site, do func()) {
	s.sim.OnPage(do)
	var each func(string) string
	each = func(envelope string) string {
		do()
		s.sim.MangleNextPackage(each)
		return envelope
	}
	s.sim.MangleNextPackage(each)
}

// recordHistory runs a command under the tracer.
func recordHistory(ctx context.Context, s *site, args []string) (history, error) {
	last, err := inspect(s)
	h := history{state: s.statePath(), snapshot: s.snapshotPath(), fresh: errors.Is(err, os.ErrNotExist)}
	if err != nil && !h.fresh {
		return h, err
	}
	var mu sync.Mutex
	add := func(st step) {
		mu.Lock()
		defer mu.Unlock()
		h.steps = append(h.steps, st)
	}
	onPackage(s, func() { add(step{Call: linux.Call{Kind: handedOver}}) })
	var failures []error
	o, err := s.run(ctx, args, func(_ *os.Process, c linux.Call) {
		// The builtin driver also talks to itself, on another port.
		if sends := c.Kind == linux.Send; c.Done == sends || sends && c.Port != s.relay.port() {
			return
		}
		st := step{Call: c}
		if c.To == h.state {
			var err error
			last, err = inspect(s)
			failures = append(failures, err)
		}
		if c.Kind == linux.Write && c.Path == h.state {
			now, err := inspect(s)
			failures = append(failures, err)
			st.spills, st.movesCursor = now.newestPackage > last.newestPackage, now.cursors != last.cursors && now.cursors != ""
			last = committed{max(now.newestPackage, last.newestPackage), now.cursors}
		}
		add(st)
	})
	add(step{Call: linux.Call{Kind: exited}})
	if o.Code != 0 {
		failures = append(failures, fmt.Errorf("the exit code is %d", o.Code))
	}
	return h, errors.Join(append(failures, err)...)
}
