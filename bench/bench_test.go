package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func smallDuckDB(t *testing.T) duckDB {
	t.Helper()
	readback.Peer(t, "duckdb")
	data, err := dataIn(t.TempDir(), shape{fewer: 1, packageRows: 100}, 300)
	check(t, err)
	check(t, data.generate(headlineCases()))
	return duckDB{data}
}

// The baseline must do the whole job, with the values that spile has to give.
func TestDuckDBHoldsTheTruth(t *testing.T) {
	duck, dir := smallDuckDB(t), t.TempDir()
	check(t, os.Mkdir(dir+"/"+stateFolder, 0o700))
	j := job{benchCase{load: unsortedLoad, changes: oneHundred}, dir}
	_, err := duck.loadRows(t.Context(), j)
	check(t, err)
	_, err = duck.apply(t.Context(), j)
	check(t, err)

	var cells []string
	for _, c := range duck.data.columns {
		cell := c.Name + "::VARCHAR"
		switch kind := sqlType(c); {
		case kind == "TIMESTAMP":
			cell = "strftime(" + c.Name + ", '%Y-%m-%dT%H:%M:%S.%fZ')"
		case strings.HasPrefix(kind, "DECIMAL"):
			cell = `regexp_replace(` + cell + `, '\.?0*$', '')`
		}
		cells = append(cells, "coalesce("+cell+", "+quote(sapsim.Null)+")")
	}
	result, err := duck.sql(t.Context(), database(dir), "SELECT "+strings.Join(cells, ", ")+" FROM orders ORDER BY SalesOrder")
	check(t, err)

	check(t, duck.data.withOrders(func(e *sapsim.Entity) error {
		e.Changes(100, false)
		got := strings.Split(strings.ReplaceAll(result.stdout, "\r", ""), "\n")
		if len(got) != e.Len() {
			t.Fatalf("%d rows, want %d", len(got), e.Len())
		}
		for row := range e.Rows() {
			if want := strings.Join(row, "|"); got[0] != want {
				t.Fatalf("got  %s\nwant %s", got[0], want)
			}
			got = got[1:]
		}
		return nil
	}))
}

// careless gets one cell wrong when it applies changes.
type careless struct{ duckDB }

func (careless) name() string { return "careless" }

func (c careless) apply(ctx context.Context, j job) (outcome, error) {
	if _, err := c.duckDB.apply(ctx, j); err != nil {
		return outcome{}, err
	}
	return c.sql(ctx, database(j.dir), "UPDATE orders SET HeaderNote = NULL WHERE SalesOrder = (SELECT min(SalesOrder) FROM orders)")
}

func TestMeasureComparesTheRows(t *testing.T) {
	duck := smallDuckDB(t)
	b := &bench{runs: 2, work: t.TempDir(), duck: duck, tools: [2]tool{careless{duck}, duck}}
	cases, err := selectCases("sorted,partitioned,hundred", duck.data.shape)
	check(t, err)
	for _, c := range cases[:2] {
		r, err := b.measure(t.Context(), c)
		check(t, err)
		if len(r[0].runs) != 2 || len(r[1].runs) != 2 || r[0].size == 0 {
			t.Errorf("%s: got %+v, want two runs each and a size", c.name, r)
		}
	}
	if _, err := b.measure(t.Context(), cases[2]); err == nil || !strings.Contains(err.Error(), "the rows differ") {
		t.Errorf("got %v, want the wrong cell noticed", err)
	}
}

func TestRow(t *testing.T) {
	r := result{
		{runs: []outcome{{wall: 9 * time.Second, peakRSS: 1 << 20}, {wall: time.Second, peakRSS: 3 << 20}, {wall: 2 * time.Second}}, size: 1 << 19},
		{runs: []outcome{{wall: 4 * time.Second}, {wall: 6 * time.Second}}, size: 1 << 20},
	}
	if got, want := r.row(benchCase{title: "load"}, 1), "| load | 2.000 | 5.000 | 2.50x | 3.0 |  | 0.5 | 1.0 |"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWrongUsage(t *testing.T) {
	for want, o := range map[string]options{
		`unknown case "fast"`:   {rows: 1, runs: 1, shapes: "orders", cases: "sorted,fast"},
		`unknown case "csv"`:    {rows: 1, runs: 1, shapes: "blank", cases: "csv"},
		`unknown shape "round"`: {rows: 1, runs: 1, shapes: "round"},
		"at least 1":            {rows: 1, shapes: "all"},
		"needs -dir":            {rows: 1, runs: 1, shapes: "all", generateOnly: true},
	} {
		if err := run(t.Context(), o, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
