package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// publishTo times the first publication of a loaded store to a target with the given keys.
func (t trial) publishTo(ctx context.Context, keys string) (outcome, error) {
	if err := t.tool.(spile).configure(t.job, keys); err != nil {
		return outcome{}, err
	}
	return t.tool.(spile).command(ctx, t.dir, "recover")
}

// toChangeFiles lets DuckDB count the rows that were written.
func toChangeFiles(format string) func(context.Context, trial) (outcome, error) {
	return func(ctx context.Context, t trial) (outcome, error) {
		drop := filepath.Join(t.dir, "drop")
		defer os.RemoveAll(drop)
		o, err := t.publishTo(ctx, "kind: changefiles, url: drop, format: "+format)
		counted, countErr := execute(ctx, "duckdb", "-no-init", "-noheader", "-list", "-c", "SELECT count(*) FROM "+quote(filepath.Join(drop, entityName, "initial", "part-*."+format)))
		if rows := t.tool.(spile).data.rows; errors.Join(err, countErr) == nil && counted.stdout != fmt.Sprint(rows) {
			err = fmt.Errorf("for %d rows the files have %s", rows, counted.stdout)
		}
		return o, errors.Join(err, countErr)
	}
}
