package kv

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

// absent stands in a pair for a row that one side lacks.
const absent = -1

// touched is the operation of a key that changed after it was read, and so is not compared.
const touched record.Op = 'T'

// Tally counts how a full read stands to the served rows.
type Tally struct {
	// Compared rows are on both sides, and Different counts those of them that differ.
	Compared  int64 `json:"compared"`
	Different int64 `json:"different"`
	// Missing rows are only in the source, and Extra rows only in the store.
	Missing int64 `json:"missing"`
	Extra   int64 `json:"extra"`
	// Skipped keys changed meanwhile, or are not wanted.
	Skipped int64 `json:"skipped"`
	// OtherColumns is set where the source has a column more or less.
	OtherColumns bool `json:"other_columns"`
}

// Differences returns the number of rows that are not as in the source.
func (t Tally) Differences() int64 { return t.Different + t.Missing + t.Extra }

// differ merges a sorted full read against the served rows.
type differ struct {
	*sorter
	// onlyStored skips the rows that the store lacks.
	onlyStored bool
	// keys, if set, makes only the stored rows count that the read lacks.
	keys *KeysOnly
	// step is given some pairs of a source row and a stored one, in key order, and
	// those of them that differ.
	step func(m *merge, pairs, differing [][2]int32) error

	Tally
	// read and stored count all rows of each side.
	read, stored int64
	from         []byte // the keys below it are done
}

// diff goes through all rows. The served ones must not change meanwhile.
func (d *differ) diff(runs []run) error {
	err := d.merge(runs, func(m *merge, rows []int32, _ func()) error {
		if len(rows) == 0 {
			return nil
		}
		return d.upTo(append(bytes.Clone(m.Keys.At(int(rows[len(rows)-1]))), 0), m, rows)
	})
	if err == nil {
		err = d.upTo(nil, d.store.newMerge(), nil)
	}
	if err != nil {
		return err
	}
	return d.store.inspect(served, func(v *stored) error { return v.table.checkCount(d.stored) })
}

// upTo compares the keys below end, or with nil all that are left.
func (d *differ) upTo(end []byte, m *merge, rows []int32) error {
	for done, ofSource := false, m.mark(); !done; m.truncate(ofSource) {
		err := d.store.inspect(served, func(v *stored) error {
			if err := sameIDs(v.schema, d.schema); err != nil {
				return err
			}
			stored, until, err := v.addRange(m, d.from, end, slabBlocks)
			if err != nil {
				return err
			}
			n := below(m, rows, until)
			err = d.pair(m, rows[:n], stored)
			rows, d.from, done = rows[n:], until, bytes.Equal(until, end)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sameIDs fails where the served rows have had a new column since the read began.
func sameIDs(served, read *record.Schema) error {
	for _, c := range served.Columns {
		if i := slices.IndexFunc(read.Columns, func(r record.Column) bool { return r.ID == c.ID }); i >= 0 && read.Twin(c) != i {
			return fmt.Errorf("%w: they changed during the full read", record.ErrIncompatible)
		}
	}
	return nil
}

// below returns how many of the sorted rows have keys below end; with nil, all.
func below(m *merge, rows []int32, end []byte) int {
	return sort.Search(len(rows), func(i int) bool { return end != nil && bytes.Compare(m.Keys.At(int(rows[i])), end) >= 0 })
}

// addRange adds blocks to m, and returns their rows from one key until another.
// That is end, unless the rows before it are more than so many blocks'.
func (v *stored) addRange(m *merge, from, end []byte, blocks int) (rows []int32, until []byte, err error) {
	first, size, c := m.Len(), 0, v.generation.Cursor()
	name, _ := holder(c, from)
	until = end
	for name, _ = c.Seek(name); name != nil; name, _ = c.Next() {
		started := m.Len() > first
		if started && end != nil && bytes.Compare(name[1:], end) >= 0 {
			break
		}
		if m.Len()-first >= blocks*v.store.options.BlockRows || size > slabBytes {
			until = bytes.Clone(name[1:])
			break
		}
		b, err := v.generation.block(name)
		if err != nil {
			return nil, nil, err
		}
		start := m.Len()
		if err := m.addPieces(v.txn.schema, b.pieces...); err != nil {
			return nil, nil, err
		}
		for _, p := range b.pieces {
			size += len(p.data)
		}
		rows = append(rows, m.liveFrom(start)...)
	}
	if rows = rows[:below(m, rows, until)]; from != nil {
		rows = rows[below(m, rows, from):]
	}
	return rows, until, nil
}

func (d *differ) pair(m *merge, source, stored []int32) error {
	d.stored += int64(len(stored))
	pairs := make([][2]int32, 0, max(len(source), len(stored)))
	for len(source)+len(stored) > 0 {
		order := len(stored) - len(source)
		if len(source) > 0 && len(stored) > 0 {
			order = bytes.Compare(m.Keys.At(int(source[0])), m.Keys.At(int(stored[0])))
		}
		p := [2]int32{absent, absent}
		if order <= 0 {
			p[0], source = source[0], source[1:]
		}
		if order >= 0 {
			p[1], stored = stored[0], stored[1:]
		}
		if p = d.count(m, p); p != [2]int32{absent, absent} {
			pairs = append(pairs, p)
		}
	}
	differing, err := d.differing(m, pairs)
	if err != nil {
		return err
	}
	for _, p := range differing {
		if p[0] != absent && p[1] != absent {
			d.Different++
		}
	}
	return d.step(m, pairs, differing)
}

func (d *differ) differing(m *merge, pairs [][2]int32) ([][2]int32, error) {
	if d.keys == nil {
		return m.differing(d.schema, pairs)
	}
	lacked := slices.DeleteFunc(slices.Clone(pairs), func(p [2]int32) bool { return p[0] != absent })
	var scope *filter.Expr
	var err error
	if d.keys.Scope != "" {
		if scope, err = filter.Parse(d.keys.Scope); err != nil {
			return nil, err
		}
	}
	// The scope names columns as the source does.
	named := &record.Schema{Columns: slices.Clone(d.schema.Columns)}
	for i, c := range named.Columns {
		named.Columns[i].Name = c.Origin()
	}
	rows, err := m.passing(scope, named, side(lacked, 1))
	d.Extra -= int64(len(lacked) - len(rows))
	for i, row := range rows {
		lacked[i][1] = row
	}
	return lacked[:len(rows)], err
}

// stays tells whether a stored row is right although the source lacks it.
func (d *differ) stays(op record.Op) bool {
	o := d.store.options
	return op != record.Expel && (o.Deletes == Ignore || op == record.Kept && (o.Deletes != Remove || o.Archived != Remove))
}

// count tallies a pair, and returns what is to be compared of it.
func (d *differ) count(m *merge, p [2]int32) [2]int32 {
	if p[0] != absent && m.Ops[p[0]].Removes() {
		if p[1] != absent && m.Ops[p[0]] == record.Expel {
			m.Ops[p[1]] = record.Expel
		}
		p[0] = absent
	}
	if p[0] != absent {
		d.read++
	}
	switch {
	case p[0] != absent && (m.Ops[p[0]] == touched || p[1] == absent && (d.onlyStored || m.Ops[p[0]] == record.Optional)),
		p[0] == absent && p[1] != absent && d.stays(m.Ops[p[1]]):
		d.Skipped++
		return [2]int32{absent, absent}
	case p[0] != absent && p[1] != absent:
		d.Compared++
	case p[0] != absent:
		d.Missing++
	case p[1] != absent:
		d.Extra++
	}
	return p
}

// Replacement says what a full read would do to the rows that are served: how
// many there are, how many it read, and how many it would remove.
type Replacement struct{ Before, Read, Removed int64 }

func (d *differ) replacement() Replacement {
	if d.keys != nil && d.keys.Scope != "" {
		return Replacement{d.stored, d.stored - d.Extra, d.Extra} // a part of the rows may well be empty
	}
	return Replacement{d.stored, d.read, d.Extra}
}

// keep adds to a run the changes that would make pairs equal.
func (so *sorter) keep(changes run, m *merge, differing [][2]int32) error {
	if len(differing) == 0 {
		return nil
	}
	rows := make([]int32, len(differing))
	for i, p := range differing {
		if rows[i] = p[0]; p[0] != absent {
			m.Ops[p[0]] = record.Update
		} else if rows[i] = p[1]; m.Ops[p[1]] != record.Expel {
			m.Ops[p[1]] = record.Delete
		}
	}
	return so.extend(changes, m, rows)
}

// applyRun makes a run's changes as it would a source's, a slab at a time.
func (so *sorter) applyRun(changes run, see func(*record.Batch) error) (total Counts, err error) {
	err = so.mergeOnce([]run{changes}, 1, func(m *merge, rows []int32, _ func()) error {
		b, err := m.decode(so.schema, rows)
		if err == nil && see != nil {
			err = see(b)
		}
		if err != nil {
			return err
		}
		b.BlankRemoved()
		counts, err := so.store.change(func(a *applier) error { return a.apply(b) })
		total.Add(counts)
		return err
	})
	return total, err
}
