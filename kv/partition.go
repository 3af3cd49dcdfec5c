package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// maxPartitions is far more folders than any engine lists with ease.
const maxPartitions = 100_000

// EachPartition calls emit with the row groups of one partition after another,
// each in key order. name spells a value of one of the by columns, and a
// partition is the rows whose joined names are the same. The rows are sorted
// through a scratch file at the given path, which is removed again.
func (o *View) EachPartition(
	layout parquetw.Layout, by []record.Column, scratchPath string,
	name func(c record.Column, value string, present bool) string,
	emit func(partition string, g *parquetw.RowGroup) error,
) (err error) {
	scratch, err := openFile(scratchPath, bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.db.Close(), os.Remove(scratchPath)) }()
	p := partitioner{sorter: o.store.newSorter(), by: by, name: name, ids: map[string]uint64{}}
	p.scratch, p.schema = scratch, p.own(&record.Schema{Columns: layout.Columns})
	runs, err := p.sort(o, layout)
	if err != nil {
		return err
	}
	if err := o.checkCount(layout.Blocks, p.total); err != nil {
		return err
	}
	if len(runs) == 1 {
		return p.copy(runs[0], emit)
	}
	return p.merge(runs, func(m *merge, rows []int32, _ func()) error {
		groups := p.groups(m, rows, layout)
		return m.emitGroups(layout, groups, func(i int, g *parquetw.RowGroup) error { return emit(p.nameOf(m.Keys.At(int(groups[i][0]))), g) })
	})
}

func (p *partitioner) nameOf(key []byte) string {
	return p.names[binary.BigEndian.Uint64(key)>>rowBits]
}

// copy emits a run's pieces as they are.
func (p *partitioner) copy(finished run, emit func(partition string, g *parquetw.RowGroup) error) error {
	r := runReader{run: finished}
	_, err := r.read()
	for err == nil && r.next != nil {
		name := p.nameOf(r.next[1:])
		var piece *piece
		var g *parquetw.RowGroup
		if piece, err = r.read(); err == nil {
			g, err = piece.rowGroup(p.schemas)
		}
		if err == nil {
			err = emit(name, g)
		}
	}
	return finished.file.named(err)
}

// groups cuts sorted rows into the row groups of their partitions.
func (p *partitioner) groups(m *merge, rows []int32, layout parquetw.Layout) (groups [][]int32) {
	for len(rows) > 0 {
		next := binary.BigEndian.Uint64(m.Keys.At(int(rows[0])))>>rowBits + 1
		n := below(m, rows, number(next<<rowBits))
		if layout.GroupRows > 0 {
			groups = slices.AppendSeq(groups, slices.Chunk(rows[:n], layout.GroupRows))
		} else {
			groups = append(groups, cut(rows[:n], m.blockRows(p.store.options.BlockRows, p.schema))...)
		}
		rows = rows[n:]
	}
	return groups
}

// A row is sorted by a key of its partition's number and, in rowBits, its own.
const rowBits = 40

type partitioner struct {
	sorter
	by    []record.Column
	name  func(c record.Column, value string, present bool) string
	ids   map[string]uint64
	names []string
	count uint64
	// mostGroups lets the last few rows be finished as those before were.
	mostGroups int
	total      int64 // with the rows that are not chosen
}

// sort writes all rows as runs in partition order. Where partitions are few, their
// rows at once make the row groups of the files, and all those are the first run.
func (p *partitioner) sort(o *View, layout parquetw.Layout) (runs []run, err error) {
	finished, err := newRun(p.scratch)
	if err != nil {
		return nil, err
	}
	runs = []run{finished}
	m := o.store.newMerge()
	var rows []int32
	flush := func() (err error) {
		p.total += int64(len(rows))
		if rows, err = m.passing(layout.Where, o.schema, rows); err != nil {
			return err
		}
		if err := p.rekey(m, rows); err != nil {
			return err
		}
		m.sort(rows)
		defer func() { m.reset(); rows = rows[:0] }()
		groups := p.groups(m, rows, layout)
		few := len(groups)*m.blockRows(p.store.options.BlockRows, p.schema) <= 4*len(rows) || len(groups) <= p.mostGroups
		if few && layout.GroupRows == 0 && layout.Codec.Readable() {
			p.mostGroups = max(p.mostGroups, len(groups))
			pieces, err := m.encode(p.schema, groups, layout.Codec, record.Sequence{})
			if err != nil {
				return err
			}
			return finished.addBlocks(pieces)
		}
		r, err := newRun(p.scratch)
		if runs = append(runs, r); err != nil {
			return err
		}
		return p.extend(r, m, rows)
	}
	err = o.eachBlock(layout.Blocks, func(b *block) error {
		first := m.Len()
		if err := m.addPieces(o.find, b.pieces...); err != nil {
			return err
		}
		if rows = append(rows, m.liveFrom(first)...); m.size < 2*o.store.options.RunBytes && len(rows) < slabBlocks*o.store.options.BlockRows {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return runs, err
}

// rekey gives the rows their partition keys.
func (p *partitioner) rekey(m *merge, rows []int32) error {
	vectors, err := m.encoder.Decode(m.parts, p.by, rows)
	if err != nil {
		return err
	}
	// Each value is spelt once, at its index + 1; null is at 0.
	spelt := make([][]string, len(p.by))
	for c := range spelt {
		spelt[c] = make([]string, vectors[c].Values()+1)
	}
	keys := make([]uint64, m.Len())
	var name []byte
	for i, row := range rows {
		name = name[:0]
		for c, column := range p.by {
			part := &spelt[c][vectors[c].Index[i]+1]
			if *part == "" {
				value, present := vectors[c].Format(i, column.Type)
				*part = p.name(column, value, present)
			}
			name = append(name, *part...)
		}
		id, known := p.ids[string(name)]
		if !known {
			if id = uint64(len(p.names)); id == maxPartitions {
				return fmt.Errorf("there are more than %d partitions; partition by a column with fewer values", maxPartitions)
			}
			p.names = append(p.names, string(name))
			p.ids[p.names[id]] = id
		}
		keys[row] = id<<rowBits | p.count
		p.count++
	}
	m.Keys.Reset()
	for _, key := range keys {
		m.Keys.Data = binary.BigEndian.AppendUint64(m.Keys.Data, key)
		m.Keys.End()
	}
	return nil
}
