package kv_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// With 32 rows the last block fills a run, and none are left for the next.
func TestPartitionsOfAnyNumberOfRows(t *testing.T) {
	for _, n := range []int{0, 1, 32, 33} {
		for _, layout := range []parquetw.Layout{{Codec: parquetw.Gzip}, {Codec: parquetw.Zstd}, {Codec: parquetw.Zstd, GroupRows: 3}} {
			r, got := newRig(t, t.TempDir(), kv.Options{BlockRows: 4}), 0
			fixture.Check(t, r.fullRead(t, rows(record.Load, 0, n)))
			fixture.Check(t, r.store.View(func(v *kv.View) error {
				layout.Columns = v.Schema().Visible()
				name := func(_ record.Column, value string, _ bool) string { return value }
				return v.EachPartition(layout, layout.Columns[3:], r.path+".parts", name, func(_ string, g *parquetw.RowGroup) error {
					got += g.Rows
					return nil
				})
			}))
			if got != n {
				t.Errorf("%+v has %d of %d rows", layout, got, n)
			}
		}
	}
}

func TestRunsThatAllStartAtOneKeyAreJoined(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{RunBytes: 1, BlockRows: 1, FanIn: 12})
	fixture.Check(t, r.fullRead(t, slices.Repeat([][]fixture.Row{rows(record.Load, 0, 1)}, 30)...))
	if got := r.blockSizes(t); !slices.Equal(got, []int64{1}) {
		t.Errorf("the blocks have %v rows", got)
	}
}

func TestALongRowReservesNoMemoryForTheShortOnesAfterIt(t *testing.T) {
	r := newRig(t, t.TempDir(), kv.Options{RunBytes: 1})
	fixture.Check(t, r.fullRead(t, rows(record.Load, 0, 1)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fixture.Check(t, r.fullRead(t, []fixture.Row{row(record.Load, 0, strings.Repeat("x", 1<<20))}, rows(record.Load, 1, 1000)))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 200<<20 {
		t.Errorf("a read of 1 MiB took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestBlocksStaySmallWhereManyRowsShareALongValue(t *testing.T) {
	r, long := newRig(t, t.TempDir(), kv.Options{RunBytes: 256 << 10}), strings.Repeat("y", 4<<10)
	var all []fixture.Row
	for i, key := range rand.New(rand.NewPCG(1, 2)).Perm(20_000) {
		all = append(all, row(record.Load, key, []string{long, fmt.Sprint(key)}[min(i%3, 1)]))
	}
	fixture.Check(t, r.fullRead(t, slices.Collect(slices.Chunk(all, 2000))...))
	for i, g := range r.read(t, stored()).File.Metadata().RowGroups {
		if g.TotalByteSize > 12<<20 {
			t.Errorf("block %d has %d MiB", i, g.TotalByteSize>>20)
		}
	}
}
