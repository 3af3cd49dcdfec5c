package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/spile-agent/spile/internal/disk"
)

// Local is a folder on this host. It is its own [Address].
type Local string

// Locate implements [Address].
func (l Local) Locate(name string) string { return filepath.Join(string(l), filepath.FromSlash(name)) }

// Open implements [Address].
func (l Local) Open(context.Context) (Folder, error) { return l, nil }

func (l Local) path(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", fmt.Errorf("%q is no name within %s", name, string(l))
	}
	return l.Locate(name), nil
}

// prepare makes the folder of a file.
func (l Local) prepare(name string) (string, error) {
	at, err := l.path(name)
	if err != nil {
		return "", err
	}
	return disk.Prepare(at)
}

// Put implements [Folder].
func (l Local) Put(_ context.Context, name string, write func(io.Writer) error) error {
	at, err := l.prepare(name)
	if err != nil {
		return err
	}
	return disk.WriteFile(at, 0o666, write)
}

// Create implements [Folder].
func (l Local) Create(_ context.Context, name string, write func(io.Writer) error) error {
	at, err := l.prepare(name)
	if err != nil {
		return err
	}
	return disk.WriteNewFile(at, 0o666, write)
}

type localFile struct {
	*os.File
	size int64
}

func (f localFile) Size() int64 { return f.size }

// Get implements [Folder].
func (l Local) Get(_ context.Context, name string) (File, error) {
	at, err := l.path(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(at)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is in the way, and is not a file", at)
	}
	f, err := os.Open(at)
	if err != nil {
		return nil, err
	}
	return localFile{f, info.Size()}, nil
}

// List implements [Folder].
func (l Local) List(_ context.Context, below string, do func(Entry) error) error {
	return fs.WalkDir(os.DirFS(string(l)), path.Clean(below), func(name string, e fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = e.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("list %s: %w", string(l), err)
		case e.IsDir() || disk.IsTemp(name):
			return nil
		}
		return do(Entry{name, info.Size(), info.ModTime()})
	})
}

// Move implements [Folder].
func (l Local) Move(_ context.Context, from, to string) error {
	old, oldErr := l.path(from)
	at, err := l.prepare(to)
	if err := errors.Join(oldErr, err); err != nil {
		return err
	}
	if err := disk.Rename(old, at); err != nil {
		return err
	}
	return l.prune(from)
}

// Remove implements [Folder].
func (l Local) Remove(_ context.Context, name string) error {
	at, err := l.path(name)
	if err == nil {
		err = os.Remove(at)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return l.prune(name)
}

// prune removes the empty subfolders above a file that has gone, durably.
func (l Local) prune(name string) error {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if info, err := os.Lstat(l.Locate(name)); err != nil || !info.IsDir() || os.Remove(l.Locate(name)) != nil {
			break
		}
	}
	return disk.SyncFolder(l.Locate(name))
}

// Check implements [Folder].
func (l Local) Check(context.Context) error {
	_, err := disk.Writable(string(l))
	return err
}

// Close implements [Folder].
func (Local) Close() error { return nil }
