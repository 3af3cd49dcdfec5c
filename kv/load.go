package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/internal/lane"
	"github.com/spile-agent/spile/record"
)

// ErrLoadLost means that the scratch file of a staged full read is gone.
var ErrLoadLost = errors.New("rows of the unfinished full read are gone")

// LoadState is how far a full read has been staged. A package leaves the spill
// in the transaction that adds its rows here.
type LoadState struct {
	Read   string `json:"read"`
	Schema uint32 `json:"schema"`
	// Generation holds a first read's rows for as long as their keys ascended, up to LastKey.
	Generation uint64 `json:"generation"`
	LastKey    []byte `json:"last_key"`
	Rows       int64  `json:"rows"`
	Rejected   int64  `json:"rejected"`
	// Runs are in the scratch file, and hold all later rows.
	Runs []uint64 `json:"runs,omitempty"`
	// Received counts all rows, and Plain is for whoever adds them to note that any was no change.
	Received int64 `json:"received"`
	Plain    bool  `json:"plain,omitempty"`
	// Owed says why this read will not be enough.
	Owed string `json:"owed,omitempty"`
	// Ended is set when every package is staged, and only Finish is left.
	Ended bool `json:"ended,omitempty"`
	// Keys is set where the read has only keys.
	Keys *KeysOnly `json:"keys,omitempty"`
	// Allowed is set once its differences are being applied.
	Allowed bool `json:"allowed,omitempty"`
}

// KeysOnly marks a read that only removes the stored rows which it lacks, and is no full read.
type KeysOnly struct {
	// Scope, if set, is a filter that those must pass.
	Scope string `json:"scope,omitempty"`
}

// Load stages a full read. Until it is finished, the earlier rows are served.
// After an error it must be closed; the store then holds the last good step.
type Load struct {
	LoadState
	sorter
	// served is set where an earlier read has ended.
	served   bool
	last     record.Sequence
	pending  *merge
	weight   int // the memory that it takes to write pending
	receipts []Receipt
	writing  lane.Lane
}

// Load goes on with the named full read, or starts it in place of any other.
func (s *Store) Load(read string) (*Load, error) {
	l := &Load{sorter: s.newSorter(), pending: s.newMerge()}
	err := s.update(func(t *txn) (err error) {
		if t.state.Load == nil || t.state.Load.Read != read {
			t.state.Load = &LoadState{Read: read}
			t.state.Load.Generation, err = newGeneration(t.Tx)
		}
		l.LoadState, l.last = *t.state.Load, t.state.Sequence
		l.last.Counter++
		l.served = t.state.Loaded()
		return err
	})
	if err != nil {
		return nil, err
	}
	if l.schema, err = l.schemas(l.Schema); err != nil {
		return nil, err
	}
	return l, s.sweep()
}

// Add takes a package's rows, if it has any, and releases them. The package stays in the spill
// until enough rows have come, or until Flush. A batch with no rows gives the
// columns of a read that stays empty. After the last package only Finish is left.
func (l *Load) Add(r Receipt, b *record.Batch, last bool) error {
	weight := 0
	if b != nil && (b.Len() > 0 || l.Schema == 0) {
		if err := l.adopt(b); err != nil {
			return err
		}
		if len(b.Schema.Key) == 0 {
			b.KeyByPlace(l.Received)
		}
		l.Received += int64(b.Len())
		l.pending.takeBatch(b)
		// An encoder holds copies of the column that it works on.
		weight = b.Size() + b.LargestColumn()
		l.weight += weight
	}
	l.receipts, l.Ended = append(l.receipts, r), last
	switch {
	case last:
		return l.Flush()
	case l.weight+weight/2 >= l.store.options.RunBytes: // one more such would be further off
		return l.startFlush()
	}
	return nil
}

func (l *Load) adopt(b *record.Batch) error {
	if renewed := l.schema.Renew(b.Schema); renewed.Same(l.schema) {
		b.Schema = renewed
		return nil
	}
	return l.store.update(func(t *txn) error {
		if served, err := t.schema(t.state.Schema); err != nil {
			return err
		} else if _, err := served.Widen(b.Schema); err != nil && t.state.Rows > 0 && (!t.state.Reload || l.Keys != nil) {
			return err
		}
		version := l.Schema
		if version == 0 {
			version = t.state.Schema
		}
		schema, err := t.adopt(b, version, l.Received > 0 || l.Keys != nil, &l.Owed)
		if err == nil {
			l.schema, l.Schema = schema, schema.Version
		}
		return err
	})
}

// Flush makes the rows taken so far durable, and takes their packages out of the spill.
func (l *Load) Flush() (err error) {
	defer l.writing.Finish(&err)
	return l.startFlush()
}

// startFlush encodes the rows taken so far, and writes them in the background.
func (l *Load) startFlush() error {
	m := l.pending
	rows, err := m.loadWinners(appendRange(nil, 0, m.Len()), l.schema)
	if err != nil {
		return err
	}
	var blocks, sorted []newPiece
	var r run
	switch {
	case len(rows) == 0:
	case !l.reconciles() && len(l.Runs) == 0 && l.ascends(m, rows):
		l.LastKey = append([]byte{}, m.Keys.At(int(rows[len(rows)-1]))...)
		blocks, err = l.blocks(m, l.count(m, rows))
	default:
		// The last pieces must be stored before their memory takes these.
		if l.writing.Finish(&err); err == nil {
			r, err = l.runFor(m, rows)
		}
		if err == nil {
			sorted, err = l.pieces(m, rows)
		}
	}
	if err != nil {
		return err
	}
	state, receipts := l.LoadState, l.receipts
	l.receipts, l.weight = nil, 0
	m.reset()
	return l.writing.Next(func() error {
		if sorted != nil {
			if err := r.add(sorted); err != nil {
				return err
			}
		}
		return l.store.update(func(t *txn) error {
			t.state.Load = &state
			for _, r := range receipts {
				if err := t.settle(r); err != nil {
					return err
				}
			}
			return addBlocks(t.Tx, state.Generation, blocks)
		})
	})
}

// ascends tells whether sorted rows follow the read's blocks. The first make blocks only where
// they came mostly in order, since a merge would decode a block that spans all keys again and again.
func (l *Load) ascends(m *merge, rows []int32) bool {
	if l.LastKey != nil {
		return bytes.Compare(m.Keys.At(int(rows[0])), l.LastKey) > 0
	}
	late := 0
	for i := 1; i < len(rows); i++ {
		if rows[i] < rows[i-1] {
			late++
		}
	}
	return l.Ended || late <= len(rows)/8
}

// count counts and returns those that are to be stored of rows that no earlier row shares a key with.
func (l *Load) count(m *merge, rows []int32) []int32 {
	rows = slices.DeleteFunc(m.present(rows), func(row int32) bool { return m.Ops[row] == record.Optional })
	l.Rows += int64(len(rows))
	for _, row := range rows {
		l.Rejected += int64(m.Rejected[row])
	}
	return rows
}

func (l *Load) blocks(m *merge, rows []int32) ([]newPiece, error) {
	return m.bases(l.schema, rows, l.store.options.BlockRows, l.last)
}

// runFor returns the run that sorted rows go into. After a crash it may have
// rows whose packages are still in the spill, and those then come a second time.
func (l *Load) runFor(m *merge, rows []int32) (run, error) {
	if err := l.openScratch(); err != nil {
		return run{}, err
	}
	if l.continuesRun(m, rows) {
		return run{l.scratch, l.Runs[len(l.Runs)-1]}, nil
	}
	r, err := newRun(l.scratch)
	l.Runs = append(l.Runs, r.id)
	return r, err
}

func (s *Store) scratchPath() string { return s.file.path + ".scratch" }

func (l *Load) openScratch() error {
	if l.scratch != nil {
		return nil
	}
	if _, err := os.Stat(l.store.scratchPath()); err != nil && len(l.Runs) > 0 {
		return fmt.Errorf("%w: %w", ErrLoadLost, err)
	}
	scratch, err := openFile(l.store.scratchPath(), bolt.Options{})
	if err != nil {
		return err
	}
	l.scratch = scratch
	return errors.Join(l.recall(), disk.SyncFolder(filepath.Dir(scratch.path)))
}

// Abandon drops a staged full read of rows that are served, unless it has ended.
// It must not be taken up again once changes have overtaken it.
func (s *Store) Abandon() error {
	if state, err := s.State(); err != nil || !state.Loaded() || state.Load == nil || state.Load.Ended {
		return err
	}
	err := s.update(func(t *txn) error {
		t.state.Load = nil
		return nil
	})
	if err != nil {
		return err
	}
	return s.sweep()
}

// Close ends the use of l. What was flushed stays staged.
func (l *Load) Close() (err error) {
	l.writing.Finish(&err)
	if l.scratch != nil {
		err = errors.Join(err, l.scratch.db.Close())
	}
	l.scratch = nil
	return err
}

// sweep removes what belongs to neither the served rows nor the staged read.
func (s *Store) sweep() error {
	var state State
	var ids [][]byte
	err := s.view(func(t *txn) error {
		state, ids = t.state, keysOf(t.Bucket(rowsBucket))
		return nil
	})
	if err != nil {
		return err
	}
	if state.Load == nil {
		state.Load = &LoadState{}
	}
	for _, key := range ids {
		if id := binary.BigEndian.Uint64(key); id != state.Generation && id != state.Staged.Generation && id != state.Load.Generation {
			if err := dropGeneration(s.file, id); err != nil {
				return err
			}
		}
	}
	if len(state.Load.Runs) == 0 {
		if err := os.Remove(s.scratchPath()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
