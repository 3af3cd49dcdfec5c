package kv

import (
	"encoding/binary"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// ErrNotJournalled means that the journal does not reach back to a sequence.
// Its reader must take all rows instead.
var ErrNotJournalled = errors.New("the journal does not reach back that far")

// Journal is how much of a table's changes is kept.
type Journal struct {
	// From marks where it starts: all up to there is served from the blocks.
	From record.Sequence `json:"from"`
	// Thinned is the counter up to which only its removals count.
	Thinned uint64 `json:"thinned,omitempty"`
	Bytes   int64  `json:"bytes,omitempty"`
}

// Reaches tells whether a reader that stands at a sequence can go on from there.
func (t *Table) Reaches(after record.Sequence) bool {
	return after.Epoch == t.Sequence.Epoch && after.Counter >= t.Journal.From.Counter && after.Counter <= t.Sequence.Counter
}

func (s *State) journalName(table *Table) []byte {
	if table == &s.Staged {
		return stagedJournalBucket
	}
	return journalBucket
}

func (t *txn) journal(table *Table) *bolt.Bucket { return t.Bucket(t.state.journalName(table)) }

func (t *txn) addEntry(table *Table, counter uint64, data []byte) error {
	table.Journal.Bytes += int64(len(data))
	return putAlone(t.journal(table), number(counter), data)
}

func (t *txn) dropEntry(table *Table, key []byte) error {
	table.Journal.Bytes -= int64(len(getAlone(t.journal(table), key)))
	return t.journal(table).DeleteBucket(key)
}

// clearJournal makes every reader of a table start anew.
func (t *txn) clearJournal(table *Table) error {
	table.Journal = Journal{From: table.Sequence}
	if err := t.DeleteBucket(t.state.journalName(table)); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	_, err := t.CreateBucket(t.state.journalName(table))
	return err
}

// Journalled tells whether EachChange can go on from a sequence, and whether it
// then gives each change as it was made.
func (o *View) Journalled(after record.Sequence) (reaches, exactly bool) {
	reaches = o.table.Reaches(after)
	return reaches, reaches && after.Counter >= o.table.Journal.Thinned
}

// EachChange calls do with the changes after a sequence and up to a counter, in
// order, a package at a time, in the present schema. A key is at most once in a
// batch. Where the journal has been thinned, it gives the keys that were removed
// and then all rows as updates, which brings the reader to the present.
func (o *View) EachChange(after record.Sequence, upTo uint64, do func(*record.Batch) error) error {
	reaches, exactly := o.Journalled(after)
	if !reaches {
		return ErrNotJournalled
	}
	if !exactly {
		upTo = o.table.Sequence.Counter
	}
	var entries listing
	err := o.step(func(t tree) (err error) {
		entries, err = t.list(o.journal)
		return err
	})
	if err != nil {
		return err
	}
	m, seen := o.store.newMerge(), after.Counter
	for _, key := range entries.Buckets {
		last := binary.BigEndian.Uint64(key)
		if last <= seen || seen >= upTo {
			continue
		}
		var p *piece
		err := o.step(func(t tree) (err error) {
			p, err = readPiece(t, o.keep, o.journal, key)
			return err
		})
		if err != nil {
			return err
		}
		m.reset()
		if err := m.addPieces(o.find, p); err != nil {
			return o.store.file.named(err)
		}
		counter := func(row int32) uint64 { return last - uint64(p.rows-1) + uint64(row) }
		rows := slices.DeleteFunc(appendRange(nil, 0, p.rows), func(row int32) bool {
			// A row that is only kept looks as it did.
			return counter(row) <= seen || counter(row) > upTo || m.Ops[row] == record.Kept || !exactly && !m.Ops[row].Removes()
		})
		if seen = last; len(rows) == 0 {
			continue
		}
		b, err := m.decode(o.schema, rows)
		if err != nil {
			return err
		}
		for _, row := range rows {
			b.Counters = append(b.Counters, counter(row))
		}
		if err := do(b); err != nil {
			return err
		}
	}
	if exactly {
		return nil
	}
	return o.EachRow(record.Update, do)
}

// Trim drops the journals up to counters that every reader has passed. One that
// is still over limit bytes loses its oldest changes but for the removals, and
// if those alone are over it, them too.
func (s *Store) Trim(passed, stagedPassed uint64, limit int64) error {
	return errors.Join(s.trim(served, passed, limit), s.trim(staged, stagedPassed, limit))
}

func (s *Store) trim(which tableOf, passed uint64, limit int64) error {
	const bytesPerStep, entriesPerStep = 32 << 20, 1000
	for m := s.newMerge(); ; {
		state, err := s.State()
		if err != nil || which(&state).Journal.Bytes == 0 {
			return err
		}
		done := false
		err = s.update(func(t *txn) (err error) {
			table := which(&t.state)
			table.Journal.From.Counter = max(table.Journal.From.Counter, passed)
			stop := table.Journal.Bytes - bytesPerStep
			for n := 0; err == nil && !done && n < entriesPerStep && table.Journal.Bytes > stop; n++ {
				done, err = t.trimEntry(m, table, limit)
			}
			return err
		})
		if err != nil || done {
			return err
		}
	}
}

// trimEntry drops or thins one entry, or tells that none needs it.
func (t *txn) trimEntry(m *merge, table *Table, limit int64) (done bool, err error) {
	j, c := &table.Journal, t.journal(table).Cursor()
	oldest, _ := c.First()
	if oldest == nil {
		return true, nil
	}
	first := binary.BigEndian.Uint64(oldest)
	if first > j.From.Counter {
		if j.Bytes <= limit {
			return true, nil
		}
		if whole, _ := c.Seek(number(j.Thinned + 1)); whole != nil {
			j.Thinned = binary.BigEndian.Uint64(whole)
			return false, t.thin(m, table, j.Thinned)
		}
		j.From.Counter = first
	}
	return false, t.dropEntry(table, number(first))
}

// thin leaves an entry only its removals.
func (t *txn) thin(m *merge, table *Table, counter uint64) error {
	p, err := parsePiece(getAlone(t.journal(table), number(counter)))
	if err != nil {
		return err
	}
	m.reset()
	schema, err := t.schema(p.schema())
	if err = errors.Join(err, m.addPieces(t.schema, p)); err != nil {
		return err
	}
	rows := slices.DeleteFunc(appendRange(nil, 0, p.rows), func(row int32) bool { return !m.Ops[row].Removes() })
	pieces, err := m.encode(schema, cut(rows, p.rows), parquetw.Zstd, record.Sequence{Epoch: table.Sequence.Epoch, Counter: counter})
	if err = errors.Join(err, t.dropEntry(table, number(counter))); err != nil || len(pieces) == 0 {
		return err
	}
	return t.addEntry(table, counter, pieces[0].data)
}
