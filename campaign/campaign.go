package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// mostFailures ends a campaign early.
const mostFailures = 10

// campaign runs trials side by side, one on each core.
type campaign struct {
	workshop
	seed uint64
	// only selects stages by name.
	only     *regexp.Regexp
	progress io.Writer
	tally    tally
	profiles map[measured]profile
}

type measured struct {
	stage string
	timed bool
}

func (c *campaign) profile(ctx context.Context, s stage, timed bool) (p profile, err error) {
	key := measured{s.String(), timed}
	p, known := c.profiles[key]
	if known {
		return p, nil
	}
	if p, err = s.measure(ctx, c.workshop, c.seed, timed); err != nil {
		return p, err
	}
	if s.size.large && s.scenario.fresh && !timed && p.scratchSyncs == 0 {
		return p, fmt.Errorf("%v is too small for sorted runs", s)
	}
	if c.profiles == nil {
		c.profiles = map[measured]profile{}
	}
	c.profiles[key] = p
	return p, nil
}

// runRandom goes on until so many kills have landed.
func (c *campaign) runRandom(ctx context.Context, kills int) error {
	small, large := c.stages(c.only, false), c.stages(c.only, true)
	if len(small)+len(large) == 0 {
		return fmt.Errorf("no stage matches %q", c.only)
	}
	return c.run(ctx, func(yield func(trial, error) bool) {
		for d := range drafts(c.seed, small, large, otherFaults(c.noMount == nil)) {
			if c.tally.kills() >= kills {
				return
			}
			p, err := c.profile(ctx, d.stage, d.fault.timed)
			places := d.fault.places(p)
			// A run that makes no request has no place for a fault of the network.
			if d.place = int(d.share * float64(places)); (places > 0 || err != nil) && !yield(d.trial, err) {
				return
			}
		}
	})
}

// runSweep kills before and after each commit point of each small stage.
func (c *campaign) runSweep(ctx context.Context) error {
	small := c.stages(c.only, false)
	if len(small) == 0 {
		return fmt.Errorf("no small stage matches %q", c.only)
	}
	return c.run(ctx, func(yield func(trial, error) bool) {
		for _, s := range small {
			p, err := c.profile(ctx, s, false)
			for t := range sweep(s, p, c.seed) {
				if !yield(t, err) {
					return
				}
			}
		}
	})
}

func (c *campaign) run(ctx context.Context, trials iter.Seq2[trial, error]) (stop error) {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for t, err := range trials {
		if stop = errors.Join(err, ctx.Err()); stop != nil || len(c.tally.failures()) >= mostFailures {
			break
		}
		workers.Go(func() error {
			// A run that the user interrupts proves nothing either way.
			if v := t.run(ctx, c.workshop); ctx.Err() == nil {
				if n := c.tally.add(t, v); n%100 == 0 {
					fmt.Fprintf(c.progress, "%d trials, %d kills, %d failures\n", n, c.tally.kills(), len(c.tally.failures()))
				}
			}
			return nil
		})
	}
	return errors.Join(stop, workers.Wait(), ctx.Err(), errors.Join(c.tally.failures()...))
}
