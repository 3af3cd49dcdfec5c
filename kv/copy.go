package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// copyStep is how many bytes a copy writes in one transaction.
const copyStep = 8 << 20

// Usage returns the size of the state file, and how much of it holds anything.
// The store must not be read-only.
func (s *Store) Usage() (size, used int64, err error) {
	info, err := os.Stat(s.file.path)
	if err != nil {
		return 0, 0, err
	}
	err = s.file.db.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	})
	return info.Size(), used - int64(s.file.db.Stats().FreeAlloc), err
}

// Compact replaces the file with one that has no free pages, and closes the store.
func (s *Store) Compact(ctx context.Context) error {
	return s.replace(s.copy(ctx, func(*txn) error { return nil }))
}

// Backup writes the state as it is at one moment to a new file. Whoever opens
// that for writing finds a full read owed, unless [Restore] has put it there
// seamlessly.
func (s *Store) Backup(ctx context.Context, path string) error {
	fill := s.copy(ctx, func(t *txn) error {
		t.state.Copied, t.state.Home = true, homeOf(s.file.path)
		return nil
	})
	return build(path, fill, func(temp string) error { return os.Rename(temp, path) })
}

// Restore replaces the state at path with a backup, and tells whether that goes
// on seamlessly. It does if claim says so, which is asked once all is copied,
// unless the state that it replaces is in use or has moved on. A damaged state is kept beside it.
// open opens the state at path for writing.
func Restore(ctx context.Context, backup, path string, open func() (*Store, error), claim func() bool) (seamless bool, err error) {
	from, err := Open(backup, Options{ReadOnly: true})
	if err != nil {
		return false, err
	}
	defer from.Close()
	to, err := open()
	if errors.Is(err, ErrDamaged) {
		if err = os.Rename(path, path+".damaged"); err == nil {
			to, err = open()
		}
	}
	if err != nil {
		return false, err
	}
	// What cannot be read of the state that is replaced is not needed.
	replaced, _ := to.State()
	notes, _ := to.Notes()
	inUse := replaced.Origin != nil && !replaced.HandedOver
	err = to.replace(from.copy(ctx, func(t *txn) error {
		s := &t.state
		later := replaced.HandedOver && cmp.Or(cmp.Compare(replaced.Sequence.Epoch, s.Sequence.Epoch), cmp.Compare(replaced.Sequence.Counter, s.Sequence.Counter)) > 0
		if seamless = claim() && !inUse && !later; replaced.HandedOver {
			s.Home = Home{} // the subscription may be another host's by now
		}
		if s.Copied, s.HandedOver = !seamless, false; !seamless {
			s.Sequence.Epoch = max(s.Sequence.Epoch, replaced.Sequence.Epoch)
		}
		if !inUse || len(notes) == 0 || replaced.Origin["kind"] != s.Origin["kind"] {
			return nil
		}
		// The newer notes know what the source's system keeps now.
		s.Home = homeOf(path)
		return t.Bucket(metaBucket).Put(notesKey, seal(notes))
	}))
	if err != nil {
		return false, err
	}
	if err := os.Remove(to.scratchPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if to, err = open(); err != nil {
		return false, err
	}
	return seamless, to.Close()
}

// Home is where a state file lies.
type Home struct {
	Host string `json:"host"`
	Path string `json:"path"`
}

func homeOf(path string) (h Home) {
	// What cannot be found out is equal to no other.
	h.Host, _ = os.Hostname()
	h.Path, _ = filepath.Abs(path)
	return h
}

// succeeds tells whether a file takes the place of the one that lay at another home.
func (h Home) succeeds(other Home) bool {
	_, err := os.Stat(other.Path)
	return h.Host != "" && h.Host == other.Host && (h.Path == other.Path || errors.Is(err, fs.ErrNotExist))
}

// Detach makes a state that was handed over one of its own again.
func (s *Store) Detach() error {
	err := s.update(func(t *txn) error {
		t.state.Copied, t.state.HandedOver, t.state.Home = true, false, Home{}
		return nil
	})
	return cmp.Or(err, s.wake())
}

// wake makes a copy a state of its own: what has happened since it was made is
// not known, in the source or in any target. Unless it succeeds the original, that
// may still be reading, so it must not take the same subscription.
func (s *Store) wake() error {
	if state, err := s.State(); err != nil || !state.Copied {
		return err
	}
	here := homeOf(s.file.path)
	return s.update(func(t *txn) error {
		s := &t.state
		if !here.succeeds(s.Home) && s.Origin["system"] != "" {
			if err := t.Bucket(metaBucket).Delete(notesKey); err != nil {
				return err
			}
		}
		s.Sequence, s.Home = nextEpoch(s.Sequence), Home{}
		s.Staged.Sequence = s.Sequence
		s.Copied, s.Restored, s.Failures = false, true, Failures{}
		if err := errors.Join(t.clearJournal(&s.Table), t.clearJournal(&s.Staged)); err != nil {
			return err
		}
		return t.restart("the state was restored from a backup")
	})
}

// copy returns what fills a file with the state, checking every checksum on the way.
func (s *Store) copy(ctx context.Context, edit func(*txn) error) func(*file) error {
	return func(to *file) error {
		err := s.read(func(t tree) error {
			c := copier{ctx: ctx, from: t, to: to}
			if err := c.bucket(nil); err != nil {
				return err
			}
			return c.flush()
		})
		if err != nil {
			return err
		}
		return (&Store{file: to}).update(edit)
	}
}

// copied is a bucket's sequence, or one of its values.
type copied struct {
	path       [][]byte
	key, value []byte
	sequence   uint64
}

type copier struct {
	ctx     context.Context
	from    tree
	to      *file
	waiting []copied
	size    int
}

func (c *copier) bucket(path [][]byte) error {
	l, err := c.from.list(path...)
	if path != nil {
		c.waiting = append(c.waiting, copied{path: path, sequence: l.Sequence})
	}
	for i := 0; err == nil && i < len(l.Values); i++ {
		err = c.value(path, l.Values[i])
	}
	for i := 0; err == nil && i < len(l.Buckets); i++ {
		err = c.bucket(append(slices.Clip(path), l.Buckets[i]))
	}
	return err
}

func (c *copier) value(path [][]byte, key []byte) error {
	value, err := c.from.value(append(slices.Clip(path), key)...)
	if err != nil || path == nil {
		return cmp.Or(err, errChecksum)
	}
	if err := check(path[0], key, value); err != nil {
		return err
	}
	c.waiting = append(c.waiting, copied{path: path, key: key, value: value})
	if c.size += len(value); c.size < copyStep {
		return nil
	}
	return c.flush()
}

// check verifies a value below one of the file's top buckets.
func check(top, key, value []byte) error {
	willRead(value)
	switch {
	case bytes.Equal(top, rowsBucket), bytes.Equal(top, journalBucket), bytes.Equal(top, stagedJournalBucket):
		p, err := parsePiece(value)
		if err != nil {
			return err
		}
		return p.checkBody()
	case bytes.Equal(top, metaBucket) && bytes.Equal(key, formatKey):
		return nil
	}
	_, err := unseal(value)
	return err
}

func (c *copier) flush() error {
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	err := c.to.update(func(tx *bolt.Tx) error {
		for _, item := range c.waiting {
			b, err := tx.CreateBucketIfNotExists(item.path[0])
			for i := 1; err == nil && i < len(item.path); i++ {
				b, err = b.CreateBucketIfNotExists(item.path[i])
			}
			switch {
			case err != nil:
			case item.key == nil:
				err = b.SetSequence(item.sequence)
			default:
				err = b.Put(item.key, item.value)
			}
			if err != nil {
				return fmt.Errorf("write %s: %w", c.to.path, err)
			}
		}
		return nil
	})
	c.from.release()
	c.waiting, c.size = c.waiting[:0], 0
	return err
}
