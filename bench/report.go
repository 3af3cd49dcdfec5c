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
	_, err = fmt.Fprintf(out, `%d rows x %d columns, %s/%s, %d cores, DuckDB %s.
Time is the median and RSS the highest of %d runs of the whole process. Files are the store, or the export.
spile reads envelopes and spills them; DuckDB gets the bare CSV bodies and keeps no spill.

| Case | spile s | DuckDB s | Speed | spile RSS MiB | DuckDB RSS MiB | spile files MiB | DuckDB files MiB |
|---|--:|--:|--:|--:|--:|--:|--:|
`, b.duck.data.rows, len(b.duck.columns), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version.stdout, b.runs)
	return err
}

func (r result) row(title string) string {
	ours, theirs := r[0], r[1]
	return fmt.Sprintf("| %s | %.3f | %.3f | %.2fx | %s | %s | %s | %s |", title,
		ours.medianSeconds(), theirs.medianSeconds(), theirs.medianSeconds()/ours.medianSeconds(),
		mebibytes(ours.peakRSS()), mebibytes(theirs.peakRSS()), mebibytes(ours.size), mebibytes(theirs.size))
}

func (r result) rowAlone(title string, rows int) string {
	seconds := r[0].medianSeconds()
	speed := fmt.Sprintf("%.0f rows/s", float64(rows)/seconds)
	if r[0].written > 0 {
		speed = fmt.Sprintf("%.1f%% written", 100*float64(r[0].written)/float64(r[0].size))
	}
	return fmt.Sprintf("| %s | %.3f | | %s | %s | | %s | |", title, seconds, speed, mebibytes(r[0].peakRSS()), mebibytes(r[0].size))
}

func mebibytes(bytes int64) string {
	if bytes == 0 {
		return "n/a"
	}
	return fmt.Sprintf("%.1f", float64(bytes)/(1<<20))
}
