package kv

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/record"
)

// build makes a whole file beside path, and hands its name to place.
func build(path string, fill func(*file) error, place func(temp string) error) error {
	temp := disk.TempName(path)
	defer os.Remove(temp)
	f, err := openFile(temp, bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.db.Sync()
	}
	if err := errors.Join(err, f.db.Close()); err != nil {
		return err
	}
	if err := place(temp); err != nil {
		return err
	}
	return disk.SyncFolder(filepath.Dir(path))
}

// create makes a state file appear whole, unless there is one.
func create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return build(path, fresh(State{}, nil), func(temp string) error {
		// Unlike a rename, a link never replaces what another process has just made.
		err := os.Link(temp, path)
		if _, statErr := os.Lstat(path); statErr == nil {
			return nil
		}
		if err != nil {
			err = os.Rename(temp, path) // the file system has no links
		}
		return err
	})
}

// nextEpoch returns the start of an epoch after s's.
func nextEpoch(s record.Sequence) record.Sequence {
	return record.Sequence{Epoch: max(uint64(time.Now().UnixMilli()), s.Epoch+1)}
}

// fresh fills a file with a state that has no rows, in a new epoch.
func fresh(state State, notes []byte) func(*file) error {
	state.Sequence = nextEpoch(state.Sequence)
	return func(f *file) error {
		return f.update(func(tx *bolt.Tx) error {
			for _, name := range [][]byte{metaBucket, schemasBucket, spillBucket, asideBucket, rowsBucket, journalBucket} {
				if _, err := tx.CreateBucket(name); err != nil {
					return err
				}
			}
			data, err := json.Marshal(state)
			meta := tx.Bucket(metaBucket)
			return errors.Join(err, meta.Put(formatKey, []byte(strconv.Itoa(format1))), meta.Put(stateKey, seal(data)), meta.Put(notesKey, seal(notes)))
		})
	}
}

// replace puts a new file in the place of the store's, whole or not at all, and
// closes the store.
func (s *Store) replace(fill func(*file) error) error {
	err := build(s.file.path, fill, func(temp string) error {
		if runtime.GOOS == "windows" {
			_ = s.Close() // it renames nothing over an open file
		}
		return os.Rename(temp, s.file.path)
	})
	return errors.Join(err, s.Close())
}

// Purge removes all rows and packages, from the disk too, and closes the store.
// It keeps the notes, and whether the entity is dropped.
func (s *Store) Purge() error {
	state, stateErr := s.State()
	notes, err := s.Notes()
	if err := errors.Join(stateErr, err); err != nil {
		return err
	}
	if err := os.Remove(s.scratchPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.replace(fresh(State{Table: Table{Sequence: state.Sequence}, Control: Control{Origin: state.Origin, Shape: state.Shape, Dropped: state.Dropped, Deliveries: state.Deliveries}}, notes))
}
