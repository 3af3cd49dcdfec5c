package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

// The file must never be made again. It holds a load of 21 rows, three changes in an
// overlay and in the journal of a target that was down, and two more in the spill.
func TestAStateFileOfFormat1OpensWhole(t *testing.T) {
	folder := t.TempDir()
	path, config := filepath.Join(folder, "orders.db"), filepath.Join(folder, "spile.yaml")
	data, err := os.ReadFile("../../testdata/format1.db")
	fixture.Check(t, err)
	fixture.Check(t, os.WriteFile(path, data, 0o600))
	fixture.Check(t, os.WriteFile(config, []byte(`state: .
connections: {recorded: {kind: replay, path: packages}}
entities: {orders: {connection: recorded, object: I_Orders}}`), 0o600))

	store, err := kv.Open(path, kv.Options{ReadOnly: true})
	fixture.Check(t, err)
	var journal []string
	fixture.Check(t, store.View(func(v *kv.View) error {
		return v.EachChange(record.Sequence{Epoch: v.Sequence().Epoch, Counter: 1}, v.Sequence().Counter, func(b *record.Batch) error {
			for row, op := range b.Ops {
				note, _ := b.Spelt(row, 1)
				journal = append(journal, fmt.Sprintf("%d %c %s %s", b.Counters[row], op, b.KeyCells(row), note))
			}
			return nil
		})
	}))
	fixture.Check(t, store.Close())
	if diff := cmp.Diff([]string{"2 U [02] Größe", "3 D [03] ", "4 I [22] new"}, journal); diff != "" {
		t.Errorf("the journal (-want +got):\n%s", diff)
	}

	spile := func(args ...string) string {
		var out strings.Builder
		p := newProgram()
		p.stdout = &out
		if code := p.execute(t.Context(), append([]string{"spile", "-c", config}, args...)); code != 0 {
			t.Fatalf("%s ended with %d", args, code)
		}
		return out.String()
	}
	spile("recover")
	want := `Id,Note,Amount,Wide,Day,Time,Count
01,loaded,1.50,-123456789012345678901.01,2026-03-01,08:15:00,-1
02,Größe,2.00,,2026-04-02,24:00:00,2
04,spilled,4.00,4.00,2026-04-04,,4
`
	for i := 5; i <= 20; i++ {
		want += fmt.Sprintf("%02[1]d,loaded,%[1]d.50,-123456789012345678901.%02[1]d,2026-03-%02[1]d,08:15:00,-%[1]d\n", i)
	}
	got := spile("export", "orders", "-o", "-", "--format", "csv", "--columns", "Id,Note,Amount,Wide,Day,Time,Count")
	if diff := cmp.Diff(want+"21,bad date,,,,,\n", got); diff != "" {
		t.Errorf("the rows (-want +got):\n%s", diff)
	}
	for want, got := range map[string]string{
		"0A14": spile("get", "orders", "20"), `Day was "2026-02-31"`: spile("rejects", "orders"), "read in full": spile("history", "orders"),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}
