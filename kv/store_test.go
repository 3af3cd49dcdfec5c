package kv_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

func row(op record.Op, key int, text string) fixture.Row {
	return fixture.Row{Op: op, Cells: []string{fmt.Sprintf("%06d", key), text, "1.5", "20260314"}}
}

func rows(op record.Op, from, to int) (out []fixture.Row) {
	for key := from; key < to; key++ {
		out = append(out, row(op, key, fmt.Sprint("text ", key)))
	}
	return out
}

func stored() parquetw.Layout { return parquetw.Layout{Codec: parquetw.Zstd} }

func (r *rig) blockSizes(t *testing.T) (sizes []int64) {
	for _, g := range r.read(t, stored()).File.RowGroups() {
		sizes = append(sizes, g.NumRows())
	}
	return sizes
}

func TestBlocksSplitAsTheyGrowAndMergeAsTheyEmpty(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{BlockRows: 100})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 100)))
	r.apply(t, rows(record.Update, 100, 400)...)
	if got := r.blockSizes(t); !slices.Equal(got, []int64{100, 100, 100, 100}) {
		t.Errorf("after growing, the blocks have %v rows", got)
	}
	r.apply(t, rows(record.Delete, 5, 295)...)
	if got := r.blockSizes(t); !slices.Equal(got, []int64{110}) {
		t.Errorf("after emptying, the blocks have %v rows", got)
	}
}

func TestTwoDifferentRowsWithOneKeyFailAFullRead(t *testing.T) {
	twin := []fixture.Row{row(record.Load, 7, "other")}
	for name, packages := range map[string][][]fixture.Row{
		"in one package": {append(rows(record.Load, 0, 20), twin...)},
		"in two runs":    {rows(record.Load, 0, 20), rows(record.Load, 30, 40), twin},
	} {
		r := newRig(t, t.TempDir(), kv.Options{RunBytes: 1, BlockRows: 4})
		var duplicate *kv.DuplicateKeyError
		if err := r.fullRead(t, packages...); !errors.As(err, &duplicate) || duplicate.Values[0] != "000007" {
			t.Errorf("%s: error = %v", name, err)
		}
		if err := r.store.View(func(*kv.View) error { return nil }); !errors.Is(err, kv.ErrNotLoaded) {
			t.Errorf("%s: a view gives %v", name, err)
		}
	}
}

func TestDeletedValuesAreInNoPage(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	var all []fixture.Row
	for key := range 200 {
		all = append(all, row(record.Load, key, "common"))
	}
	all[7].Cells[1] = "a secret"
	fixture.Check(t, r.fullRead(t, all))
	plain := parquetw.Layout{Codec: parquetw.None}
	if !bytes.Contains(r.file(t, plain), []byte("a secret")) {
		t.Fatal("the value cannot be seen even while its row is there")
	}
	r.apply(t, row(record.Delete, 7, ""))
	if bytes.Contains(r.file(t, plain), []byte("a secret")) {
		t.Error("the deleted value is still in the file")
	}
}

func TestRemovingWhatIsNotThereIsNoChange(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 3)))
	before, _ := r.store.State()
	counts := r.apply(t, row(record.Delete, 9, ""), row(record.Update, 8, ""), row(record.Delete, 8, ""))
	if after, _ := r.store.State(); counts != (kv.Counts{}) || after.Sequence != before.Sequence {
		t.Errorf("counts = %+v, and the sequence went from %v to %v", counts, before.Sequence, after.Sequence)
	}
}

func TestColumnsKeepTheirValuesThroughSchemaChanges(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 20)))
	c, text := r.schema.Columns, record.Type{Kind: record.Text}
	r.schema = &record.Schema{Key: []int{0}, Columns: c[:1]}
	r.apply(t, fixture.Row{Op: record.Delete, Cells: []string{"000003"}})
	if state, _ := r.store.State(); state.Owed != "" {
		t.Errorf("a delete that has only its key owes a full read: %s", state.Owed)
	}
	r.schema = &record.Schema{Key: []int{1}, Columns: []record.Column{c[3], c[0], {Name: "New", Type: text}, {Name: "flags", Type: text, Hidden: true}, c[2], c[1]}}
	r.apply(t, fixture.Row{Op: record.Update, Cells: []string{"20270101", "000001", "new", "staged", "2", "moved"}})
	r.schema = &record.Schema{Key: []int{0}, Columns: c[:2]}
	r.apply(t, fixture.Row{Op: record.Update, Cells: []string{"000002", "fewer"}})
	fixture.Check(t, r.store.Fold())

	got := r.read(t, stored())
	want := [][]string{
		{"Date", "Key", "New", "Amount", "Text"},
		{"2026-03-14", "000000", sapsim.Null, "1.5", "text 0"},
		{"2027-01-01", "000001", "new", "2", "moved"},
		{sapsim.Null, "000002", sapsim.Null, sapsim.Null, "fewer"},
	}
	if diff := cmp.Diff(want, append([][]string{got.Columns}, got.Rows[:3]...)); diff != "" {
		t.Error(diff)
	}
	fixture.Check(t, r.store.View(func(v *kv.View) error {
		b, err := v.Get([]byte("000001"))
		if flags, _ := b.Vectors[3].Format(0, text); flags != "staged" {
			t.Errorf("the hidden column holds %q", flags)
		}
		return err
	}))
	if state, _ := r.store.State(); state.Owed == "" {
		t.Error("no full read is owed for the new columns")
	}

	r.schema = &record.Schema{Key: []int{0}, Columns: []record.Column{c[0], {Name: "Date", Type: text}}}
	_, err := r.store.Apply(r.spill(t), r.batch(t, fixture.Row{Op: record.Update, Cells: []string{"1", "soon"}}))
	if !errors.Is(err, record.ErrIncompatible) || len(r.spilled(t)) != 1 {
		t.Errorf("another type gives %v, with %d packages spilled", err, len(r.spilled(t)))
	}
}

func TestSpillKeepsPackagesAsReceived(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	// Zeros, noise and digits are each stored in their own way.
	data := make([]byte, 3<<20+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[1<<19:])
	for i := 2 << 20; i < len(data); i++ {
		data[i] = '0' + data[i]%10
	}
	_, err := r.store.Spill([]byte("header"), data)
	fixture.Check(t, err)
	for _, aside := range []bool{false, true} {
		r.reopen(t)
		list := r.spilled(t)
		got, err := r.store.Package(list[0])
		if err != nil || len(list) != 1 || list[0].Aside != aside || string(list[0].Header) != "header" || !bytes.Equal(got, data) {
			t.Fatalf("spill = %+v with %d bytes, %v", list, len(got), err)
		}
		fixture.Check(t, r.store.Restart("test"))
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	fixture.Check(t, r.store.Close())
	db, err := bolt.Open(r.path, 0o600, nil)
	fixture.Check(t, err)
	fixture.Check(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("2")) }))
	fixture.Check(t, db.Close())
	before, _ := os.ReadFile(r.path)
	_, err = kv.Open(r.path, kv.Options{})
	if after, _ := os.ReadFile(r.path); err == nil || !strings.Contains(err.Error(), "upgrade spile") || !bytes.Equal(before, after) {
		t.Errorf("error = %v, and the file is unchanged = %v", err, bytes.Equal(before, after))
	}
}

func TestAZeroedPageIsNeverExported(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{BlockRows: 2000})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 6000)))
	r.apply(t, row(record.Update, 5, "changed"), row(record.Delete, 4000, ""))
	// bbolt falls back to the commit before when the newest meta page is lost.
	fixture.Check(t, r.store.Control(func(c *kv.Control) { c.Position = "later" }))
	want := r.file(t, stored())
	good, err := os.ReadFile(r.path)
	fixture.Check(t, err)

	refused := 0
	for page := 0; page < len(bytes.TrimRight(good, "\x00")); page += os.Getpagesize() {
		path, bad := fmt.Sprint(r.path, page), bytes.Clone(good)
		clear(bad[page:][:os.Getpagesize()])
		fixture.Check(t, os.WriteFile(path, bad, 0o600))
		store, err := kv.Open(path, kv.Options{ReadOnly: true})
		if err == nil {
			err = store.View(func(v *kv.View) (err error) {
				layout := parquetw.Layout{Columns: v.Schema().Columns, Codec: parquetw.Zstd}
				got := write(t, layout, func(emit func(*parquetw.RowGroup) error) error { err = v.EachGroup(layout, emit); return nil })
				if err == nil && !bytes.Equal(got, want) {
					t.Errorf("with the page at %d zeroed, the export is wrong", page)
				}
				return err
			})
			fixture.Check(t, store.Close())
		}
		if err != nil {
			if refused++; !errors.Is(err, kv.ErrDamaged) || !strings.Contains(err.Error(), path) {
				t.Errorf("with the page at %d zeroed: %v", page, err)
			}
		}
	}
	if refused < 10 {
		t.Errorf("only %d zeroed pages were noticed", refused)
	}
}

func TestAFileThatWasCutShortIsRefused(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 20_000)))
	fixture.Check(t, r.store.Close())
	fixture.Check(t, os.Truncate(r.path, 64<<10))
	for _, readOnly := range []bool{true, false} {
		if _, err := kv.Open(r.path, kv.Options{ReadOnly: readOnly}); !errors.Is(err, kv.ErrDamaged) {
			t.Errorf("error = %v", err)
		}
	}
}

func TestALoadThatLostItsScratchFileNeverEnds(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{RunBytes: 1})
	add := func(from int) error {
		l, err := r.store.Load("read")
		fixture.Check(t, err)
		defer l.Close()
		return l.Add(r.spill(t), r.batch(t, rows(record.Load, from, from+2)...), false)
	}
	fixture.Check(t, errors.Join(add(20), add(10), os.Remove(r.path+".scratch")))
	if err := add(0); !errors.Is(err, kv.ErrLoadLost) {
		t.Errorf("error = %v", err)
	}
}

func TestBlocksAreJoinedWhereTheFooterWouldBeTooLarge(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{BlockRows: 2})
	r.schema.Columns[1].Name = strings.Repeat("x", 1<<20)
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 100)))
	if got := r.blockSizes(t); len(got) != 15 || got[0] != 7 {
		t.Errorf("the row groups have %v rows", got)
	}
}

func TestAStateFileThatIsReplacedWhileItsLockIsAwaited(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 20_000)))
	waiter := make(chan error)
	go func() {
		store, err := kv.Open(r.path, kv.Options{})
		for errors.Is(err, kv.ErrLocked) {
			store, err = kv.Open(r.path, kv.Options{})
		}
		if err == nil {
			err = errors.Join(store.SaveNotes([]byte("later")), store.Close())
		}
		waiter <- err
	}()
	fixture.Check(t, errors.Join(r.store.Compact(t.Context()), <-waiter))
	r.reopen(t)
	if notes, err := r.store.Notes(); string(notes) != "later" {
		t.Errorf("notes = %q, %v", notes, err)
	}
}

func TestAFileThatIsCutShortDuringAnExportIsDamaged(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut short")
	}
	r := newRig(t, t.TempDir(), kv.Options{})
	var rows []fixture.Row
	for i := range 4000 {
		rows = append(rows, fixture.Row{Op: record.Load, Cells: []string{fmt.Sprint(i), fmt.Sprint(i * 7919), "1", ""}})
	}
	fixture.Check(t, r.fullRead(t, rows))
	err := r.store.View(func(v *kv.View) error {
		return v.EachGroup(parquetw.Layout{Codec: parquetw.Zstd, Columns: v.Schema().Visible()}, func(g *parquetw.RowGroup) error {
			err := os.Truncate(r.path, 8192)
			g.AppendTo(nil)
			return err
		})
	})
	if !errors.Is(err, kv.ErrDamaged) {
		t.Errorf("got %v, want damage", err)
	}
}
