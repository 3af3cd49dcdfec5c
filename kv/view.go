package kv

import (
	"slices"

	"github.com/spile-agent/spile/record"
)

// View is the served rows at one point in time.
type View struct {
	store      *Store
	txn        *txn
	which      tableOf
	table      *Table
	schema     *record.Schema
	generation generation
}

// View calls do with the rows. It fails with [ErrNotLoaded] before the first
// full read has ended. do must not change the store or keep what it is given.
func (s *Store) View(do func(*View) error) error { return s.viewOf(served, do) }

func (s *Store) viewOf(which tableOf, do func(*View) error) error {
	return s.view(func(t *txn) (err error) {
		v := &View{store: s, txn: t, which: which, table: which(&t.state)}
		if v.table.Generation == 0 {
			return ErrNotLoaded
		}
		if v.schema, err = t.schema(v.table.Schema); err != nil {
			return err
		}
		if v.generation, err = openGeneration(t.Tx, v.table.Generation); err != nil {
			return err
		}
		return do(v)
	})
}

// Schema returns the schema of the newest rows, staged ones included. It has no
// columns where there have been none.
func (s *Store) Schema() (schema *record.Schema, err error) {
	err = s.view(func(t *txn) error {
		version := t.state.Schema
		if t.state.Load != nil && t.state.Load.Schema != 0 {
			version = t.state.Load.Schema
		}
		schema, err = t.schema(version)
		return err
	})
	return schema, err
}

// Schema returns the columns and the key.
func (v *View) Schema() *record.Schema { return v.schema }

// Sequence returns the sequence of the last change.
func (v *View) Sequence() record.Sequence { return v.table.Sequence }

// Rows returns the number of rows.
func (v *View) Rows() int64 { return v.table.Rows }

// Get returns the row with a key as a batch of one, or nil.
func (v *View) Get(key []byte) (out *record.Batch, err error) {
	err = v.generation.route(1, func(int) []byte { return key }, func(_ []byte, b *block, _, _ int) error {
		p, row := b.find(key)
		if p == nil {
			return nil
		}
		m := v.store.newMerge()
		if err := m.addPieces(v.txn.schema, p); err != nil {
			return err
		}
		out, err = m.decode(v.schema, []int32{int32(row)})
		return err
	})
	return out, err
}

// EachRejected calls do with the rows that have rejects, in key order.
func (v *View) EachRejected(do func(*record.Batch) error) error {
	m := v.store.newMerge()
	return v.generation.eachBlock(func(_ []byte, b *block) error {
		if !slices.ContainsFunc(b.pieces, func(p *piece) bool { return p.rejected != nil }) {
			return nil
		}
		m.reset()
		if err := m.addPieces(v.txn.schema, b.pieces...); err != nil {
			return err
		}
		batch, err := m.decode(v.schema, slices.DeleteFunc(m.liveFrom(0), func(row int32) bool { return m.Rejected[row] == 0 }))
		if err != nil {
			return err
		}
		return do(batch)
	})
}
