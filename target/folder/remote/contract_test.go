package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/teststore"
	"github.com/spile-agent/spile/target/folder"
)

// subject is a new folder, and a second opinion of what is in it.
type subject struct {
	*testing.T
	folder.Folder
	stored func() []string
}

func TestContract(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		contract(t, func(t *testing.T) subject {
			path := filepath.Join(t.TempDir(), "out")
			return subject{t, folder.Local(path), func() []string { return teststore.Files(path) }}
		})
	})
	teststore.Each(t, func(t *testing.T, server *teststore.Server) {
		contract(t, func(t *testing.T) subject {
			at := server.Folder(server.Address)
			return subject{t, mustOpen(t, at), func() []string { return server.Names(t, at.Path) }}
		})
		t.Run("refusals", func(t *testing.T) { refusals(t, server) })
		t.Run("environment", func(t *testing.T) {
			at := server.Folder(server.Address)
			for name, value := range at.Environment {
				t.Setenv(name, value)
			}
			works(t, teststore.Folder{URL: at.Bare("")})
		})
	})
}

func contract(t *testing.T, fresh func(*testing.T) subject) {
	for name, test := range map[string]func(subject){
		"empty": empty, "whole or nothing": wholeOrNothing, "create": create, "names": oddNames, "list": list, "large": large,
	} {
		t.Run(name, func(t *testing.T) { test(fresh(t)) })
	}
}

func (s subject) put(name, content string) {
	s.Helper()
	fixture.Check(s, s.Put(s.Context(), name, folder.Bytes([]byte(content))))
}

func (s subject) reads(name, want string) {
	s.Helper()
	if got, err := folder.ReadAll(s.Context(), s, name); err != nil || string(got) != want {
		s.Fatalf("%s has %d bytes, %.20q (%v), want %d, %.20q", name, len(got), got, err, len(want), want)
	}
}

func (s subject) same(what string, got []string, want ...string) {
	s.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		s.Fatalf("%s differs (-want +got):\n%s", what, diff)
	}
}

func (s subject) lists(below string, want ...string) {
	s.Helper()
	var got []string
	fixture.Check(s, s.List(s.Context(), below, func(e folder.Entry) error {
		got = append(got, e.Name)
		return nil
	}))
	s.same("the list", got, want...)
}

// holds checks that there is nothing else: no temporary file, and no empty subfolder.
func (s subject) holds(want ...string) {
	s.Helper()
	s.lists("", want...)
	s.same("what is stored", s.stored(), want...)
}

func (s subject) fails(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("the error is %v, want %v", err, want)
	}
}

// noise returns more than two parts of any store's upload.
func noise() []byte {
	data := make([]byte, 21<<20+7)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func empty(s subject) {
	_, err := s.Get(s.Context(), "a/b")
	s.fails(err, fs.ErrNotExist)
	fixture.Check(s, errors.Join(s.Remove(s.Context(), "a/b"), s.Check(s.Context())))
	s.lists("a")
	s.holds()
	s.fails(s.Move(s.Context(), "a/b", "c"), fs.ErrNotExist)
	for _, name := range []string{"../out", "/abs", "a//b", ""} {
		if s.Put(s.Context(), name, folder.Bytes(nil)) == nil || s.Remove(s.Context(), name) == nil {
			s.Errorf("%q is taken as a name", name)
		}
	}
	s.put("none", "")
	s.reads("none", "")
	s.holds("none")
}

func wholeOrNothing(s subject) {
	s.put("old", "old")
	for _, data := range [][]byte{nil, []byte("new"), noise()} {
		for _, name := range []string{"old", "new"} {
			// Some drivers take this error for the end of the file.
			s.fails(s.Put(s.Context(), name, func(w io.Writer) error {
				if _, err := w.Write(data); err != nil {
					return err
				}
				var seen []string
				err := s.List(s.Context(), "", func(e folder.Entry) error {
					seen = append(seen, e.Name)
					return nil
				})
				if !slices.Equal(seen, []string{"old"}) {
					s.Errorf("during a write the list is %q (%v)", seen, err)
				}
				return io.ErrUnexpectedEOF
			}), io.ErrUnexpectedEOF)
		}
	}
	if _, local := s.Folder.(folder.Local); !local {
		ctx, cancel := context.WithCancel(s.Context())
		s.fails(s.Put(ctx, "old", func(w io.Writer) error {
			defer cancel()
			return folder.Bytes([]byte("new"))(w)
		}), context.Canceled)
	}
	s.holds("old")
	s.reads("old", "old")
	s.put("old", "newer")
	s.reads("old", "newer")
}

func create(s subject) {
	const racers = 8
	var errs [racers]error
	var started, ended sync.WaitGroup
	started.Add(racers)
	for i := range racers {
		ended.Go(func() {
			errs[i] = s.Create(s.Context(), "log/0.json", func(w io.Writer) error {
				started.Done()
				started.Wait()
				return folder.Bytes([]byte{byte(i)})(w)
			})
		})
	}
	ended.Wait()
	winner := slices.Index(errs[:], nil)
	for i, err := range errs {
		if i != winner {
			s.fails(err, fs.ErrExist)
		}
	}
	s.fails(s.Create(s.Context(), "log/0.json", folder.Bytes(noise())), fs.ErrExist)
	s.reads("log/0.json", string([]byte{byte(winner)}))
	s.holds("log/0.json")
}

func oddNames(s subject) {
	names := []string{"Plant=A%2FB/p.parquet", "Plant=A/B/p.parquet", "a b+c/d e+f", "Köln/東京", "x=__0x41__/%25", "a&b;c/#'$,@", ".sap.rms.container"}
	var moved []string
	for _, name := range names {
		s.put(name, name)
		moved = append(moved, "to +%20/"+name)
	}
	s.holds(names...)
	s.lists("Plant=A%2FB", names[0])
	s.lists("a b+c", names[2])
	s.put(moved[0], "in the way")
	for i, name := range names {
		fixture.Check(s, s.Move(s.Context(), name, moved[i]))
		s.reads(moved[i], name)
	}
	s.holds(moved...)
	for _, name := range moved {
		fixture.Check(s, s.Remove(s.Context(), name))
	}
	s.holds()
}

func list(s subject) {
	for _, name := range []string{"a/1", "a/b/c/2", "ab/3", "a.txt"} {
		s.put(name, name)
	}
	s.lists("a", "a/1", "a/b/c/2")
	s.lists("a/b/", "a/b/c/2")
	calls := 0
	s.fails(s.List(s.Context(), "", func(e folder.Entry) error {
		if calls++; e.Size != int64(len(e.Name)) || time.Since(e.Modified).Abs() > time.Hour || calls > 1 {
			s.Errorf("entry %d is %+v", calls, e)
		}
		return io.ErrShortWrite
	}), io.ErrShortWrite)
}

func large(s subject) {
	data := noise()
	fixture.Check(s, s.Create(s.Context(), "large", folder.Bytes(data)))
	s.reads("large", string(data))
	f, err := s.Get(s.Context(), "large")
	fixture.Check(s, err)
	defer f.Close()
	for _, offset := range []int{0, 5<<20 - 50, len(data) - 100, len(data) - 30, len(data)} {
		got, want := make([]byte, 100), data[offset:min(len(data), offset+100)]
		n, err := f.ReadAt(got, int64(offset))
		if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (n < 100) || f.Size() != int64(len(data)) {
			s.Errorf("at %d of %d: %d bytes, %v", offset, f.Size(), n, err)
		}
	}
	s.put("large", "another file")
	got := make([]byte, 5)
	if _, err := f.ReadAt(got, 0); err == nil && !bytes.Equal(got, data[:5]) {
		s.Errorf("an open file gave %q, from the one that replaced it", got)
	}
}
