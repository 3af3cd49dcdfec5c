package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// measureDelta times a sync that applies changes and commits them to a Delta table.
// DuckDB only checks the table's rows.
func (b *bench) measureDelta(ctx context.Context, c benchCase) (r result, err error) {
	defer os.RemoveAll(filepath.Join(b.work, c.name))
	ours, theirs := b.trial(b.tools[0], c), b.trial(b.duck, c)
	ourChanges, ourErr := ours.prepare(ctx)
	theirChanges, theirErr := theirs.prepare(ctx)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return r, err
	}
	// With this retention the next publication leaves only the table's present files.
	const keys = "kind: deltalake, url: tables, retention: 1ms"
	table := filepath.Join(ours.dir, "tables", entityName)
	commit := func(ctx context.Context) (outcome, error) {
		if err := os.RemoveAll(table); err != nil {
			return outcome{}, err
		}
		_, loadErr := ours.publishTo(ctx, keys)
		before, beforeErr := treeSize(table)
		o, err := ourChanges.run(ctx)
		after, afterErr := treeSize(table)
		r[0].written = after - before
		return o, errors.Join(loadErr, beforeErr, err, afterErr)
	}
	for range b.runs {
		o, err := ours.repeat(ctx, step{run: commit})
		if err != nil {
			return r, err
		}
		r[0].runs = append(r[0].runs, o)
	}
	_, ourErr = ours.publishTo(ctx, keys)
	_, theirErr = theirChanges.run(ctx)
	_, exportErr := theirs.writeOutput(ctx)
	got, gotErr := b.duck.fingerprint(ctx, export{}, filepath.Join(table, "part-*"))
	want, wantErr := b.duck.fingerprint(ctx, export{}, theirs.output())
	if err = errors.Join(ourErr, theirErr, exportErr, gotErr, wantErr); err == nil && got.stdout != want.stdout {
		err = fmt.Errorf("the rows differ: the Delta table has %s; DuckDB has %s", got.stdout, want.stdout)
	}
	if err == nil {
		r[0].size, err = treeSize(table)
	}
	return r, err
}
