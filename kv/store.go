package kv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/parquetw"
)

// format1 is the layout that doc.go draws.
const format1 = 1

// Options says how a store is opened. The sizes are for tests; 0 is the default.
type Options struct {
	// ReadOnly stores share their file with other readers. Where there is no
	// state yet, Open then fails with [io/fs.ErrNotExist].
	ReadOnly bool
	// Files, if set, shares the file with its readers while it is written.
	Files *Files
	// Journal keeps the changes for targets that need them.
	Journal bool
	// Deletes and Archived say what becomes of such rows.
	Deletes, Archived Treatment

	BlockRows int // rows in a block
	RunBytes  int // decoded rows that a full read holds before it writes them
	FanIn     int // runs that are merged at once
}

// Store is the state of one entity. One goroutine may spill while another
// changes the rows; the other methods are safe for concurrent use.
type Store struct {
	file *file
	// remote is set where another process has the file open.
	remote  *remote
	release func() error
	options Options
	encoder *parquetw.Encoder
	packer  packer
}

func newStore(f *file, release func() error, options Options) *Store {
	options.BlockRows = cmp.Or(options.BlockRows, 16<<10)
	options.RunBytes = cmp.Or(options.RunBytes, 12<<20)
	options.FanIn = cmp.Or(options.FanIn, 512)
	return &Store{file: f, release: release, options: options, encoder: parquetw.NewEncoder()}
}

func (o Options) open(path string) (f *file, release func() error, err error) {
	if !o.ReadOnly {
		if err := disk.MakePrivateFolder(filepath.Dir(path)); err != nil {
			return nil, nil, err
		}
		if err := create(path); err != nil {
			return nil, nil, err
		}
	}
	if o.Files != nil && !o.ReadOnly {
		return o.Files.take(path, true)
	}
	f, err = openState(path, bolt.Options{ReadOnly: o.ReadOnly})
	return f, func() error { return f.db.Close() }, err
}

// Open opens a state file, and makes it and its folder where need be. It fails at once with [ErrLocked].
func Open(path string, options Options) (*Store, error) {
	f, release, err := options.open(path)
	if err != nil {
		return nil, err
	}
	s := newStore(f, release, options)
	err = s.read(s.checkFormat)
	if err == nil && !options.ReadOnly {
		for _, old := range append(disk.Leftovers(path), s.comparisonPath()) {
			_ = os.Remove(old) // one that stays only takes room
		}
		err = cmp.Or(s.wake(), s.sweep())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close lets go of the file. It may be called twice.
func (s *Store) Close() error { return s.release() }

func (s *Store) checkFormat(t tree) error {
	meta, err := t.list(metaBucket)
	if err != nil || !meta.Found {
		return cmp.Or(err, fmt.Errorf("%s is not a spile state file", s.file.path))
	}
	text, err := t.value(metaBucket, formatKey)
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(string(text))
	switch {
	case err != nil:
		return fmt.Errorf("%w (it has no format version)", ErrDamaged)
	case version != format1:
		return fmt.Errorf("%s has state format %d, and this spile reads format %d; upgrade spile", s.file.path, version, format1)
	}
	return nil
}
