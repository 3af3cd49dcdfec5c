package kv_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// model is a store beside a plain map that is fed the same changes.
type model struct {
	*rig
	keys int
	rows map[string][]string
	// follower is a target that reads the journal.
	follower map[string][]string
	cursor   record.Sequence
	reads    int
}

const badDate = "2026-02-31"

func (m *model) drawRow(t *rapid.T, op record.Op) fixture.Row {
	return fixture.Row{Op: op, Cells: []string{
		fmt.Sprint(rapid.IntRange(0, m.keys).Draw(t, "key")),
		rapid.SampledFrom([]string{"", "a", "b/c", strings.Repeat("long ", 30)}).Draw(t, "text"),
		// The rare ones widen the column, past what an integer holds too.
		rapid.OneOf(rapid.StringMatching(`-?[1-9]\.[1-9]`), rapid.Just(""), rapid.StringMatching(`-?[1-9]{1,21}\.[1-9]{1,5}`)).Draw(t, "amount"),
		rapid.SampledFrom([]string{"", "1969-12-31", "2026-03-14", badDate}).Draw(t, "date"),
	}}
}

func (m *model) drawChanges(t *rapid.T) (rows []fixture.Row) {
	ops := rapid.SampledFrom([][]record.Op{{record.Update}, {record.Delete}, {record.Update, record.Delete, record.Archive}}).Draw(t, "ops")
	for range rapid.SampledFrom([]int{1, 2, 5, 40}).Draw(t, "changes") {
		rows = append(rows, m.drawRow(t, rapid.SampledFrom(ops).Draw(t, "op")))
	}
	return rows
}

func feed(table map[string][]string, rows []fixture.Row) {
	for _, row := range rows {
		if table[row.Cells[0]] = row.Cells; row.Op.Removes() {
			delete(table, row.Cells[0])
		}
	}
}

// want returns a table as a file must hold it.
func want(table map[string][]string) (rows [][]string) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		row := slices.Clone(table[key])
		for i := 2; i < len(row); i++ {
			if row[i] == "" || row[i] == badDate {
				row[i] = sapsim.Null
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// load makes a full read: sorted or not, with packages twice, changes among
// them, and restarts at which the spill is taken up again.
func (m *model) load(t *rapid.T) {
	table := m.drawSource(t)
	var rows []fixture.Row
	for _, key := range slices.Sorted(maps.Keys(table)) {
		rows = append(rows, fixture.Row{Op: record.Load, Cells: table[key]})
	}
	sorted := rapid.IntRange(0, len(rows)).Draw(t, "sorted")
	rows = append(rows[:sorted], rapid.Permutation(rows[sorted:]).Draw(t, "order")...)
	packages := slices.Collect(slices.Chunk(rows, rapid.IntRange(1, 30).Draw(t, "package rows")))
	if len(packages) > 0 && rapid.Bool().Draw(t, "twice") {
		packages = append(packages, packages[0])
	}
	if rapid.Bool().Draw(t, "changes") {
		packages = append(packages, m.drawChanges(t))
		feed(table, packages[len(packages)-1])
	}
	packages = append(packages, nil)

	m.reads++
	read, spilled := fmt.Sprint("read ", m.reads), map[uint64][]fixture.Row{}
	l, err := m.store.Load(read)
	fixture.Check(t, err)
	for i, p := range packages {
		receipt := m.spill(t)
		spilled[receipt.ID] = p
		fixture.Check(t, l.Add(receipt, m.batch(t, p...), i == len(packages)-1))
		if rapid.IntRange(0, 7).Draw(t, "restart") == 7 {
			fixture.Check(t, l.Close())
			m.reopen(t)
			m.export(t)
			l, err = m.store.Load(read)
			fixture.Check(t, err)
			for _, s := range m.spilled(t) {
				fixture.Check(t, l.Add(kv.Receipt{ID: s.ID}, m.batch(t, spilled[s.ID]...), false))
			}
		}
	}
	before, _ := m.store.State()
	tally := m.tally(table, nil)
	counts, err := l.Finish(kv.Rules{Allow: func(got kv.Replacement) error {
		if expected := (kv.Replacement{Before: int64(len(m.rows)), Read: int64(len(table)), Removed: tally.Extra}); m.rows != nil && got != expected {
			t.Fatalf("replacement = %+v, want %+v", got, expected)
		}
		return nil
	}})
	fixture.Check(t, err)
	after, _ := m.store.State()
	if expected := (kv.Counts{Inserted: tally.Missing, Updated: tally.Different, Deleted: tally.Extra}); m.rows != nil &&
		(counts != expected || after.Generation != before.Generation || after.Schema == before.Schema && after.Sequence.Counter-before.Sequence.Counter != uint64(tally.Differences())) {
		t.Fatalf("a reconcile made %+v, want %+v; the state went from %+v to %+v", counts, expected, before, after)
	}
	m.rows = table
}

// tally compares a table with the rows, but for some keys.
func (m *model) tally(table map[string][]string, skipped map[string]bool) (tally kv.Tally) {
	both := maps.Clone(table)
	maps.Copy(both, m.rows)
	tally.Skipped = int64(len(skipped))
	for key := range both {
		switch source, stored := table[key], m.rows[key]; {
		case skipped[key]:
		case stored == nil:
			tally.Missing++
		case source == nil:
			tally.Extra++
		case !slices.Equal(source, stored):
			tally.Different++
			fallthrough
		default:
			tally.Compared++
		}
	}
	return tally
}

// drawSource returns a table that is new, or is the rows with a few changes.
func (m *model) drawSource(t *rapid.T) map[string][]string {
	table := map[string][]string{}
	if m.rows != nil && rapid.Bool().Draw(t, "alike") {
		maps.Copy(table, m.rows)
		feed(table, m.drawChanges(t))
		return table
	}
	for range rapid.IntRange(0, m.keys).Draw(t, "rows") {
		feed(table, []fixture.Row{m.drawRow(t, record.Load)})
	}
	return table
}

// verify compares with a source while changes go on, and may repair.
func (m *model) verify(t *rapid.T) {
	table, skipped := m.drawSource(t), map[string]bool{}
	c, err := m.store.Compare()
	fixture.Check(t, err)
	defer c.Close()
	for keys := range slices.Chunk(rapid.Permutation(slices.Sorted(maps.Keys(table))).Draw(t, "order"), 9) {
		var rows []fixture.Row
		for _, key := range keys {
			rows = append(rows, fixture.Row{Op: record.Load, Cells: table[key]})
		}
		fixture.Check(t, c.Add(m.batch(t, rows...)))
	}
	if rapid.Bool().Draw(t, "changes") {
		changes := m.drawChanges(t)
		fixture.Check(t, c.Skip(m.batch(t, changes...)))
		m.apply(t, changes...)
		feed(m.rows, changes)
		feed(table, changes)
		for _, row := range changes {
			skipped[row.Cells[0]] = true
		}
	}
	expected, shown := m.tally(table, skipped), int64(0)
	in := kv.Inspection{Shown: 5, Show: func(b *record.Batch, source, stored int) {
		shown++
		for row, side := range map[int]map[string][]string{source: table, stored: m.rows} {
			var got []string
			if row >= 0 {
				got = cells(b, row)
			}
			same(t, "a difference", [][]string{side[b.KeyCells(max(source, stored))[0]]}, [][]string{got})
		}
	}}
	if rapid.Bool().Draw(t, "repair") {
		in.Repair = func(kv.Replacement) error { return nil }
	}
	tally, _, err := c.Run(in)
	if err != nil || tally != expected || shown != min(expected.Differences(), 5) {
		t.Fatalf("tally = %+v with %d shown, %v; want %+v", tally, shown, err, expected)
	}
	if in.Repair != nil {
		m.rows = table
	}
}

func (m *model) compact(t *rapid.T) {
	fixture.Check(t, m.store.Compact(context.Background()))
	m.reopen(t)
}

func (m *model) change(t *rapid.T) {
	rows := m.drawChanges(t)
	m.apply(t, rows...)
	feed(m.rows, rows)
}

func same(t *rapid.T, what string, want, got [][]string) {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (m *model) export(t *rapid.T) {
	if m.rows == nil {
		return
	}
	layout := parquetw.Layout{
		Codec:     rapid.SampledFrom([]parquetw.Codec{parquetw.Zstd, parquetw.Zstd, parquetw.Snappy, parquetw.Gzip, parquetw.None}).Draw(t, "codec"),
		GroupRows: rapid.SampledFrom([]int{0, 0, 0, 1, 7, 50}).Draw(t, "group rows"),
	}
	table := m.read(t, layout)
	same(t, "export", want(m.rows), table.Rows)
	if n := layout.GroupRows; n > 0 && len(table.File.RowGroups()) != (len(m.rows)+n-1)/n {
		t.Fatalf("%d rows are in %d row groups of %d", len(m.rows), len(table.File.RowGroups()), n)
	}
}

func (m *model) partition(t *rapid.T) {
	got, order := map[string][][]string{}, []string{}
	fixture.Check(t, m.store.View(func(v *kv.View) error {
		layout := parquetw.Layout{Columns: v.Schema().Columns, Codec: parquetw.Zstd}
		name := func(_ record.Column, value string, _ bool) string { return value + "/" }
		return v.EachPartition(layout, layout.Columns[1:2], m.path+".partition", name, func(partition string, g *parquetw.RowGroup) error {
			table, err := readback.Parse(write(t, layout, func(emit func(*parquetw.RowGroup) error) error { return emit(g) }))
			got[partition], order = append(got[partition], table.Rows...), append(order, partition)
			return err
		})
	}))
	expected := map[string][][]string{}
	for _, row := range want(m.rows) {
		expected[row[1]+"/"] = append(expected[row[1]+"/"], row)
	}
	if diff := cmp.Diff(expected, got); diff != "" || len(slices.Compact(order)) != len(expected) {
		t.Fatalf("partitions came as %q (-want +got):\n%s", order, diff)
	}
}

// cells spells a row as drawRow does.
func cells(b *record.Batch, row int) (out []string) {
	for i, c := range b.Schema.Columns {
		text, _ := b.Vectors[i].Format(row, c.Type)
		if c.Type.Kind == record.Decimal {
			text = strings.TrimRight(text, "0")
		}
		out = append(out, text)
	}
	for _, r := range b.Rejects(row) {
		out[b.Schema.Find(r.Column)] = r.Raw
	}
	return out
}

func (m *model) get(t *rapid.T) {
	key := fmt.Sprint(rapid.IntRange(0, m.keys).Draw(t, "key"))
	fixture.Check(t, m.store.View(func(v *kv.View) error {
		var got []string
		b, err := v.Get([]byte(key))
		if b != nil {
			got = cells(b, 0)
		}
		same(t, "get "+key, [][]string{m.rows[key]}, [][]string{got})
		return err
	}))
}

func (m *model) follow(t *rapid.T) {
	var o *kv.View
	fixture.Check(t, m.store.View(func(v *kv.View) error { o = v.Detached(); return nil }))
	reaches, exactly := o.Journalled(m.cursor)
	if !reaches {
		m.follower, m.cursor = maps.Clone(m.rows), o.Sequence()
	}
	fixture.Check(t, o.EachChange(m.cursor, o.Sequence().Counter, func(b *record.Batch) error {
		for row, op := range b.Ops {
			exists := m.follower[string(b.Keys.At(row))] != nil
			if b.Counters[row] < m.cursor.Counter || exactly && (b.Counters[row] == m.cursor.Counter || exists == (op == record.Insert)) {
				t.Fatalf("key %s has operation %c at %d, after %v, and exists = %v", b.Keys.At(row), op, b.Counters[row], m.cursor, exists)
			}
			feed(m.follower, []fixture.Row{{Op: op, Cells: cells(b, row)}})
			m.cursor.Counter = b.Counters[row]
		}
		return nil
	}))
	m.cursor = o.Sequence()
	same(t, "follower", want(m.rows), want(m.follower))
	m.trim(t)
}

func (m *model) trim(t *rapid.T) {
	limit := rapid.SampledFrom([]int64{0, 1 << 10, 4 << 10, 1 << 30}).Draw(t, "limit")
	fixture.Check(t, m.store.Trim(m.cursor.Counter, 0, limit))
	state, err := m.store.State()
	if fixture.Check(t, err); state.Journal.Bytes > limit || state.Journal.Bytes < 0 || m.cursor == state.Sequence && state.Journal.Bytes > 0 {
		t.Fatalf("the journal is %+v, with a limit of %d and a cursor at %v", state.Journal, limit, m.cursor)
	}
}

func (m *model) checkCounts(t *rapid.T) {
	var expected, got []string
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		if m.rows[key][3] == badDate {
			expected = append(expected, key)
		}
	}
	fixture.Check(t, m.store.View(func(v *kv.View) error {
		return v.EachRejected(func(b *record.Batch) error {
			for row := range b.Len() {
				got = append(got, b.KeyCells(row)...)
			}
			return nil
		})
	}))
	state, err := m.store.State()
	fixture.Check(t, err)
	if state.Rows != int64(len(m.rows)) || state.Rejected != int64(len(expected)) || !slices.Equal(got, expected) || len(m.spilled(t)) > 0 {
		t.Fatalf("%d rows, %d rejects %v, %d spilled; want %d rows and rejects %v", state.Rows, state.Rejected, got, len(m.spilled(t)), len(m.rows), expected)
	}
}

func TestStoreEqualsAPlainMap(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{keys: rapid.SampledFrom([]int{8, 60, 200}).Draw(t, "keys"), rig: newRig(t, folder, kv.Options{
			Journal:   rapid.Bool().Draw(t, "journal"),
			BlockRows: rapid.SampledFrom([]int{1, 2, 4, 16, 0}).Draw(t, "block rows"),
			RunBytes:  rapid.SampledFrom([]int{1, 2000, 0}).Draw(t, "run bytes"),
			FanIn:     rapid.SampledFrom([]int{2, 3, 0}).Draw(t, "fan-in"),
		})}
		m.load(t)
		t.Repeat(map[string]func(*rapid.T){
			"":          m.checkCounts,
			"change":    m.change,
			"change 2":  m.change,
			"change 3":  m.change,
			"load":      m.load,
			"verify":    m.verify,
			"compact":   m.compact,
			"fold":      func(t *rapid.T) { fixture.Check(t, m.store.Fold()) },
			"restart":   func(t *rapid.T) { m.reopen(t) },
			"export":    m.export,
			"partition": m.partition,
			"get":       m.get,
			"follow":    m.follow,
			"trim":      m.trim,
		})
		m.export(t)
	})
}
