package kv

import (
	"encoding/binary"
	"errors"

	"github.com/spile-agent/spile/record"
)

// ErrNotJournalled means that the journal does not reach back to a sequence.
// Its reader must take all rows instead.
var ErrNotJournalled = errors.New("the journal does not reach back that far")

// Journalled tells whether the journal holds every change after a sequence.
func (v *View) Journalled(after record.Sequence) bool {
	from := v.table.JournalFrom
	return v.table == &v.txn.state.Table && after.Epoch == from.Epoch && after.Counter >= from.Counter
}

// EachChange calls do with the changes after a sequence, in order, a package
// at a time. A key is at most once in a batch.
func (v *View) EachChange(after record.Sequence, do func(*record.Batch) error) error {
	if !v.Journalled(after) {
		return ErrNotJournalled
	}
	journal, m := v.txn.Bucket(journalBucket), v.store.newMerge()
	c := journal.Cursor()
	for key, _ := c.Seek(number(after.Counter + 1)); key != nil; key, _ = c.Next() {
		p, err := parsePiece(getAlone(journal, key))
		if err != nil {
			return err
		}
		m.reset()
		if err := m.addPieces(v.txn.schema, p); err != nil {
			return err
		}
		schema, err := v.txn.schema(p.schema())
		if err != nil {
			return err
		}
		last := binary.BigEndian.Uint64(key)
		unseen := int(min(last-after.Counter, uint64(p.rows)))
		b, err := m.decode(schema, appendRange(nil, p.rows-unseen, p.rows))
		if err != nil {
			return err
		}
		b.Last = record.Sequence{Epoch: after.Epoch, Counter: last}
		if err := do(b); err != nil {
			return err
		}
		releasePages(v.txn.Tx)
	}
	return nil
}

// Trim drops the journal up to a counter, which every reader has passed.
func (s *Store) Trim(counter uint64) error {
	return s.update(func(t *txn) error {
		t.state.JournalFrom.Counter = max(t.state.JournalFrom.Counter, counter)
		journal := t.Bucket(journalBucket)
		for _, key := range keysOf(journal) {
			if binary.BigEndian.Uint64(key) > counter {
				break
			}
			if err := journal.DeleteBucket(key); err != nil {
				return err
			}
		}
		return nil
	})
}
