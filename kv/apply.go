package kv

import (
	"errors"
	"slices"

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
}

// Add adds other counts.
func (c *Counts) Add(o Counts) {
	*c = Counts{c.Inserted + o.Inserted, c.Updated + o.Updated, c.Deleted + o.Deleted}
}

// Apply makes a package's changes. Its rows, its journal entry, the position
// and its removal from the spill commit together. The last change to a key wins.
func (s *Store) Apply(r Receipt, b *record.Batch) (Counts, error) {
	return s.apply(b, func(t *txn) error { return t.settle(r) })
}

func (s *Store) apply(b *record.Batch, also func(*txn) error) (counts Counts, err error) {
	var due [][]byte
	err = s.update(func(t *txn) error {
		if !t.state.Loaded() {
			return ErrNotLoaded
		}
		if b.Len() > 0 {
			a := applier{txn: t, merge: s.newMerge()}
			if err := a.apply(b, s.options.Journal); err != nil {
				return err
			}
			counts, due = a.counts, a.due
		}
		return also(t)
	})
	if err != nil {
		return Counts{}, err
	}
	return counts, s.fold(due)
}

// applier puts one package into the overlays.
type applier struct {
	*txn
	*merge
	counts Counts
	names  [][]byte  // the blocks that change
	groups [][]int32 // the changes of each
	due    [][]byte  // the blocks that then need a fold
}

func (a *applier) apply(b *record.Batch, journal bool) error {
	state := &a.state
	g, err := openGeneration(a.Tx, state.Generation)
	if err != nil {
		return err
	}
	firstBlock, _ := g.Cursor().First()
	schema, err := a.adopt(b, state.Schema, firstBlock != nil, &state.Owed)
	if err != nil {
		return err
	}
	if schema.Version != state.Schema {
		state.Schema = schema.Version
		state.Sequence.Counter++
	}
	a.addBatch(b)
	rows, _ := a.winners(appendRange(nil, 0, b.Len()))
	err = g.route(len(rows), func(i int) []byte { return a.Keys.At(int(rows[i])) }, func(name []byte, blk *block, lo, hi int) error {
		a.change(name, blk, rows[lo:hi])
		return nil
	})
	if err != nil {
		return err
	}
	changes := slices.Concat(a.groups...)
	state.Rows += a.counts.Inserted - a.counts.Deleted
	state.Sequence.Counter += uint64(len(changes))
	if !journal {
		state.JournalFrom = state.Sequence
	} else if len(changes) > 0 {
		a.groups = append(a.groups, changes)
	}
	pieces, err := a.encode(schema, a.groups, parquetw.Snappy, state.Sequence)
	for i := 0; err == nil && i < len(pieces); i++ {
		if i < len(a.names) {
			err = g.add(a.names[i], state.Sequence.Counter, pieces[i].data)
		} else {
			err = putAlone(a.Bucket(journalBucket), number(state.Sequence.Counter), pieces[i].data)
		}
	}
	return err
}

// change counts one block's changes, tells inserts from updates, and drops the
// removal of rows that are not there.
func (a *applier) change(name []byte, blk *block, rows []int32) {
	rows = slices.DeleteFunc(rows, func(row int32) bool {
		p, at := blk.find(a.Keys.At(int(row)))
		if p != nil {
			a.state.Rejected -= int64(p.rejects(at))
		}
		switch removes := a.Ops[row].Removes(); {
		case removes && p == nil:
			return true
		case removes:
			a.counts.Deleted++
			return false
		case p == nil:
			a.Ops[row] = record.Insert
			a.counts.Inserted++
		default:
			a.Ops[row] = record.Update
			a.counts.Updated++
		}
		a.state.Rejected += int64(a.Rejected[row])
		return false
	})
	if len(rows) == 0 {
		return
	}
	a.names, a.groups = append(a.names, name), append(a.groups, rows)
	if blk.due(name, len(rows)) {
		a.due = append(a.due, name)
	}
}
