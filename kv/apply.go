package kv

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// ErrNotLoaded means that no full read has ended yet, so there are no rows to
// serve or to change.
var ErrNotLoaded = errors.New("the first load has not ended")

// Counts says what changes did to the rows.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	// Kept rows are gone from the source, and stay.
	Kept int64 `json:"kept"`
}

// Add adds other counts.
func (c *Counts) Add(o Counts) {
	*c = Counts{c.Inserted + o.Inserted, c.Updated + o.Updated, c.Deleted + o.Deleted, c.Kept + o.Kept}
}

// Apply makes a package's changes. Its rows, its journal entry, the position
// and its removal from the spill commit together. The last change to a key wins.
func (s *Store) Apply(r Receipt, b *record.Batch) (Counts, error) {
	return s.change(func(a *applier) error {
		a.rereads = r.Rereads
		return errors.Join(a.apply(b), a.settle(r))
	})
}

// change commits what do applies, and then folds the blocks that are due.
func (s *Store) change(do func(*applier) error) (counts Counts, err error) {
	var due, stagedDue [][]byte
	err = s.update(func(t *txn) error {
		if !t.state.Loaded() {
			return ErrNotLoaded
		}
		a := s.newApplier(t, served)
		a.staged = s.newApplier(t, staged)
		err := do(a)
		counts, due, stagedDue = a.counts, a.due, a.staged.due
		return err
	})
	if err != nil {
		return Counts{}, err
	}
	return counts, errors.Join(s.fold(served, due), s.fold(staged, stagedDue))
}

// applier puts changes into the overlays of a table.
type applier struct {
	*txn
	*merge
	store *Store
	table *Table
	// rereads drops the rows that equal the stored ones.
	rereads bool
	// staged is the applier of the staged deletes.
	staged *applier

	schema *record.Schema
	counts Counts
	due    [][]byte // the blocks that need a fold
}

func (s *Store) newApplier(t *txn, which tableOf) *applier {
	return &applier{txn: t, merge: s.newMerge(), store: s, table: which(&t.state)}
}

func (a *applier) apply(b *record.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	g, err := openGeneration(a.Tx, a.table.Generation)
	if err != nil {
		return err
	}
	firstBlock, _ := g.Cursor().First()
	if a.schema, err = a.adopt(b, a.table.Schema, firstBlock != nil, &a.state.Owed); err != nil {
		return err
	}
	if err := a.changeSchema(a.table, a.schema); err != nil {
		return err
	}
	// Each change has a moment of its own, so that any two can be put in order.
	clock := max(time.Now().UnixMicro(), a.state.Clock+1)
	b.Stamp(clock)
	a.state.Clock = clock + int64(b.Len())
	a.reset()
	a.addBatch(b)
	for _, rows := range a.waves(b.Len()) {
		if rows, err = a.consult(g, rows, clock); err != nil {
			return err
		}
		if err := a.write(g, rows); err != nil {
			return err
		}
	}
	return nil
}

// waves returns the changes that count, in lists that each have a key once, in
// key order. There is one, unless a row that is kept has further changes.
func (a *applier) waves(n int) (waves [][]int32) {
	options := a.store.options
	rows := slices.DeleteFunc(appendRange(nil, 0, n), func(row int32) bool { return a.Ops[row] == record.Delete && options.Deletes == Ignore })
	if options.Deletes != Stage && options.Archived == Remove {
		rows, _ = a.winners(rows)
		return [][]int32{rows}
	}
	a.sort(rows)
	for i, wave := 0, 0; i < len(rows); i++ {
		last := i+1 == len(rows) || !bytes.Equal(a.Keys.At(int(rows[i])), a.Keys.At(int(rows[i+1])))
		if !last && !a.Ops[rows[i]].Removes() && !a.Ops[rows[i+1]].Removes() {
			continue
		}
		if wave == len(waves) {
			waves = append(waves, nil)
		}
		if waves[wave], wave = append(waves[wave], rows[i]), wave+1; last {
			wave = 0
		}
	}
	return waves
}

func (a *applier) route(g generation, rows []int32, do func(name []byte, b *block, lo, hi int) error) error {
	return g.route(len(rows), func(i int) []byte { return a.Keys.At(int(rows[i])) }, do)
}

// write adds one overlay to each block that the rows touch, and a journal entry.
func (a *applier) write(g generation, rows []int32) error {
	var names [][]byte
	var groups [][]int32
	err := a.route(g, rows, func(name []byte, b *block, lo, hi int) error {
		if changes := a.count(b, rows[lo:hi]); len(changes) > 0 {
			if names, groups = append(names, name), append(groups, changes); b.due(name, len(changes)) {
				a.due = append(a.due, name)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	changes, last := slices.Concat(groups...), &a.table.Sequence
	last.Counter += uint64(len(changes))
	if !a.store.options.Journal {
		a.table.Journal.From = *last
	} else if len(changes) > 0 {
		groups = append(groups, changes)
	}
	pieces, err := a.encode(a.schema, groups, parquetw.Snappy, *last)
	for i := 0; err == nil && i < len(pieces); i++ {
		if i < len(names) {
			err = g.add(names[i], last.Counter, pieces[i].data)
		} else {
			err = a.addEntry(a.table, last.Counter, pieces[i].data)
		}
	}
	return err
}

// count counts one block's changes, tells inserts from updates, and drops the
// removal of rows that are not there.
func (a *applier) count(b *block, rows []int32) []int32 {
	return slices.DeleteFunc(rows, func(row int32) bool {
		p, at := b.find(a.Keys.At(int(row)))
		op := &a.Ops[row]
		if *op == clearing {
			if *op = record.Expel; p != nil && p.op(at) != record.Kept {
				return true // the key was made again
			}
		}
		if p != nil {
			a.table.Rejected -= int64(p.rejects(at))
		}
		switch {
		case op.Removes() && p == nil:
			return true
		case op.Removes():
			a.counts.Deleted++
			a.table.Rows--
			return false
		case *op == record.Kept:
			a.counts.Kept++
		case p == nil:
			*op = record.Insert
			a.counts.Inserted++
			a.table.Rows++
		default:
			*op = record.Update
			a.counts.Updated++
		}
		a.table.Rejected += int64(a.Rejected[row])
		return false
	})
}
