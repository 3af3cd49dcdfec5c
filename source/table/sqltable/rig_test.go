//go:build !lite

package sqltable

import (
	"context"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/testpg"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source/table"
)

func must[T any](value T, err error) T { return fixture.Must(value, err) }

func password(text string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return text, nil }
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	fixture.Same(t, got, want)
}

var fails = fixture.Fails

// rig is a reader of a database of its own.
type rig struct {
	*reader
	t  *testing.T
	db *testpg.Database
}

func newRig(t *testing.T, scripts ...string) rig {
	t.Parallel()
	db := testpg.New(t)
	db.Exec(t, scripts...)
	return openRig(t, db, Options{URL: db.URL})
}

func openRig(t *testing.T, db *testpg.Database, o Options) rig {
	o.Password = password(db.Password)
	r := must(must(New(o)).Open(t.Context()))
	t.Cleanup(func() { r.Close() })
	return rig{r.(*reader), t, db}
}

// all asks for every column of an object, by its own key unless another is given.
func (r rig) all(object string, key ...string) table.Query {
	q := table.Query{Table: must(r.Describe(r.t.Context(), object, table.Options{})), Key: key}
	for _, f := range q.Table.Fields {
		q.Columns = append(q.Columns, f.Name)
	}
	if key == nil {
		q.Key = q.Table.Key
	}
	return q
}

// lines spells each row with | between its cells, and null as NULL.
func lines(rows table.Rows) (all []string) {
	for row := range rows.All() {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = "NULL"; cell != nil {
				cells[i] = *cell
			}
		}
		all = append(all, strings.Join(cells, "|"))
	}
	return all
}

func (r rig) try(q table.Query) (all []string, err error) {
	err = r.Read(r.t.Context(), q, func(p table.Page) error {
		all = append(all, lines(p.Rows)...)
		return nil
	})
	return all, err
}

func (r rig) rows(q table.Query) []string {
	r.t.Helper()
	all, err := r.try(q)
	if err != nil {
		r.t.Fatal(err)
	}
	return all
}

func test(column string, op filter.Op, value string) *filter.Expr {
	return &filter.Expr{Column: column, Op: op, Value: value}
}

// stored is the type and the value that a cell ends up with, or "reject".
func stored(kind record.Type, cell string) string {
	builder := record.NewRowBuilder(&record.Schema{Columns: []record.Column{{Name: "v", Type: kind}}}, 1, len(cell))
	builder.Set(0, []byte(cell))
	if err := builder.End(record.Load); err != nil {
		panic(err)
	}
	b := must(builder.Batch())
	kind = b.Schema.Columns[0].Type
	text, present := b.Vectors[0].Format(0, kind)
	switch {
	case b.Rejected[0] > 0:
		text = "reject"
	case !present:
		text = "NULL"
	}
	return kind.String() + " " + text
}
