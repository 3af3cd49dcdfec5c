package main

import (
	"cmp"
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
	offer(j job, in input) error
	loadRows(ctx context.Context, j job) (outcome, error)
	apply(ctx context.Context, j job) (outcome, error)
	// settle follows a load or apply that is not timed.
	settle(ctx context.Context, j job) error
	write(ctx context.Context, j job, e export, to string) (outcome, error)
}

type bench struct {
	runs  int
	work  string
	duck  duckDB
	tools [2]tool // spile, then DuckDB
}

// job is a case in a tool's folder.
type job struct {
	benchCase
	dir string
}

// trial is one tool in one case.
type trial struct {
	tool tool
	job
	reader duckDB
}

func (b *bench) trial(t tool, c benchCase) trial {
	return trial{t, job{c, filepath.Join(b.work, c.name, t.name())}, b.duck}
}

func (t trial) state() string { return filepath.Join(t.dir, stateFolder) }

// saved holds the state from which each run starts.
func (t trial) saved() string { return filepath.Join(t.dir, "saved") }

// exported is the case's export, or else the one by which its rows are checked.
func (t trial) exported() export { return *cmp.Or(t.export, &export{}) }

func (t trial) output() string {
	if t.exported().partitionBy != "" {
		return filepath.Join(t.dir, "partitions")
	}
	return filepath.Join(t.dir, "export."+cmp.Or(t.exported().format, "parquet"))
}

func (b *bench) measure(ctx context.Context, c benchCase) (result, error) {
	var r result
	var trials [2]trial
	var timed [2]step
	defer os.RemoveAll(filepath.Join(b.work, c.name))
	for i, tool := range b.tools {
		trials[i] = b.trial(tool, c)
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
	var prints [2]outcome
	for i, t := range trials {
		var err error
		if r[i].size, err = t.finish(ctx); err != nil {
			return r, err
		}
		if prints[i], err = b.duck.fingerprint(ctx, t.exported(), t.output()); err != nil {
			return r, err
		}
	}
	if prints[0].stdout != prints[1].stdout {
		return r, fmt.Errorf("the rows differ: %s has %s; %s has %s", b.tools[0].name(), prints[0].stdout, b.tools[1].name(), prints[1].stdout)
	}
	return r, nil
}

type step struct {
	input input // empty for an export
	run   func(context.Context) (outcome, error)
}

func (t trial) steps() []step {
	steps := []step{{t.load, func(ctx context.Context) (outcome, error) { return t.tool.loadRows(ctx, t.job) }}}
	if t.changes != "" {
		steps = append(steps, step{t.changes, func(ctx context.Context) (outcome, error) { return t.tool.apply(ctx, t.job) }})
	}
	if t.command != nil {
		steps = append(steps, step{run: func(ctx context.Context) (outcome, error) { return t.command(ctx, t) }})
	}
	if t.export != nil {
		steps = append(steps, step{run: t.writeOutput})
	}
	return steps
}

func (t trial) writeOutput(ctx context.Context) (outcome, error) {
	o, err := t.tool.write(ctx, t.job, t.exported(), t.output())
	if err == nil && t.exported().scanned {
		return t.reader.fingerprint(ctx, t.exported(), t.output())
	}
	return o, err
}

// prepare takes all steps but the last, saves the state, and returns the last.
func (t trial) prepare(ctx context.Context) (step, error) {
	if err := os.MkdirAll(t.state(), 0o700); err != nil {
		return step{}, err
	}
	steps := t.steps()
	for i, s := range steps {
		if s.input != "" {
			if err := t.tool.offer(t.job, s.input); err != nil {
				return step{}, err
			}
		}
		if i == len(steps)-1 {
			break
		}
		if _, err := s.run(ctx); err != nil {
			return step{}, err
		}
		if err := t.tool.settle(ctx, t.job); err != nil {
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
	if t.export != nil {
		return treeSize(t.output())
	}
	size, err := treeSize(t.state())
	if err == nil {
		_, err = t.writeOutput(ctx)
	}
	return size, err
}
