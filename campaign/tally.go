package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
)

// count is what came of some trials. A trial can land two kills.
type count struct{ trials, landed, kills, failed int }

// tally is safe for concurrent use.
type tally struct {
	mu    sync.Mutex
	total count
	// groups is indexed by a heading, and then by a name under it.
	groups map[string]map[string]*count
	errs   []error
}

// add returns the number of trials so far.
func (t *tally) add(tr trial, v verdict) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := map[bool]string{false: "small", true: "large"}[tr.size.large]
	for _, c := range []*count{
		&t.total, t.of("fault", tr.fault.name), t.of("source", tr.source.name), t.of("scenario", tr.scenario.name), t.of("size", rows),
	} {
		c.trials++
		c.landed += one(v.landed)
		c.kills += one(v.landed && tr.fault.kills) + one(v.killedAgain)
		c.failed += one(v.err != nil)
	}
	if v.err != nil {
		t.errs = append(t.errs, v.err)
	}
	return t.total.trials
}

func one(happened bool) int {
	if happened {
		return 1
	}
	return 0
}

func (t *tally) of(heading, name string) *count {
	if t.groups == nil {
		t.groups = map[string]map[string]*count{}
	}
	if t.groups[heading] == nil {
		t.groups[heading] = map[string]*count{}
	}
	if t.groups[heading][name] == nil {
		t.groups[heading][name] = &count{}
	}
	return t.groups[heading][name]
}

func (t *tally) kills() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total.kills
}

func (t *tally) failures() []error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.errs)
}

func (t *tally) print(out io.Writer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, c *count) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\n", name, c.trials, c.landed, c.kills, c.failed)
	}
	fmt.Fprintln(w, "\ttrials\tfaults landed\tkills landed\tfailed")
	for _, heading := range slices.Sorted(maps.Keys(t.groups)) {
		for _, name := range slices.Sorted(maps.Keys(t.groups[heading])) {
			row(heading+": "+name, t.groups[heading][name])
		}
	}
	row("total", &t.total)
	return w.Flush()
}
