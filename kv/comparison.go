package kv

import (
	"errors"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/record"
)

// Comparison holds a full read beside the served rows, to show how they differ.
// Nothing of it is in the state, so a crash only ends it.
type Comparison struct {
	sorter
	runs    []run
	pending *merge
	// read has the columns that the source sent last.
	read *record.Schema
}

func (s *Store) comparisonPath() string { return s.file.path + ".compared" }

// Compare starts a comparison, which must be closed.
func (s *Store) Compare() (*Comparison, error) {
	c := &Comparison{sorter: s.newSorter(), pending: s.newMerge()}
	err := s.inspect(served, func(v *stored) error {
		c.schema = c.own(v.schema)
		return nil
	})
	if err == nil {
		c.scratch, err = openFile(s.comparisonPath(), bolt.Options{NoSync: true, NoGrowSync: true})
	}
	return c, err
}

// Close removes what was staged.
func (c *Comparison) Close() error {
	return errors.Join(c.scratch.db.Close(), os.Remove(c.scratch.path))
}

// Add takes rows of the full read.
func (c *Comparison) Add(b *record.Batch) error {
	b.Schema = c.schema.Renew(b.Schema)
	both, err := c.schema.Evolve(b.Schema)
	if err != nil {
		return err
	}
	c.read = b.Schema
	if !both.Same(c.schema) {
		c.schema = c.own(both)
	}
	return c.add(b)
}

// Skip takes changes that came after the read. Their keys are not compared.
func (c *Comparison) Skip(changes *record.Batch) error {
	keys := &record.Batch{Schema: &record.Schema{}, Vectors: make([]record.Vector, 1)}
	keys.Keys, keys.Ops, keys.Rejected = changes.Keys, slices.Repeat([]record.Op{touched}, changes.Len()), make([]uint16, changes.Len())
	keys.Vectors[0].AppendNulls(changes.Len())
	return c.add(keys)
}

func (c *Comparison) add(b *record.Batch) error {
	if c.pending.addBatch(b); c.pending.size < c.store.options.RunBytes {
		return nil
	}
	return c.flush()
}

func (c *Comparison) flush() error {
	m := c.pending
	defer m.reset()
	rows, err := m.loadWinners(appendRange(nil, 0, m.Len()), c.schema)
	if err != nil || len(rows) == 0 {
		return err
	}
	if !c.continuesRun(m, rows) {
		r, err := newRun(c.scratch)
		if c.runs = append(c.runs, r); err != nil {
			return err
		}
	}
	return c.extend(c.runs[len(c.runs)-1], m, rows)
}

// Inspection says what to do with the rows of a comparison.
type Inspection struct {
	// OnlyStored skips the rows that the store lacks.
	OnlyStored bool
	// Show is called for the first Shown rows that differ, in key order. A row
	// that a side lacks is -1.
	Show  func(b *record.Batch, sourceRow, storedRow int)
	Shown int
	// Source and Stored, if set, take the amounts of the rows that are not skipped.
	Source, Stored *record.Totals
	// Repair, if set, may refuse. Otherwise the differences are applied as
	// changes, unless the columns differ too.
	Repair func(Replacement) error
}

// Run compares the read with the rows as they are now.
func (c *Comparison) Run(in Inspection) (Tally, Counts, error) {
	changes, err := newRun(c.scratch)
	if err = errors.Join(err, c.flush()); err != nil {
		return Tally{}, Counts{}, err
	}
	// Changes that came meanwhile may have widened a column, or brought one.
	otherColumns := false
	err = c.store.inspect(served, func(v *stored) error {
		otherColumns = c.read != nil && (len(c.read.Columns) != len(v.schema.Columns) ||
			slices.ContainsFunc(c.read.Columns, func(column record.Column) bool { return v.schema.Twin(column) < 0 }))
		wide, err := v.schema.Widen(c.schema)
		if err == nil {
			c.schema = c.own(wide)
		}
		return err
	})
	if err != nil {
		return Tally{}, Counts{}, err
	}
	d := differ{sorter: &c.sorter, onlyStored: in.OnlyStored, step: func(m *merge, pairs, differing [][2]int32) error {
		if err := errors.Join(c.total(in.Source, m, pairs, 0), c.total(in.Stored, m, pairs, 1)); err != nil {
			return err
		}
		const shownAtOnce = 4 << 10
		for some := range slices.Chunk(differing[:min(len(differing), in.Shown)], shownAtOnce) {
			if err := c.show(in.Show, m, some); err != nil {
				return err
			}
			in.Shown -= len(some)
		}
		if in.Repair == nil {
			return nil
		}
		return c.keep(changes, m, differing)
	}}
	if d.OtherColumns = otherColumns; otherColumns {
		in.Repair = nil
	}
	if err = d.diff(c.runs); err == nil && in.Repair != nil {
		err = in.Repair(d.replacement())
	}
	if err != nil {
		return d.Tally, Counts{}, err
	}
	counts, err := c.applyRun(changes, nil)
	return d.Tally, counts, err
}

// side returns the rows that one side has of pairs.
func side(pairs [][2]int32, which int) (rows []int32) {
	for _, p := range pairs {
		if p[which] != absent {
			rows = append(rows, p[which])
		}
	}
	return rows
}

func (c *Comparison) total(into *record.Totals, m *merge, pairs [][2]int32, which int) error {
	if into == nil {
		return nil
	}
	b, err := m.decode(c.schema.Amounts(), side(pairs, which))
	if err == nil {
		into.Add(b)
	}
	return err
}

func (c *Comparison) show(show func(*record.Batch, int, int), m *merge, pairs [][2]int32) error {
	source := side(pairs, 0)
	b, err := m.decode(c.schema, append(source, side(pairs, 1)...))
	next := [2]int{0, len(source)}
	for i := 0; err == nil && i < len(pairs); i++ {
		at := [2]int{absent, absent}
		for which, row := range pairs[i] {
			if row != absent {
				at[which] = next[which]
				next[which]++
			}
		}
		show(b, at[0], at[1])
	}
	return err
}
