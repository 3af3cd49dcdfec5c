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
	root := filepath.Join(b.work, c.name)
	defer os.RemoveAll(root)
	ours, theirs := trial{b.tools[0], c, filepath.Join(root, "0")}, trial{b.duck, c, filepath.Join(root, "1")}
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
	got, gotErr := b.duck.fingerprint(ctx, filepath.Join(table, "part-*"), false)
	want, wantErr := b.duck.fingerprint(ctx, theirs.output(), false)
	if err = errors.Join(ourErr, theirErr, exportErr, gotErr, wantErr); err == nil && got != want {
		err = fmt.Errorf("the rows differ: the Delta table has %s; DuckDB has %s", got, want)
	}
	if err == nil {
		r[0].size, err = treeSize(table)
	}
	return r, err
}
