package rfctable

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/builtin"
	"github.com/spile-agent/spile/source/table"
)

// profile is a kind of system, and the function that the user names.
type profile struct {
	name     string
	switches sapsim.TableSwitches
	function string
}

var (
	newSystem  = profile{name: "new"}
	oldSystem  = profile{name: "old", switches: sapsim.TableSwitches{Old: true}}
	oldIndexed = profile{name: "old, lowest keys first", switches: sapsim.TableSwitches{Old: true, LowestKeysFirst: true}}
	oldVariant = profile{name: "old with a variant", switches: sapsim.TableSwitches{Old: true, BODS: true}}
	onlyETData = profile{name: "only ET_DATA", switches: sapsim.TableSwitches{OnlyETData: true}}
	profiles   = []profile{
		newSystem, oldSystem, oldIndexed, oldVariant, onlyETData,
		{"a copy, with a decimal point", sapsim.TableSwitches{DecimalPoint: true, SAPDS: true}, "z_read_table"},
		{"a named variant", sapsim.TableSwitches{SAPDS: true}, "/SAPDS/RFC_READ_TABLE2"},
	}
)

// rig is a reader before a simulator of its own.
type rig struct {
	testing.TB
	profile
	sim     *sapsim.Server
	dial    rfc.Dial
	reader  table.Reader
	options table.Options
}

func newRig(tb testing.TB, p profile, rows int) *rig {
	sim, err := sapsim.Start(sapsim.Options{Seed: 5, Rows: rows, Tables: p.switches})
	r := &rig{TB: tb, profile: p, sim: sim}
	r.check(err)
	tb.Cleanup(func() { sim.Close() })
	dial, err := builtin.New(sim.Params(), func(context.Context) (string, error) { return sapsim.Password, nil })
	r.check(err)
	r.open(dial)
	return r
}

func (r *rig) open(dial rfc.Dial) {
	reader, err := Open(dial, r.function)(r.Context())
	r.check(err)
	r.Cleanup(func() { reader.Close() })
	r.dial, r.reader = dial, reader
}

func forEach(t *testing.T, profiles []profile, rows int, test func(*rig)) {
	for _, p := range profiles {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, p, rows))
		})
	}
}

// tampered is a connection whose calls pass through a function.
type tampered struct {
	rfc.Conn
	around func(function string, in rfc.Params, call func() (rfc.Params, error)) (rfc.Params, error)
}

func (c tampered) Call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	return c.around(function, in, func() (rfc.Params, error) { return c.Conn.Call(ctx, function, in) })
}

func (r *rig) tamper(around func(function string, in rfc.Params, call func() (rfc.Params, error)) (rfc.Params, error)) {
	dial := r.dial
	r.open(func(ctx context.Context) (rfc.Conn, error) {
		conn, err := dial(ctx)
		return tampered{conn, around}, err
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// query asks for all of a table but some columns.
func (r *rig) query(name string, without ...string) table.Query {
	r.Helper()
	t, err := r.reader.Describe(r.Context(), name, r.options)
	r.check(err)
	q := table.Query{Table: t, Key: t.Key, PageRows: 1000}
	for _, f := range t.Fields {
		if !slices.Contains(without, f.Name) {
			q.Columns = append(q.Columns, f.Name)
		}
	}
	return q
}

func (r *rig) pages(q table.Query) (pages []table.Page, err error) {
	err = r.reader.Read(r.Context(), q, func(p table.Page) error {
		if n := bytes.Count(p.Rows, []byte{'\n'}); n > q.PageRows {
			r.Errorf("a page has %d rows, over %d", n, q.PageRows)
		}
		pages = append(pages, p)
		return nil
	})
	return pages, err
}

func (r *rig) read(q table.Query) [][]string {
	r.Helper()
	pages, err := r.pages(q)
	r.check(err)
	return r.typed(q, pages...)
}

// typed converts cells as a source does, and spells them as the simulator's truth.
func (r *rig) typed(q table.Query, pages ...table.Page) (rows [][]string) {
	columns := make([]record.Column, len(q.Columns))
	for _, f := range q.Table.Fields {
		if i := slices.Index(q.Columns, f.Name); i >= 0 {
			columns[i] = f.Column
		}
	}
	builder := record.NewRowBuilder(&record.Schema{Columns: columns}, 0, 0)
	for _, p := range pages {
		for cells := range p.Rows.All() {
			for i, cell := range cells {
				builder.Set(i, []byte(*cell))
			}
			r.check(builder.End(record.Load))
		}
	}
	batch, err := builder.Batch()
	r.check(err)
	for n := range batch.Len() {
		cells := make([]string, len(columns))
		for i, c := range batch.Schema.Columns {
			cell, ok := batch.Vectors[i].Format(n, c.Type)
			if !ok {
				cell = sapsim.Null
			} else if c.Type.Kind == record.Decimal && c.Type.Scale > 0 {
				cell = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
			}
			cells[i] = cell
		}
		rows = append(rows, cells)
	}
	return rows
}

// truth returns the query's columns of the rows that keep accepts, or of all.
func (r *rig) truth(q table.Query, keep func(cell func(column string) string) bool) (rows [][]string) {
	t := r.sim.Table(q.Table.Name)
	all, names := t.Rows(), t.Columns()
	if r.options.StoredAmounts {
		all = t.StoredRows()
	}
	for cells := range all {
		cell := func(column string) string {
			return cells[slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column) })]
		}
		if keep == nil || keep(cell) {
			var picked []string
			for _, name := range q.Columns {
				picked = append(picked, cell(name))
			}
			rows = append(rows, picked)
		}
	}
	return rows
}

func (r *rig) same(got, want [][]string) {
	r.Helper()
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	if !slices.EqualFunc(got, want, slices.Equal) {
		r.Errorf("%d rows, want %d (-want +got):\n%.3000s", len(got), len(want), cmp.Diff(want, got))
	}
}

// exact reads a table that has rows, and compares it with the truth.
func (r *rig) exact(q table.Query) {
	r.Helper()
	want := r.truth(q, nil)
	if len(want) == 0 {
		r.Fatalf("%s is empty", q.Table.Name)
	}
	r.same(r.read(q), want)
}

// fails returns the text of the error.
func (r *rig) fails(q table.Query, phrases ...string) string {
	r.Helper()
	_, err := r.pages(q)
	r.says(err, phrases...)
	return fmt.Sprint(err)
}

func (r *rig) says(err error, phrases ...string) {
	r.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			r.Errorf("got error %v, want one with %q", err, phrase)
		}
	}
}

func (r *rig) parse(text string) *filter.Expr {
	r.Helper()
	e, err := filter.Parse(text)
	r.check(err)
	return e
}

// create makes a table of the client and some columns.
func (r *rig) create(name string, columns ...sapsim.Column) *sapsim.Table {
	return r.sim.CreateTable(sapsim.TableSpec{Name: name, Columns: append([]sapsim.Column{keyOf("MANDT", "CLNT", 3)}, columns...)})
}

func keyOf(name, dataType string, length int) sapsim.Column {
	return sapsim.Column{Name: name, Type: dataType, Length: length, Key: true}
}

func plain(name, dataType string, length, decimals int) sapsim.Column {
	return sapsim.Column{Name: name, Type: dataType, Length: length, Decimals: decimals}
}

func id(n int) string { return fmt.Sprintf("%010d", n) }
