package kv

import "errors"

// Replacement says what a full read would do to the rows that are served.
type Replacement struct{ Before, After, Removed int64 }

// Finish serves the rows of a read that has ended in place of the earlier ones,
// if allow agrees. Otherwise the read stays staged for another try.
func (l *Load) Finish(allow func(Replacement) error) error {
	if len(l.Runs) > 0 {
		if err := l.mergeRuns(); err != nil {
			return err
		}
	}
	if err := l.Close(); err != nil {
		return err
	}
	err := l.store.update(func(t *txn) error {
		s := &t.state
		removed, err := l.removed(t)
		if err != nil {
			return err
		}
		if err := allow(Replacement{s.Rows, l.Rows, removed}); err != nil {
			return err
		}
		s.Generation, s.Schema, s.Rows, s.Rejected, s.Read, s.Owed = l.Generation, l.Schema, l.Rows, l.Rejected, l.Read, l.Owed
		s.Load, s.Sequence, s.JournalFrom = nil, l.last, l.last
		return nil
	})
	return errors.Join(err, l.store.sweep())
}

// mergeRuns merges all that is staged into one new generation.
func (l *Load) mergeRuns() error {
	if err := l.openScratch(); err != nil {
		return err
	}
	runs := []run{{l.store.file, l.Generation}}
	for _, id := range l.Runs {
		runs = append(runs, run{l.scratch, id})
	}
	merged, err := newRun(l.store.file)
	if err != nil {
		return err
	}
	l.Generation, l.Rows, l.Rejected, l.Runs = merged.id, 0, 0, nil
	err = l.merge(runs, func(m *merge, rows []int32) error {
		blocks, err := l.blocks(m, rows)
		if err != nil {
			return err
		}
		return l.writing.next(func() error { return merged.add(blocks) })
	})
	if err != nil {
		return err
	}
	return l.Flush()
}

// removed counts the served rows whose keys the staged generation lacks.
func (l *Load) removed(t *txn) (n int64, err error) {
	if t.state.Rows == 0 || len(l.schema.Key) == 0 {
		return max(t.state.Rows-l.Rows, 0), nil
	}
	before, err := openGeneration(t.Tx, t.state.Generation)
	if err != nil {
		return 0, err
	}
	after, err := openGeneration(t.Tx, l.Generation)
	if err != nil {
		return 0, err
	}
	m := l.pending
	err = before.eachBlock(func(_ []byte, b *block) error {
		m.reset()
		for _, p := range b.pieces {
			p.appendHeads(&m.Heads)
		}
		rows := m.liveFrom(0)
		key := func(i int) []byte { return m.Keys.At(int(rows[i])) }
		return after.route(len(rows), key, func(_ []byte, b *block, lo, hi int) error {
			for i := lo; i < hi; i++ {
				if p, _ := b.find(key(i)); p == nil {
					n++
				}
			}
			return nil
		})
	})
	return n, err
}
