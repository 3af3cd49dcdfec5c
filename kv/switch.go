package kv

import (
	"cmp"
	"errors"

	"github.com/spile-agent/spile/record"
)

// Rules say what a full read may do to the served rows.
type Rules struct {
	// Allow may refuse before any row has changed.
	Allow func(Replacement) error
	// OnlyStored leaves out the rows that the store lacks.
	OnlyStored bool
	// Applied, if set, sees the differences before they are applied.
	Applied func(*record.Batch) error
	// Ended, if set, changes the state in the transaction that ends the read.
	Ended func(*Control)
}

// Finish makes the served rows those of a read that has ended. Where it can, it
// reconciles: it applies only the differences, as changes, and returns their
// counts. A first read, one with no key or with other keys or types, and one
// that finds the served rows damaged replace them all at once. After a failure
// the read stays staged for another try.
func (l *Load) Finish(rules Rules) (counts Counts, err error) {
	if l.reconciles() || len(l.Runs) > 0 {
		if err := l.openScratch(); err != nil {
			return counts, err
		}
	}
	reconciled := false
	if l.reconciles() {
		counts, err = l.reconcile(rules)
		reconciled = err == nil
	}
	if l.Keys != nil && !reconciled {
		return counts, cmp.Or(err, ErrNotLoaded)
	}
	if !l.reconciles() || errors.Is(err, ErrDamaged) || errors.Is(err, record.ErrIncompatible) {
		err = l.mergeRuns(rules.OnlyStored)
	}
	if err != nil {
		return counts, err
	}
	if err := l.Close(); err != nil {
		return counts, err
	}
	err = l.store.update(func(t *txn) error {
		s := &t.state
		if !reconciled {
			// With no keys to go by, rows count as removed only where they are fewer.
			if err := rules.Allow(Replacement{s.Rows, l.Rows, max(s.Rows-l.Rows, 0)}); err != nil {
				return err
			}
			s.Sequence.Counter++
			s.Generation, s.Schema, s.Rows, s.Rejected, s.Journal.From = l.Generation, l.Schema, l.Rows, l.Rejected, s.Sequence
			s.Staged = Table{}
			if err := t.clearJournal(&s.Staged); err != nil {
				return err
			}
		}
		if s.Load, s.Read = nil, l.Read; l.Keys != nil {
			return nil
		}
		if s.Owed, s.Reload = l.Owed, false; rules.Ended != nil {
			rules.Ended(&s.Control)
		}
		return nil
	})
	return counts, errors.Join(err, l.store.sweep())
}

func (l *Load) reconciles() bool { return l.served && len(l.schema.Key) > 0 }

// runs returns all that is staged, in arrival order.
func (l *Load) runs() []run {
	runs := []run{{l.store.file, l.Generation}}
	for _, id := range l.Runs {
		runs = append(runs, run{l.scratch, id})
	}
	return runs
}

// mergeRuns merges all that is staged into one new generation, or leaves that empty.
func (l *Load) mergeRuns(empty bool) error {
	if len(l.Runs) == 0 && !empty {
		return nil
	}
	runs := l.runs()
	merged, err := newRun(l.store.file)
	if err != nil {
		return err
	}
	if l.Generation, l.Rows, l.Rejected, l.Runs = merged.id, 0, 0, nil; empty {
		runs = nil
	}
	err = l.merge(runs, func(m *merge, rows []int32, endTurn func()) error {
		rows = l.count(m, rows)
		endTurn()
		blocks, err := l.blocks(m, rows)
		if err != nil {
			return err
		}
		return merged.addBlocks(blocks)
	})
	if err != nil {
		return err
	}
	return l.Flush()
}

// reconcile finds all differences before it applies any. It may be repeated
// after a crash, and then finds those that are left.
func (l *Load) reconcile(rules Rules) (Counts, error) {
	so := l.sorter
	err := l.store.inspect(served, func(v *stored) (err error) {
		so.schema, err = v.schema.Widen(l.schema)
		return err
	})
	if err != nil {
		return Counts{}, err
	}
	so.schema = so.own(so.schema)
	changes, err := newRun(l.scratch)
	if err != nil {
		return Counts{}, err
	}
	d := differ{sorter: &so, onlyStored: rules.OnlyStored, keys: l.Keys, step: func(m *merge, _, differing [][2]int32) error {
		return so.keep(changes, m, differing)
	}}
	if err := d.diff(l.runs()); err != nil {
		return Counts{}, err
	}
	if !l.Allowed {
		if err := rules.Allow(d.replacement()); err != nil {
			return Counts{}, err
		}
	}
	err = l.store.update(func(t *txn) error {
		t.state.Load.Allowed = true
		return t.serve(&t.state.Table, so.schema)
	})
	if err != nil {
		return Counts{}, err
	}
	return so.applyRun(changes, rules.Applied)
}
