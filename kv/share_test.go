package kv_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/socket"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

func TestAReaderKeepsItsPointInTimeWhileTheFileGrowsAndIsReplaced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there a writer waits for readers before its file grows")
	}
	files, layout := &kv.Files{}, parquetw.Layout{Codec: parquetw.Zstd}
	r := newRig(t, filepath.Join(t.TempDir(), strings.Repeat("long", 40)), kv.Options{Files: files, BlockRows: 100})
	attach := func() *rig {
		conn, err := socket.Dial(kv.SocketPath(r.path))
		fixture.Check(t, err)
		store, err := kv.Attach(conn, r.path)
		fixture.Check(t, err)
		return &rig{store: store}
	}
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 500)))
	fixture.Check(t, r.store.Control(func(c *kv.Control) { c.ReadOpen = true }))
	before, reader := r.file(t, layout), attach()
	if info, err := os.Stat(kv.SocketPath(r.path)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	if state, err := reader.store.State(); err != nil || state.ReadOpen {
		t.Errorf("a read that is going on shows as a gap: %v", err)
	}
	if _, err := kv.Open(r.path, r.options); !errors.Is(err, kv.ErrLocked) {
		t.Errorf("a second writer gets %v", err)
	}

	r.apply(t, rows(record.Update, 0, 50_000)...)
	r.reopen(t)
	fixture.Check(t, r.store.Compact(t.Context()))
	r.reopen(t)
	r.apply(t, rows(record.Delete, 0, 10)...)
	backup, later := &rig{path: r.path + ".backup", options: kv.Options{ReadOnly: true}}, attach()
	fixture.Check(t, reader.store.Backup(t.Context(), backup.path))
	backup.reopen(t)
	if !bytes.Equal(reader.file(t, layout), before) || !bytes.Equal(backup.file(t, layout), before) || !bytes.Equal(later.file(t, layout), r.file(t, layout)) {
		t.Error("a reader has other rows than those of its moment")
	}

	fixture.Check(t, errors.Join(reader.store.Close(), later.store.Close(), backup.store.Close(), r.store.Close()))
	files.Wait(t.Context(), func() {})
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(r.path), "*.sock")); left != nil {
		t.Errorf("%q is left", left)
	}
}
