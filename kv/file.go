package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockWait is how long to wait for another process to let go of a file.
const lockWait = 2 * time.Second

var (
	// ErrLocked means that another process holds the state file.
	ErrLocked = errors.New("is locked by another spile process")
	// ErrDamaged means that stored bytes are not the ones that were written.
	ErrDamaged = errors.New("is damaged")

	errChecksum = fmt.Errorf("%w (a checksum does not match)", ErrDamaged)
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// file is a bbolt file whose damage comes back as an error that names it.
type file struct {
	db   *bolt.DB
	path string
}

func openFile(path string, options bolt.Options) (*file, error) {
	f := &file{path: path}
	options.Timeout, options.FreelistType = lockWait, bolt.FreelistMapType
	err := f.guard(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, &options)
		var system *fs.PathError
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("%s %w; try again when that has ended", path, ErrLocked)
		case err != nil && !errors.As(err, &system):
			return fmt.Errorf("%w (%w)", ErrDamaged, err)
		}
		return err
	})
	return f, err
}

// guard runs do. bbolt meets a bad page with a panic or a memory fault.
func (f *file) guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", ErrDamaged, cause)
		}
		var named *damageError
		if errors.Is(err, ErrDamaged) && !errors.As(err, &named) {
			err = &damageError{f.path, err}
		}
	}()
	return do()
}

type damageError struct {
	path  string
	cause error
}

func (e *damageError) Unwrap() error { return e.cause }
func (e *damageError) Error() string {
	return fmt.Sprintf("%s %v; move the entity's state files away, and `spile sync` loads it afresh", e.path, e.cause)
}

func (f *file) view(do func(*bolt.Tx) error) error   { return f.transact(f.db.View, do) }
func (f *file) update(do func(*bolt.Tx) error) error { return f.transact(f.db.Update, do) }

func (f *file) transact(in func(func(*bolt.Tx) error) error, do func(*bolt.Tx) error) error {
	return f.guard(func() error {
		return in(func(tx *bolt.Tx) error {
			defer releasePages(tx)
			return do(tx)
		})
	})
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func seal(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(data)), crc32.Checksum(data, castagnoli)), data...)
}

func unseal(sealed []byte) ([]byte, error) {
	if len(sealed) < 4 || binary.LittleEndian.Uint32(sealed) != crc32.Checksum(sealed[4:], castagnoli) {
		return nil, errChecksum
	}
	return sealed[4:], nil
}

// putAlone stores a large value in a bucket of its own.
func putAlone(parent *bolt.Bucket, key, value []byte) error {
	b, err := parent.CreateBucket(key)
	if err != nil {
		return err
	}
	return b.Put([]byte{0}, value)
}

func getAlone(parent *bolt.Bucket, key []byte) []byte { return parent.Bucket(key).Get([]byte{0}) }
