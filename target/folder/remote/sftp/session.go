package sftp

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

const (
	// inFlight is how many packets of 32 KiB may await their answers.
	inFlight = 64
	// abandoned is how long after its last write a temporary file is taken for that of a writer that was killed.
	abandoned = time.Hour
)

type session struct {
	remote.Place
	conn    *ssh.Client
	client  *sftp.Client
	root    string
	closed  chan struct{}
	closing sync.Once
	// swept has the subfolders that have been cleared of abandoned files.
	swept sync.Map
}

// on runs a call on a name's path, and lets the server's word that it is missing or taken through.
func (s *session) on(ctx context.Context, name string, call func(at string) error) error {
	if _, err := s.Within(name); err != nil {
		return err
	}
	defer s.watch(ctx)()
	err := ctx.Err()
	if err == nil {
		err = call(path.Join(s.root, name))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return s.Report(name, err)
	}
	return s.Fail(ctx, name, err)
}

func (s *session) has(extension string) bool {
	_, has := s.client.HasExtension(extension + "@openssh.com")
	return has
}

func (s *session) exists(at string) bool {
	_, err := s.client.Lstat(at)
	return err == nil
}

func (s *session) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return s.put(ctx, name, write, s.replace)
}

func (s *session) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	return s.put(ctx, name, write, s.placeNew)
}

func (s *session) put(ctx context.Context, name string, write func(io.Writer) error, place func(temp, at string) error) error {
	return remote.Pipe(write, func(body io.Reader) error {
		return s.on(ctx, name, func(at string) error {
			temp := path.Join(path.Dir(at), filepath.ToSlash(disk.TempName(path.Base(at))))
			err := s.upload(temp, body)
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				err = place(temp, at)
			}
			if err != nil {
				_ = s.client.Remove(temp) // one that stays is swept later
			}
			return err
		})
	})
}

func (s *session) upload(at string, body io.Reader) error {
	if err := s.client.MkdirAll(path.Dir(at)); err != nil {
		return err
	}
	f, err := s.client.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	s.sweep(at)
	if _, err = f.ReadFromWithConcurrency(body, inFlight); err == nil && s.has("fsync") {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// sweep removes the abandoned files beside a new one, which tells the server's time.
func (s *session) sweep(fresh string) {
	if _, again := s.swept.LoadOrStore(path.Dir(fresh), true); again {
		return
	}
	now, err := s.client.Lstat(fresh)
	if err != nil {
		return
	}
	entries, _ := s.client.ReadDir(path.Dir(fresh))
	for _, e := range entries {
		if disk.IsTemp(e.Name()) && now.ModTime().Sub(e.ModTime()) > abandoned {
			_ = s.client.Remove(path.Join(path.Dir(fresh), e.Name()))
		}
	}
}

// replace renames over another file. The protocol's own rename refuses that, so on a
// server that has no other, the old file steps aside and the name is empty for a moment.
func (s *session) replace(from, to string) error {
	if s.has("posix-rename") {
		return s.client.PosixRename(from, to)
	}
	err := s.client.Rename(from, to)
	if info, statErr := s.client.Lstat(to); err == nil || statErr != nil || info.IsDir() {
		return err
	}
	aside := path.Join(path.Dir(to), remote.ProbeName())
	if err := s.client.Rename(to, aside); err != nil {
		return err
	}
	if err := s.client.Rename(from, to); err != nil {
		return errors.Join(err, s.client.Rename(aside, to))
	}
	return s.client.Remove(aside)
}

// placeNew prefers a link, since some servers' rename overwrites against the protocol.
// Not every file system has links.
func (s *session) placeNew(from, to string) error {
	if s.has("hardlink") && s.client.Link(from, to) == nil {
		_ = s.client.Remove(from)
		return nil
	} else if s.exists(to) {
		return fs.ErrExist
	}
	err := s.client.Rename(from, to)
	if err != nil && s.exists(to) {
		return fs.ErrExist
	}
	return err
}

type file struct {
	*sftp.File
	size int64
	// unwatch is called by Close.
	unwatch func()
}

func (f file) Size() int64 { return f.size }

func (f file) Close() error {
	defer f.unwatch()
	return f.File.Close()
}

func (s *session) Get(ctx context.Context, name string) (opened folder.File, err error) {
	err = s.on(ctx, name, func(at string) error {
		info, err := s.client.Stat(at)
		if err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return errors.New("it is in the way, and is not a file")
		}
		f, err := s.client.Open(at)
		if err == nil {
			opened = file{f, info.Size(), sync.OnceFunc(s.watch(ctx))}
		}
		return err
	})
	return opened, err
}

func (s *session) List(ctx context.Context, below string, do func(folder.Entry) error) error {
	if below = path.Clean(below); below != "." {
		if _, err := s.Within(below); err != nil {
			return err
		}
	}
	entries, err := s.client.ReadDirContext(ctx, path.Join(s.root, below))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err = s.Fail(ctx, below, err)
	for i := 0; err == nil && i < len(entries); i++ {
		switch e, name := entries[i], path.Join(below, entries[i].Name()); {
		case disk.IsTemp(name):
		case e.IsDir():
			err = s.List(ctx, name, do)
		default:
			err = do(folder.Entry{Name: name, Size: e.Size(), Modified: e.ModTime()})
		}
	}
	return err
}

func (s *session) Move(ctx context.Context, from, to string) error {
	if _, err := s.Within(to); err != nil {
		return err
	}
	return s.on(ctx, from, func(old string) error {
		at := path.Join(s.root, to)
		if _, err := s.client.Lstat(old); err != nil || old == at {
			return err
		}
		if err := s.client.MkdirAll(path.Dir(at)); err != nil {
			return err
		}
		defer s.prune(from)
		return s.replace(old, at)
	})
}

func (s *session) Remove(ctx context.Context, name string) error {
	return s.on(ctx, name, func(at string) error {
		if err := s.client.Remove(at); !errors.Is(err, fs.ErrNotExist) {
			s.prune(name)
			return err
		}
		return nil
	})
}

// prune removes the empty subfolders above a name, but no link to one.
func (s *session) prune(name string) {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		at := path.Join(s.root, name)
		if info, err := s.client.Lstat(at); err != nil || !info.IsDir() || s.client.RemoveDirectory(at) != nil {
			return
		}
	}
}

// Check writes in the folder, or in the nearest one above it that is there.
func (s *session) Check(ctx context.Context) error {
	defer s.watch(ctx)()
	at := s.root
	for at != path.Dir(at) && !s.exists(at) {
		at = path.Dir(at)
	}
	at = path.Join(at, remote.ProbeName())
	f, err := s.client.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		err = errors.Join(f.Close(), s.client.Remove(at))
	}
	return s.Fail(ctx, "", err)
}
