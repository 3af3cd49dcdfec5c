package kv

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// Outlet gives out the rows and changes of one point in time. It is safe for
// concurrent use.
type Outlet struct {
	store  *Store
	table  Table
	schema *record.Schema
	// step runs do in a transaction, and keep returns bytes that outlive it.
	step func(do func(*View) error) error
	keep func([]byte) []byte
}

// Outlet returns one that copies nothing, and serves one goroutine as long as the view does.
func (v *View) Outlet() *Outlet {
	step := func(do func(*View) error) error { return do(v) }
	return &Outlet{v.store, *v.table, v.schema, step, func(data []byte) []byte { return data }}
}

// Detached returns an outlet for readers that may wait on a network: no
// transaction is open while it calls them. It outlives the view, and fails once
// the rows have changed.
func (v *View) Detached() *Outlet {
	store, which, table := v.store, v.which, *v.table
	step := func(do func(*View) error) error {
		return store.viewOf(which, func(v *View) error {
			if v.table.Sequence != table.Sequence {
				return errors.New("the rows changed while they were being read")
			}
			return do(v)
		})
	}
	return &Outlet{store, table, v.schema, step, func(data []byte) []byte {
		willRead(data)
		return bytes.Clone(data)
	}}
}

// Schema returns the columns and the key.
func (o *Outlet) Schema() *record.Schema { return o.schema }

// Sequence returns the sequence of the last change.
func (o *Outlet) Sequence() record.Sequence { return o.table.Sequence }

// Rows returns the number of rows.
func (o *Outlet) Rows() int64 { return o.table.Rows }

// find is a [schemas].
func (o *Outlet) find(version uint32) (schema *record.Schema, err error) {
	if version == o.schema.Version {
		return o.schema, nil
	}
	err = o.step(func(v *View) error {
		schema, err = v.txn.schema(version)
		return err
	})
	return schema, err
}

// eachBlock reads the blocks that start within a range, in key order.
func (o *Outlet) eachBlock(within record.KeyRange, do func(*block) error) error {
	for from, n := blockName(within.From), 1; ; n++ {
		var b *block
		err := o.step(func(v *View) (err error) {
			name, _ := v.generation.Cursor().Seek(from)
			if name == nil || !within.Contains(name[1:]) {
				return nil
			}
			if from = append(bytes.Clone(name), 0); n%8 == 0 {
				releasePages(v.txn.Tx)
			}
			b, err = v.generation.keptBlock(name, o.keep)
			return err
		})
		if err != nil || b == nil {
			return err
		}
		if err := do(b); err != nil {
			return o.store.file.named(err)
		}
	}
}

// checkCount is the last guard against a state file that has lost a block.
func (t *Table) checkCount(rows int64) error {
	if rows != t.Rows {
		return fmt.Errorf("%w (it holds %d rows and should hold %d)", ErrDamaged, rows, t.Rows)
	}
	return nil
}

// checkCount checks the rows that a range had, if that is all of them.
func (o *Outlet) checkCount(within record.KeyRange, rows int64) error {
	if len(within.From) > 0 || within.Until != nil {
		return nil
	}
	return o.store.file.named(o.table.checkCount(rows))
}

// Blocks describes the blocks, in key order.
func (o *Outlet) Blocks() (all []record.Block, err error) {
	total, m := int64(0), o.store.newMerge()
	err = o.step(func(v *View) error {
		return v.generation.eachBlock(func(name []byte, b *block) error {
			out, digest := record.Block{First: bytes.Clone(name[1:]), Rows: b.baseRows}, fnv.New64a()
			m.reset()
			for _, p := range b.pieces {
				digest.Write(p.data[:atPrefixSize])
				if out.Bytes += len(p.body); b.overlayRows > 0 {
					p.appendHeads(&m.Heads)
				}
			}
			if out.Digest = digest.Sum64(); b.overlayRows > 0 {
				out.Rows = len(m.liveFrom(0))
			}
			all, total = append(all, out), total+int64(out.Rows)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return all, o.checkCount(record.KeyRange{}, total)
}

// EachBatch calls do with the rows that a layout chooses, in key order, a block
// at a time. Where it has no columns, the batches have the whole schema.
func (o *Outlet) EachBatch(layout parquetw.Layout, do func(*record.Batch) error) error {
	schema := o.schema
	if layout.Columns != nil {
		schema = &record.Schema{Columns: layout.Columns}
	}
	m, total := o.store.newMerge(), int64(0)
	err := o.eachBlock(layout.Blocks, func(b *block) error {
		m.reset()
		if err := m.addPieces(o.find, b.pieces...); err != nil {
			return err
		}
		rows := m.liveFrom(0)
		total += int64(len(rows))
		rows, err := m.passing(layout.Where, o.schema, rows)
		if err != nil || len(rows) == 0 {
			return err
		}
		batch, err := m.decode(schema, rows)
		if err != nil {
			return err
		}
		return do(batch)
	})
	if err != nil {
		return err
	}
	return o.checkCount(layout.Blocks, total)
}

// Has tells for each key whether a row has it.
func (o *Outlet) Has(keys *record.Blobs) ([]bool, error) {
	has, order := make([]bool, keys.Len()), appendRange(nil, 0, keys.Len())
	keys.Sort(order)
	return has, o.step(func(v *View) error {
		return v.generation.route(len(order), func(i int) []byte { return keys.At(int(order[i])) }, func(_ []byte, b *block, lo, hi int) error {
			for _, i := range order[lo:hi] {
				p, _ := b.find(keys.At(int(i)))
				has[i] = p != nil
			}
			return nil
		})
	})
}

// EachRow is EachBatch for a reader of changes: each row has the given
// operation, and the counter of the last change.
func (o *Outlet) EachRow(op record.Op, do func(*record.Batch) error) error {
	return o.EachBatch(parquetw.Layout{}, func(b *record.Batch) error {
		b.Ops, b.Counters = slices.Repeat([]record.Op{op}, b.Len()), slices.Repeat([]uint64{o.table.Sequence.Counter}, b.Len())
		return do(b)
	})
}
