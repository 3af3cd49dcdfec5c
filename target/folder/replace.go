package folder

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spile-agent/spile/internal/disk"
)

// Putter is what [Uploads] need of a [Folder].
type Putter interface {
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Staging takes the files of a subfolder that is being replaced, under the names that they are to have.
type Staging interface {
	Putter
	// Keep lets a file that is in the folder stay under a name, or returns false where it must be put.
	Keep(old, name string) bool
	// Scratch returns a path on this host for a file that is removed again.
	Scratch() string
}

const scratchName = ".scratch"

// Replace gives a subfolder the files that fill stages. On this host they appear
// all at once, and of the earlier files those are removed whose base names are
// ours. Elsewhere they appear one by one, and the earlier ones stay.
func Replace(f Folder, sub string, ours func(name string) bool, fill func(Staging) error) error {
	local, isLocal := f.(Local)
	if !isLocal {
		scratch, err := os.MkdirTemp("", "spile-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		return fill(inPlace{f, scratch})
	}
	at, err := local.path(sub)
	if err != nil {
		return err
	}
	removable := func(name string) bool { return name == scratchName || ours(name) }
	return disk.WriteFolder(at, 0o777, removable, func(temp string) error {
		s := &beside{of: local, temp: Local(temp), sub: sub + "/", made: map[string]bool{".": true}}
		err := fill(s)
		for name := range s.made {
			if err == nil {
				err = disk.SyncFolder(s.temp.Locate(name))
			}
		}
		return err
	})
}

// Abandon removes what a process that was killed has staged for a file or subfolder.
func Abandon(f Folder, name string, ours func(name string) bool) {
	if local, is := f.(Local); is {
		disk.RemoveLeftovers(local.Locate(name), ours)
	}
}

type inPlace struct {
	Putter
	scratch string
}

func (inPlace) Keep(old, name string) bool { return old == name }
func (s inPlace) Scratch() string          { return filepath.Join(s.scratch, scratchName) }

// beside is a folder that no reader sees yet.
type beside struct {
	of, temp Local
	sub      string

	mu   sync.Mutex
	made map[string]bool
}

func (s *beside) Scratch() string { return s.temp.Locate(scratchName) }

func (s *beside) prepare(name string) (string, error) {
	name = strings.TrimPrefix(name, s.sub)
	at, err := s.temp.path(name)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return at, s.makeFolder(path.Dir(name))
}

// makeFolder fails where the file system takes two partitions for one, as by case.
func (s *beside) makeFolder(name string) error {
	if s.made[name] {
		return nil
	}
	s.made[name] = true
	return errors.Join(s.makeFolder(path.Dir(name)), os.Mkdir(s.temp.Locate(name), 0o777))
}

func (s *beside) Put(_ context.Context, name string, write func(io.Writer) error) error {
	at, err := s.prepare(name)
	if err != nil {
		return err
	}
	f, err := disk.Create(at, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}

func (s *beside) Keep(old, name string) bool {
	at, err := s.prepare(name)
	return err == nil && os.Link(s.of.Locate(old), at) == nil
}
