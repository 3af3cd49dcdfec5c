// Package disk makes files and folders appear whole and stay after a power cut.
package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and NTFS journals names itself
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeFolder makes a folder and its parents durably, unless it is there.
func MakeFolder(path string, perm fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if parent := filepath.Dir(path); parent != path {
		if err := MakeFolder(parent, perm); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, perm); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// MakePrivateFolder is [MakeFolder] for its owner alone. A folder that is there
// and in use keeps its mode, since it may be shared on purpose.
func MakePrivateFolder(path string) error {
	const private = 0o700
	if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
		_ = os.Chmod(path, private) // only its owner may, and the files are private anyway
	}
	return MakeFolder(path, private)
}

// tempMark ends up in the name of all that is being written. The name starts
// with a dot and has no known extension, so that no engine reads it.
const tempMark = ".spile-tmp-"

// TempName returns a new name beside path, for what will become path.
func TempName(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+tempMark+rand.Text()[:10])
}

// IsTemp tells whether a path has a [TempName] in it.
func IsTemp(path string) bool { return strings.Contains(path, tempMark) }

// Leftovers returns the remains of writers that were killed: what has a [TempName]
// of path, and any file beside it with such a name that has long been untouched.
func Leftovers(path string) (paths []string) {
	const abandoned = 24 * time.Hour
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !IsTemp(name) }) {
		at := filepath.Join(folder.Name(), name)
		info, err := os.Lstat(at)
		if strings.HasPrefix(name, "."+filepath.Base(path)+tempMark) || err == nil && !info.IsDir() && time.Since(info.ModTime()) > abandoned {
			paths = append(paths, at)
		}
	}
	return paths
}

// File is a new file that goes to disk while it is being written, which leaves
// Close little to wait for.
type File struct {
	f        *os.File
	unsynced int
	syncing  errgroup.Group
}

// Create makes a file that must not be there yet.
func Create(path string, perm fs.FileMode) (*File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	file := &File{f: f}
	file.syncing.SetLimit(1)
	return file, nil
}

func (f *File) Write(data []byte) (int, error) {
	n, err := f.f.Write(data)
	if f.unsynced += n; f.unsynced >= 4<<20 && f.syncing.TryGo(f.f.Sync) {
		f.unsynced = 0
	}
	return n, err
}

// Close makes the content durable.
func (f *File) Close() error { return errors.Join(f.f.Sync(), f.syncing.Wait(), f.f.Close()) }

// WriteFile puts what write writes at path, whole or not at all.
func WriteFile(path string, perm fs.FileMode, write func(io.Writer) error) error {
	removeLeftovers(path)
	return writeFile(path, perm, write, os.Rename)
}

// WriteNewFile is WriteFile, but fails with [fs.ErrExist] where path is taken.
func WriteNewFile(path string, perm fs.FileMode, write func(io.Writer) error) error {
	return writeFile(path, perm, write, func(temp, path string) error {
		err := os.Link(temp, path)
		if err == nil {
			removeLeftovers(path) // not before, since a rival's file looks the same
		} else if _, statErr := os.Lstat(path); statErr == nil {
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
		return err
	})
}

func removeLeftovers(path string) {
	for _, old := range Leftovers(path) {
		_ = os.Remove(old) // one that stays only takes room
	}
}

func writeFile(path string, perm fs.FileMode, write func(io.Writer) error, place func(temp, path string) error) error {
	temp := TempName(path)
	f, err := Create(temp, perm)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := write(f); err != nil {
		return errors.Join(err, f.f.Close())
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := place(temp, path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Rename moves a file or folder to path, durably.
func Rename(from, path string) error {
	if err := os.Rename(from, path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Swap gives two folders each other's names. Where the file system cannot do
// that in one step, nothing is at b for a moment.
func Swap(a, b string) error {
	if exchange(a, b) != nil {
		aside := TempName(b)
		if err := os.Rename(b, aside); err != nil {
			return err
		}
		if err := os.Rename(a, b); err != nil {
			return errors.Join(err, os.Rename(aside, b))
		}
		if err := os.Rename(aside, a); err != nil {
			return err
		}
	}
	return SyncFolder(filepath.Dir(b))
}

// Writable fails unless a file can be made in a folder, or in the nearest one
// above it that is there, and returns the free bytes. It leaves nothing behind.
func Writable(folder string) (free int64, err error) {
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folder = filepath.Dir(folder)
	}
	probe, err := os.CreateTemp(folder, tempMark)
	if err != nil {
		return 0, fmt.Errorf("%s cannot be written: %w", folder, errors.Unwrap(err))
	}
	free, err = Free(folder)
	return free, errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}
