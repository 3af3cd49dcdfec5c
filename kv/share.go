package kv

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/socket"
)

// Files are the state files that a process has open. While one is, it answers
// readers at a socket beside it, so that they need not wait for its writer. The
// zero value has none.
type Files struct {
	mu   sync.Mutex
	open map[string]*shared
	// readers counts the connections, and gone is closed when one ends.
	readers int
	gone    chan struct{}
}

// shared is a file that stays open until its last user has let go.
type shared struct {
	*file
	identity os.FileInfo
	listener *socket.Listener
	users    int
	written  bool
}

// SocketPath returns where the process that has a state file open answers for it.
func SocketPath(path string) string {
	name := sha256.Sum256([]byte(filepath.Base(path)))
	return filepath.Join(filepath.Dir(path), fmt.Sprintf("%x.sock", name[:8]))
}

// take returns a file for any number of readers and one writer, and what lets go of it.
func (f *Files) take(path string, writes bool) (*file, func() error, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	identity, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	s := f.open[path]
	if s != nil && !os.SameFile(s.identity, identity) {
		f.forget(s) // it has been replaced, and stays only for its readers
		s = nil
	}
	if s == nil {
		if s, err = f.start(path, identity); err != nil {
			return nil, nil, err
		}
	}
	if writes && s.written {
		return nil, nil, lockedError(path)
	}
	s.users, s.written = s.users+1, s.written || writes
	return s.file, sync.OnceValue(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if s.users, s.written = s.users-1, s.written && !writes; s.users > 0 {
			return nil
		}
		f.forget(s)
		return s.db.Close()
	}), nil
}

func (f *Files) start(path string, identity os.FileInfo) (s *shared, err error) {
	var options bolt.Options
	if runtime.GOOS != "windows" && strconv.IntSize == 64 {
		// bbolt cannot map more of a file while it is being read. Windows would grow the file to this size.
		options.InitialMmapSize = int(4*identity.Size() + 4<<30)
	}
	s = &shared{identity: identity}
	if s.file, err = openState(path, options); err != nil {
		return nil, err
	}
	if f.open == nil {
		f.open = map[string]*shared{}
	}
	f.open[path] = s
	// Where the file system has no sockets, readers find the file locked.
	s.listener, _ = socket.Listen(SocketPath(path), func(conn net.Conn) { go f.Serve(conn, path) })
	return s, nil
}

func (f *Files) forget(s *shared) {
	if f.open[s.path] != s {
		return
	}
	if delete(f.open, s.path); s.listener != nil {
		s.listener.Close()
	}
}

func (f *Files) writing(path string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open[path] != nil && f.open[path].written
}

func (f *Files) countReaders(change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers += change; f.gone != nil {
		close(f.gone)
		f.gone = nil
	}
}

// Wait returns once no other process reads, and calls waiting first if one does. A process that ended earlier would cut them off.
func (f *Files) Wait(ctx context.Context, waiting func()) {
	for ctx.Err() == nil {
		f.mu.Lock()
		if f.gone == nil {
			f.gone = make(chan struct{})
		}
		readers, gone := f.readers, f.gone
		if f.mu.Unlock(); readers == 0 {
			return
		}
		waiting()
		select {
		case <-gone:
		case <-ctx.Done():
		}
	}
}

// question asks for a bucket's listing, or for a value.
type question struct {
	List bool
	Path [][]byte
}

// answer is also the greeting.
type answer struct {
	Listing listing
	Value   []byte
	// Writing is set in a greeting while the file has a writer.
	Writing bool
	Error   string
	// Kind is the error's place among errorKinds, counted from 1.
	Kind int
}

func errorKinds() []error { return []error{fs.ErrNotExist, ErrLocked, ErrDamaged} }

func failure(err error) (a answer) {
	a.Error = err.Error()
	for i, kind := range errorKinds() {
		if errors.Is(err, kind) {
			a.Kind = i + 1
		}
	}
	return a
}

// Serve lets a connection read a state file as it is now, until that closes. It opens the file if need be.
func (f *Files) Serve(conn net.Conn, path string) {
	f.countReaders(1)
	defer f.countReaders(-1)
	defer conn.Close()
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	file, release, err := f.take(path, false)
	if err == nil {
		defer func() { _ = release() }() // a reader has written nothing
		before := f.writing(path)
		err = file.view(func(tx *bolt.Tx) (err error) {
			for n, a := 1, (answer{Writing: before || f.writing(path)}); err == nil; n++ {
				var q question
				if out.Encode(a) != nil || in.Decode(&q) != nil || !q.List && len(q.Path) == 0 {
					break
				}
				if n%16 == 0 {
					releasePages(tx)
				}
				a, err = q.answer(mapped{tx})
			}
			return err
		})
	}
	if err != nil {
		_ = out.Encode(failure(err)) // the reader may have gone
	}
}

func (q question) answer(t tree) (a answer, err error) {
	if q.List {
		a.Listing, err = t.list(q.Path...)
		return a, err
	}
	a.Value, err = t.value(q.Path...)
	// A bad page must fault here, and not in the middle of a message.
	willRead(a.Value)
	a.Value = bytes.Clone(a.Value)
	return a, err
}
