package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spile-agent/spile/campaign/linux"
)

const exitFailed = 1

// stage is where a fault strikes.
type stage struct {
	source   source
	scenario scenario
	size     size
}

func (s stage) String() string {
	name := s.source.name + "/" + s.scenario.name
	if s.size.large {
		name += "/large"
	}
	return name
}

// trial is one fault, on a site of its own, and the recovery from it.
type trial struct {
	stage
	seed  uint64
	fault fault
	place int
	// again, if positive, is the commit place at which a first attempt to recover is killed.
	again int
	// late keeps a stale graph running until the round after the recovery.
	late bool
	// meddle, if set, runs between the fault and the recovery.
	meddle func(*site) error
}

func (t trial) String() string {
	return fmt.Sprintf("%v, %s, place %d, seed %d", t.stage, t.fault.name, t.place, t.seed)
}

// verdict is what came of a trial.
type verdict struct {
	landed, killedAgain bool
	err                 error
}

// onSite prepares the trial's stage in a new folder, and calls do. A failure
// comes with the transcript, and leaves the folder.
func (t trial) onSite(ctx context.Context, w workshop, do func(*site) error) error {
	folder, err := os.MkdirTemp(w.folder, "site")
	if err != nil {
		return err
	}
	s, err := openSite(ctx, w.binary, folder, t.source, t.size, t.seed)
	if err != nil {
		return err
	}
	err = alone(func() error {
		if err := t.prepare(ctx, s); err != nil {
			return err
		}
		return do(s)
	})
	if err = errors.Join(err, s.close()); err != nil {
		return fmt.Errorf("%v, in %s: %w\n%s", t, folder, err, &s.transcript)
	}
	return os.RemoveAll(folder)
}

// alone gives do a goroutine, whose end takes any mount away.
func alone(do func() error) error {
	done := make(chan error)
	go func() { done <- do() }()
	return <-done
}

func (t trial) prepare(ctx context.Context, s *site) (err error) {
	if t.fault.mounts {
		err = linux.MountPrivate(s.disk())
	}
	if err == nil && !t.scenario.fresh {
		err = errors.Join(s.succeed(ctx, "sync"), s.change())
	}
	if err == nil && t.scenario.prepare != nil {
		err = t.scenario.prepare(ctx, s)
	}
	return err
}

// measure runs the stage's command with no fault. A timed run counts no commits.
func (s stage) measure(ctx context.Context, w workshop, seed uint64, timed bool) (p profile, err error) {
	t := trial{stage: s, seed: seed, fault: fault{name: "no fault"}}
	err = t.onSite(ctx, w, func(s *site) error {
		watch := func(_ *os.Process, c linux.Call) {
			if c.Commits() && c.Done {
				p.commits++
				if strings.HasSuffix(c.Path, ".scratch") {
					p.scratchSyncs++
				}
			}
		}
		if timed {
			watch = nil
		}
		s.stream()
		o, err := s.run(ctx, t.scenario.args(s), watch)
		if p.requests, p.took = o.requests, o.took; err == nil && o.Code != 0 {
			return fmt.Errorf("the exit code is %d", o.Code)
		}
		return err
	})
	return p, err
}

func (t trial) run(ctx context.Context, w workshop) (v verdict) {
	v.err = t.onSite(ctx, w, func(s *site) (err error) {
		if v.landed, err = t.suffer(ctx, s, t.fault, t.scenario.args(s), t.place); err != nil {
			return err
		}
		if t.scenario.followUp != nil {
			if err := t.scenario.followUp(ctx, s); err != nil {
				return err
			}
		}
		if t.again > 0 {
			s.letGo() // a second stale graph would hold the entity, as it should
			if v.killedAgain, err = t.suffer(ctx, s, killAtCommit(), []string{"sync"}, t.again); err != nil {
				return err
			}
		}
		return t.recover(ctx, s)
	})
	return v
}

// suffer runs a command under a fault, and judges what that leaves.
func (t trial) suffer(ctx context.Context, s *site, f fault, args []string, place int) (landed bool, err error) {
	s.stream()
	o, landed, err := f.strike(ctx, s, args, place)
	switch {
	case err != nil:
		return landed, err
	case o.Code != 0 && (!landed || o.Killed != f.kills || !o.Killed && o.Code != exitFailed):
		return landed, fmt.Errorf("the fault does not explain the exit code %d", o.Code)
	}
	return landed, s.judgeInterim(!t.scenario.fresh)
}

// recover requires that one sync makes all well, and that the round after it
// still takes changes.
func (t trial) recover(ctx context.Context, s *site) error {
	if t.meddle != nil {
		if err := t.meddle(s); err != nil {
			return err
		}
	}
	for round := range 2 {
		// Half of all recoveries find nothing new, which could hide a fault by publishing.
		if round > 0 || t.seed%2 == 0 {
			if err := s.change(); err != nil {
				return err
			}
		}
		released := round > 0 || !t.late
		if released {
			s.letGo()
		}
		err := s.succeed(ctx, "sync")
		if err == nil {
			err = s.judgeEqual()
		}
		if err == nil && released {
			err = s.judgeTidy()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
