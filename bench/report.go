package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
)

// result holds spile's figures, then DuckDB's.
type result [2]figures

type figures struct {
	runs []outcome
	size int64
	// written, if set, is what a step added to a table of that size.
	written int64
}

func (f figures) medianSeconds() float64 {
	var seconds []float64
	for _, o := range f.runs {
		seconds = append(seconds, o.wall.Seconds())
	}
	slices.Sort(seconds)
	return (seconds[len(seconds)/2] + seconds[(len(seconds)-1)/2]) / 2
}

func (f figures) peakRSS() (peak int64) {
	for _, o := range f.runs {
		peak = max(peak, o.peakRSS)
	}
	return peak
}

func (b *bench) printHeader(ctx context.Context, out io.Writer) error {
	version, err := b.duck.sql(ctx, ":memory:", "SELECT version()")
	if err != nil {
		return err
	}
	d := b.duck.data
	_, err = fmt.Fprintf(out, `
%s: %d rows x %d columns, %s/%s, %d cores, DuckDB %s.
Time is the median and RSS the highest of %d runs of the whole process. Files are the store, or the export.
spile reads envelopes and spills them; DuckDB gets the bare CSV bodies and keeps no spill.

| Case | spile s | DuckDB s | Speed | spile RSS MiB | DuckDB RSS MiB | spile files MiB | DuckDB files MiB |
|---|--:|--:|--:|--:|--:|--:|--:|
`, d.shape.name, d.rows, len(d.columns), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version.stdout, b.runs)
	return err
}

// row is a case's line in the table, for an entity of so many rows.
func (r result) row(c benchCase, rows int) string {
	ours, theirs := r[0], r[1]
	seconds, theirSeconds, speed := ours.medianSeconds(), "", ""
	switch {
	case !c.alone:
		theirSeconds, speed = fmt.Sprintf("%.3f", theirs.medianSeconds()), fmt.Sprintf("%.2fx", theirs.medianSeconds()/seconds)
	case ours.written > 0:
		speed = fmt.Sprintf("%.1f%% written", 100*float64(ours.written)/float64(ours.size))
	case c.fed != "" && !c.instant:
		rows = max(rows/100, 1)
		fallthrough
	case !c.instant:
		speed = fmt.Sprintf("%.0f rows/s", float64(rows)/seconds)
	}
	if c.alone {
		theirs = figures{}
	}
	return fmt.Sprintf("| %s | %.3f | %s | %s | %s | %s | %s | %s |", c.title, seconds, theirSeconds, speed,
		mebibytes(ours.peakRSS()), mebibytes(theirs.peakRSS()), mebibytes(ours.size), mebibytes(theirs.size))
}

func mebibytes(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", float64(bytes)/(1<<20))
}
