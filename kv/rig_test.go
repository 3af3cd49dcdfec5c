package kv_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// rig is a store with rows of a key, a text, an amount and a date.
type rig struct {
	path    string
	options kv.Options
	schema  *record.Schema
	store   *kv.Store
}

func newRig(t interface {
	rapid.TB
	Cleanup(func())
}, folder string, options kv.Options) *rig {
	r := &rig{path: filepath.Join(folder, rand.Text()+".db"), options: options, schema: &record.Schema{Key: []int{0}, Columns: []record.Column{
		{Name: "Key", Type: record.Type{Kind: record.Text}},
		{Name: "Text", Type: record.Type{Kind: record.Text}},
		{Name: "Amount", Type: record.Type{Kind: record.Decimal, Precision: 5, Scale: 2}},
		{Name: "Date", Type: record.Type{Kind: record.Date}},
	}}}
	r.reopen(t)
	t.Cleanup(func() { fixture.Check(t, r.store.Close()) })
	return r
}

func (r *rig) reopen(t rapid.TB) {
	if r.store != nil {
		fixture.Check(t, r.store.Close())
	}
	var err error
	r.store, err = kv.Open(r.path, r.options)
	fixture.Check(t, err)
}

func (r *rig) batch(t rapid.TB, rows ...fixture.Row) *record.Batch {
	b, err := fixture.Batch(r.schema, rows...)
	fixture.Check(t, err)
	return b
}

func (r *rig) spill(t rapid.TB) kv.Receipt {
	id, err := r.store.Spill(nil, []byte("package"))
	fixture.Check(t, err)
	return kv.Receipt{ID: id}
}

func (r *rig) spilled(t rapid.TB) []kv.Spilled {
	list, err := r.store.Spilled()
	fixture.Check(t, err)
	return list
}

// fullRead stages each package and switches the rows in.
func (r *rig) fullRead(t rapid.TB, packages ...[]fixture.Row) error {
	l, err := r.store.Load(rand.Text())
	fixture.Check(t, err)
	defer l.Close()
	for i, rows := range packages {
		if err := l.Add(r.spill(t), r.batch(t, rows...), i == len(packages)-1); err != nil {
			return err
		}
	}
	_, err = l.Finish(kv.Rules{Allow: func(kv.Replacement) error { return nil }})
	return err
}

func (r *rig) apply(t rapid.TB, rows ...fixture.Row) kv.Counts {
	counts, err := r.store.Apply(r.spill(t), r.batch(t, rows...))
	fixture.Check(t, err)
	return counts
}

// write makes a Parquet file of the row groups that each gives.
func write(t rapid.TB, layout parquetw.Layout, each func(emit func(*parquetw.RowGroup) error) error) []byte {
	var file bytes.Buffer
	w := parquetw.NewWriter(bufio.NewWriter(&file), layout.Columns, nil)
	fixture.Check(t, each(w.Write))
	fixture.Check(t, w.Close())
	return file.Bytes()
}

func (r *rig) file(t rapid.TB, layout parquetw.Layout) (data []byte) {
	fixture.Check(t, r.store.View(func(v *kv.View) error {
		layout.Columns = v.Schema().Visible()
		data = write(t, layout, func(emit func(*parquetw.RowGroup) error) error { return v.EachGroup(layout, emit) })
		return nil
	}))
	return data
}

func (r *rig) read(t rapid.TB, layout parquetw.Layout) readback.Table {
	table, err := readback.Parse(r.file(t, layout))
	fixture.Check(t, err)
	return table
}
