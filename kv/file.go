package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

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

func lockedError(path string) error {
	return fmt.Errorf("%s %w; try again when that has ended", path, ErrLocked)
}

// openState opens a state file that is there.
func openState(path string, options bolt.Options) (*file, error) {
	// bbolt would take an empty file for a new one.
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, &damageError{path, fmt.Errorf("%w (it is empty)", ErrDamaged)}
	}
	return openFile(path, options)
}

// openFile does not wait for a lock.
func openFile(path string, options bolt.Options) (*file, error) {
	f := &file{path: path}
	options.Timeout, options.FreelistType, options.InitialMmapSize = time.Nanosecond, bolt.FreelistMapType, max(options.InitialMmapSize, firstMap)
	err := f.guard(func() (err error) {
		f.db, err = openCurrent(path, options)
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			return lockedError(path)
		case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
			return fmt.Errorf("%w (%w)", ErrDamaged, err)
		case err != nil:
			return fmt.Errorf("open state %s: %w", path, err)
		}
		if err = f.db.View(checkSize); err != nil {
			return errors.Join(err, f.db.Close())
		}
		return nil
	})
	return f, err
}

// openCurrent opens the file that is at path once its lock is had. The process
// that held the lock may have put another in its place.
func openCurrent(path string, options bolt.Options) (db *bolt.DB, err error) {
	var opened *os.File
	defer func() {
		if db == nil && err == nil {
			abandon(opened) // bbolt has met a bad page, and is panicking
		}
	}()
	options.OpenFile = func(name string, flag int, perm os.FileMode) (_ *os.File, err error) {
		opened, err = os.OpenFile(name, flag, perm)
		return opened, err
	}
	for {
		db, err := bolt.Open(path, 0o600, &options)
		if err != nil {
			return nil, err
		}
		locked, lockedErr := opened.Stat()
		current, err := os.Stat(path)
		if err = errors.Join(lockedErr, err); err == nil && os.SameFile(locked, current) {
			return db, nil
		}
		if err = errors.Join(err, db.Close()); err != nil {
			return nil, err
		}
	}
}

// checkSize refuses a file that was cut short. What lies past its end is not
// mapped, and releasePages must never reach there.
func checkSize(tx *bolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err == nil && info.Size() < tx.Size() {
		return fmt.Errorf("%w (it has been cut short)", ErrDamaged)
	}
	return err
}

// panicIsBolts tells whether the panic in progress started in bbolt.
func panicIsBolts() bool {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return strings.HasPrefix(frame.Function, "go.etcd.io/bbolt")
		}
	}
}

// guard runs do. bbolt meets a bad page with a panic or a memory fault.
func (f *file) guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			if _, fault := cause.(interface{ Addr() uintptr }); !fault && !panicIsBolts() {
				panic(cause)
			}
			err = fmt.Errorf("%w (%v)", ErrDamaged, cause)
		}
		err = f.named(err)
	}()
	return do()
}

// named makes damage name the file and the way back.
func (f *file) named(err error) error {
	var named *damageError
	if errors.Is(err, ErrDamaged) && !errors.As(err, &named) && !errors.As(err, new(remoteError)) {
		return &damageError{f.path, err}
	}
	return err
}

type damageError struct {
	path  string
	cause error
}

func (e *damageError) Unwrap() error { return e.cause }
func (e *damageError) Error() string {
	return fmt.Sprintf("%s %v; `spile restore` brings a backup back; or move the file away, and `spile sync` loads the entity afresh", e.path, e.cause)
}

func (f *file) view(do func(*bolt.Tx) error) error   { return f.transact(f.db.View, do) }
func (f *file) update(do func(*bolt.Tx) error) error { return f.transact(f.db.Update, do) }

func (f *file) transact(in func(func(*bolt.Tx) error) error, do func(*bolt.Tx) error) error {
	return f.guard(func() error {
		return in(func(tx *bolt.Tx) error {
			defer releasePages(tx)
			if tx.Writable() {
				// The file grows by a share of its size, so that a small one is not mostly empty.
				f.db.AllocSize = int(min(max(tx.Size()/8, 64<<10), 16<<20))
			}
			return do(tx)
		})
	})
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func seal(data []byte) []byte { return appendSealed(nil, data) }

func appendSealed(dst, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(slices.Grow(dst, 4+len(data)), crc32.Checksum(data, castagnoli)), data...)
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
	return b.Put(aloneKey, value)
}

func getAlone(parent *bolt.Bucket, key []byte) []byte { return parent.Bucket(key).Get(aloneKey) }
