package kv

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/spile-agent/spile/internal/lane"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// View gives out the rows and changes of one point in time.
type View struct {
	store  *Store
	table  Table
	schema *record.Schema
	// journal names the bucket of its changes, and names are those of its blocks, in order.
	journal []byte
	names   [][]byte
	// step calls do with the tree, and keep returns bytes that outlive that.
	step func(do func(tree) error) error
	keep func([]byte) []byte
}

// View calls do with the rows. It fails with [ErrNotLoaded] before the first
// full read has ended. do must not change the store or keep what it is given.
func (s *Store) View(do func(*View) error) error { return s.viewOf(served, do) }

func (s *Store) viewOf(which tableOf, do func(*View) error) error {
	return s.read(func(t tree) error {
		state, _, err := readState(t)
		if err != nil {
			return err
		}
		table := which(&state)
		if table.Generation == 0 {
			return ErrNotLoaded
		}
		schema, schemaErr := readSchema(t, table.Schema)
		blocks, err := t.list(rowsBucket, number(table.Generation))
		if err = cmp.Or(schemaErr, err); err != nil || !blocks.Found {
			return cmp.Or(err, errRowsMissing)
		}
		return do(&View{s, *table, schema, state.journalName(table), blocks.Buckets, func(do func(tree) error) error { return do(t) }, asItIs})
	})
}

// Detached returns a view for readers that may wait on a network: no transaction
// is open while it calls them. It is safe for concurrent use, and outlives this
// view for as long as the rows are neither changed nor folded.
func (o View) Detached() *View {
	o.step, o.keep = o.store.read, func(data []byte) []byte {
		willRead(data)
		return bytes.Clone(data)
	}
	return &o
}

// Schema returns the columns and the key.
func (o *View) Schema() *record.Schema { return o.schema }

// Sequence returns the sequence of the last change.
func (o *View) Sequence() record.Sequence { return o.table.Sequence }

// Rows returns the number of rows.
func (o *View) Rows() int64 { return o.table.Rows }

// find is a [schemas].
func (o *View) find(version uint32) (schema *record.Schema, err error) {
	if version == o.schema.Version {
		return o.schema, nil
	}
	err = o.step(func(t tree) error {
		schema, err = readSchema(t, version)
		return err
	})
	return schema, err
}

// block reads the block with the i-th name.
func (o *View) block(t tree, i int, keep func([]byte) []byte) (*block, error) {
	b, generation := &block{}, number(o.table.Generation)
	l, err := t.list(rowsBucket, generation, o.names[i])
	if err != nil || len(l.Buckets) == 0 {
		return nil, cmp.Or(err, errRowsMissing)
	}
	if timeToRelease(i, len(l.Buckets)) {
		t.release()
	}
	for _, counter := range l.Buckets {
		p, err := readPiece(t, keep, rowsBucket, generation, o.names[i], counter)
		if err != nil {
			return nil, err
		}
		b.add(counter, p)
	}
	return b, nil
}

// eachBlock reads the blocks that start within a range, in key order.
func (o *View) eachBlock(within record.KeyRange, do func(*block) error) error {
	for i, name := range o.names {
		if !within.Contains(name[1:]) {
			continue
		}
		var b *block
		err := o.step(func(t tree) (err error) {
			b, err = o.block(t, i, o.keep)
			return err
		})
		if err == nil {
			err = o.store.file.named(do(b))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkCount is the last guard against a state file that has lost a block.
func (t *Table) checkCount(rows int64) error {
	if rows != t.Rows {
		return fmt.Errorf("%w (it holds %d rows and should hold %d)", ErrDamaged, rows, t.Rows)
	}
	return nil
}

// checkCount checks the rows that a range had, if that is all of them.
func (o *View) checkCount(within record.KeyRange, rows int64) error {
	if len(within.From) > 0 || within.Until != nil {
		return nil
	}
	return o.store.file.named(o.table.checkCount(rows))
}

// Blocks describes the blocks, in key order.
func (o *View) Blocks() (all []record.Block, err error) {
	total, m := int64(0), o.store.newMerge()
	err = o.step(func(t tree) error {
		for i, name := range o.names {
			b, err := o.block(t, i, asItIs)
			if err != nil {
				return err
			}
			out, digest := record.Block{First: name[1:], Rows: b.baseRows}, fnv.New64a()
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
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, o.checkCount(record.KeyRange{}, total)
}

// EachBatch calls do with the rows that a layout chooses, in key order, a block
// at a time, while the next is decoded. Where it has no columns, the batches have the whole schema.
func (o *View) EachBatch(layout parquetw.Layout, do func(*record.Batch) error) (err error) {
	var doing lane.Lane
	defer doing.Finish(&err)
	schema := o.schema
	if layout.Columns != nil {
		schema = &record.Schema{Columns: layout.Columns}
	}
	m, total := o.store.newMerge(), int64(0)
	err = o.eachBlock(layout.Blocks, func(b *block) error {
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
		return doing.Next(func() error { return do(batch) })
	})
	if err != nil {
		return err
	}
	return o.checkCount(layout.Blocks, total)
}

// EachRow is EachBatch for a reader of changes: each row has the given
// operation, and the counter of the last change.
func (o *View) EachRow(op record.Op, do func(*record.Batch) error) error {
	return o.EachBatch(parquetw.Layout{}, func(b *record.Batch) error {
		b.Ops, b.Counters = slices.Repeat([]record.Op{op}, b.Len()), slices.Repeat([]uint64{o.table.Sequence.Counter}, b.Len())
		return do(b)
	})
}
