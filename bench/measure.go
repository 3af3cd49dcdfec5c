package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// stateFolder is where a tool keeps its store, inside the folder it is given.
const stateFolder = "state"

// tool is one side of the comparison. A timed step is one process.
type tool interface {
	name() string
	// offer makes an input available to the next load or apply.
	offer(dir string, in input) error
	load(ctx context.Context, dir string, in input) (outcome, error)
	apply(ctx context.Context, dir string, in input) (outcome, error)
	// settle follows a load or apply that is not timed.
	settle(ctx context.Context, dir string) error
	export(ctx context.Context, dir, to, partitionBy string) (outcome, error)
}

type bench struct {
	runs  int
	work  string
	duck  duckDB
	tools [2]tool // spile, then DuckDB
}

// trial is one tool in one case.
type trial struct {
	tool
	benchCase benchCase
	dir       string
}

func (t trial) state() string { return filepath.Join(t.dir, stateFolder) }

// saved holds the state from which each run starts.
func (t trial) saved() string { return filepath.Join(t.dir, "saved") }

func (t trial) output() string {
	if t.benchCase.partitionBy != "" {
		return filepath.Join(t.dir, "partitions")
	}
	return filepath.Join(t.dir, "export.parquet")
}

func (b *bench) measure(ctx context.Context, c benchCase) (result, error) {
	var r result
	var trials [2]trial
	var timed [2]step
	root := filepath.Join(b.work, c.name)
	defer os.RemoveAll(root)
	for i, tool := range b.tools {
		trials[i] = trial{tool, c, filepath.Join(root, fmt.Sprint(i))}
		if c.alone && i > 0 {
			trials[i].benchCase = benchCase{load: sortedLoad, changes: c.fed}
		}
		var err error
		if timed[i], err = trials[i].prepare(ctx); err != nil {
			return r, err
		}
	}
	for run := range b.runs {
		for i, t := range trials {
			if c.alone && i > 0 && run > 0 {
				continue
			}
			o, err := t.repeat(ctx, timed[i])
			if err != nil {
				return r, err
			}
			r[i].runs = append(r[i].runs, o)
		}
	}
	var prints [2]string
	for i, t := range trials {
		var err error
		if r[i].size, err = t.finish(ctx); err != nil {
			return r, err
		}
		if prints[i], err = b.duck.fingerprint(ctx, t.output(), c.partitionBy != ""); err != nil {
			return r, err
		}
	}
	if prints[0] != prints[1] {
		return r, fmt.Errorf("the rows differ: %s has %s; %s has %s", trials[0].name(), prints[0], trials[1].name(), prints[1])
	}
	return r, nil
}

type step struct {
	input input // empty for an export
	run   func(context.Context) (outcome, error)
}

func (t trial) steps() []step {
	c := t.benchCase
	steps := []step{{c.load, func(ctx context.Context) (outcome, error) { return t.load(ctx, t.dir, c.load) }}}
	if c.changes != "" {
		steps = append(steps, step{c.changes, func(ctx context.Context) (outcome, error) { return t.apply(ctx, t.dir, c.changes) }})
	}
	if c.again != "" {
		steps = append(steps, step{run: func(ctx context.Context) (outcome, error) { return t.tool.(spile).unchanging(ctx, t.dir, c.again) }})
	}
	if c.publish != nil {
		steps = append(steps, step{run: func(ctx context.Context) (outcome, error) { return c.publish(ctx, t) }})
	}
	if c.export {
		steps = append(steps, step{run: t.writeOutput})
	}
	return steps
}

func (t trial) writeOutput(ctx context.Context) (outcome, error) {
	return t.export(ctx, t.dir, t.output(), t.benchCase.partitionBy)
}

// prepare takes all steps but the last, saves the state, and returns the last.
func (t trial) prepare(ctx context.Context) (step, error) {
	if err := os.MkdirAll(t.state(), 0o700); err != nil {
		return step{}, err
	}
	steps := t.steps()
	for i, s := range steps {
		if s.input != "" {
			if err := t.offer(t.dir, s.input); err != nil {
				return step{}, err
			}
		}
		if i == len(steps)-1 {
			break
		}
		if _, err := s.run(ctx); err != nil {
			return step{}, err
		}
		if err := t.settle(ctx, t.dir); err != nil {
			return step{}, err
		}
	}
	return steps[len(steps)-1], replaceTree(t.saved(), t.state())
}

// repeat takes the timed step from the saved state, since even an export may
// leave the store better prepared for the next.
func (t trial) repeat(ctx context.Context, timed step) (outcome, error) {
	if err := os.RemoveAll(t.output()); err != nil {
		return outcome{}, err
	}
	if err := replaceTree(t.state(), t.saved()); err != nil {
		return outcome{}, err
	}
	return timed.run(ctx)
}

// finish returns the size of what the timed step made, and leaves an export to compare.
func (t trial) finish(ctx context.Context) (int64, error) {
	if t.benchCase.export {
		return treeSize(t.output())
	}
	size, err := treeSize(t.state())
	if err == nil {
		_, err = t.writeOutput(ctx)
	}
	return size, err
}
