package kv

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spile-agent/spile/record"
)

// Treatment is what becomes of a row that is gone from the source.
type Treatment int

// The treatments.
const (
	Remove Treatment = iota
	// Stage keeps the row, and puts its key and the time among the staged deletes.
	Stage
	Ignore
)

// DeletedAt is the column that the staged deletes have beside the key.
const DeletedAt = "_DELETED_AT"

// clearing is the operation that removes a row if it is only kept.
const clearing record.Op = 'C'

func (o Options) treatment(op record.Op) Treatment {
	switch op {
	case record.Delete:
		return o.Deletes
	case record.Archive:
		return o.Archived
	}
	return Remove
}

// consult looks at the stored rows where a change depends on them. The removal of
// a row that is to be kept becomes that row, and a row that was read again
// unchanged is dropped. clock is the moment of the batch's first row.
func (a *applier) consult(g generation, rows []int32, clock int64) ([]int32, error) {
	options := a.store.options
	keeps := func(row int32) bool { return options.treatment(a.Ops[row]) != Remove }
	if !a.rereads && !slices.ContainsFunc(rows, keeps) {
		return rows, nil
	}
	stored := slices.Repeat([]int32{absent}, len(rows))
	err := a.route(g, rows, func(_ []byte, b *block, lo, hi int) error {
		return a.fetch(b, rows[lo:hi], stored[lo:hi], func(row int32) bool { return keeps(row) || a.rereads && !a.Ops[row].Removes() })
	})
	if err != nil {
		return nil, err
	}
	var pairs [][2]int32
	var toStage []int32
	for i, row := range rows {
		switch {
		case !keeps(row):
			pairs = append(pairs, [2]int32{row, stored[i]})
		case stored[i] != absent:
			if options.treatment(a.Ops[row]) == Stage {
				toStage = append(toStage, row)
			}
			a.Ops[stored[i]], pairs = record.Kept, append(pairs, [2]int32{stored[i], absent})
		}
	}
	if pairs, err = a.differing(a.schema, pairs); err != nil {
		return nil, err
	}
	return side(pairs, 0), a.stage(toStage, clock)
}

// fetch adds to the merge the stored row of each change that needs it, unless
// that is only kept, and notes where in stored.
func (a *applier) fetch(b *block, rows, stored []int32, needs func(row int32) bool) error {
	m, starts := a.store.newMerge(), map[*piece]int{}
	var wanted []int32
	for i, row := range rows {
		p, at := b.find(a.Keys.At(int(row)))
		if p == nil || !needs(row) || p.op(at) == record.Kept {
			continue
		}
		if _, added := starts[p]; !added {
			starts[p] = m.Len()
			if err := m.addPieces(a.txn.schema, p); err != nil {
				return err
			}
		}
		stored[i], wanted = int32(a.Len()+len(wanted)), append(wanted, int32(starts[p]+at))
	}
	if wanted == nil {
		return nil
	}
	batch, err := m.decode(a.schema, wanted)
	if err == nil {
		a.addBatch(batch)
	}
	return err
}

// stagedSchema returns the key's columns and then the time.
func stagedSchema(of *record.Schema) *record.Schema {
	s := of.KeyOnly()
	s.Columns = append(s.Columns, record.Column{ID: of.LastID + 1, Name: DeletedAt, Type: record.Type{Kind: record.Timestamp}})
	return s
}

// stage adds deletes of the batch to the staged ones.
func (a *applier) stage(rows []int32, clock int64) error {
	if len(rows) == 0 {
		return nil
	}
	b, err := a.decode(stagedSchema(a.schema), rows)
	if err != nil {
		return err
	}
	var times record.Vector
	for i, row := range rows {
		b.Ops[i], times.Index, times.Ints = record.Update, append(times.Index, int32(i)), append(times.Ints, clock+int64(row))
	}
	b.Vectors[len(b.Schema.Key)] = times
	if err := a.prepareStaged(); err != nil {
		return err
	}
	return a.staged.apply(b)
}

// prepareStaged makes the table of staged deletes, or gives it the key's columns as they are now.
func (t *txn) prepareStaged() (err error) {
	table := &t.state.Staged
	if table.Generation == 0 {
		*table = Table{Sequence: t.state.Sequence}
		table.Generation, err = newGeneration(t.Tx)
		if err = cmp.Or(err, t.clearJournal(table)); err != nil {
			return err
		}
	}
	of, ofErr := t.schema(t.state.Schema)
	current, err := t.schema(table.Schema)
	if err != nil || ofErr != nil {
		return cmp.Or(err, ofErr)
	}
	return t.serve(table, current.Renew(stagedSchema(of)))
}

// ViewStaged is View for the staged deletes. Until the store has been written
// with any treatment of Stage, it fails with [ErrNotLoaded].
func (s *Store) ViewStaged(do func(*View) error) error { return s.viewOf(staged, do) }

// PrepareStaged makes the staged deletes ready to be viewed, even with none.
func (s *Store) PrepareStaged() error {
	if err := s.update(func(t *txn) error { return t.prepareStaged() }); err != nil {
		return err
	}
	return s.foldAll(staged)
}

// ClearStaged forgets the deletes that were staged up to a moment, and removes
// their rows unless the key was made again. It returns the numbers of both.
func (s *Store) ClearStaged(upTo time.Time) (cleared, removed int64, err error) {
	state, err := s.State()
	var from []byte
	for done := state.Staged.Generation == 0; err == nil && !done; done = from == nil {
		var b *record.Batch
		err = s.inspect(staged, func(v *stored) error {
			m := s.newMerge()
			rows, until, err := v.addRange(m, from, nil, 1)
			if from = bytes.Clone(until); err != nil {
				return err
			}
			b, err = m.decode(v.schema, rows)
			return err
		})
		if err != nil {
			break
		}
		times := b.Vectors[len(b.Schema.Key)]
		b = b.Select(func(row int) bool { return times.Ints[times.Index[row]] <= upTo.UnixMicro() })
		var counts Counts
		counts, err = s.change(func(a *applier) error {
			keys := *b
			keys.Schema, keys.Ops = b.Schema.KeyOnly(), slices.Repeat([]record.Op{clearing}, b.Len())
			keys.Vectors = slices.Delete(slices.Clone(b.Vectors), len(b.Schema.Key), len(b.Schema.Key)+1)
			b.Ops = slices.Repeat([]record.Op{record.Expel}, b.Len())
			owed := a.state.Owed // the rows have only their keys, and that owes nothing
			err := errors.Join(a.apply(&keys), a.staged.apply(b))
			a.state.Owed = owed
			return err
		})
		cleared, removed = cleared+int64(b.Len()), removed+counts.Deleted
	}
	return cleared, removed, err
}
