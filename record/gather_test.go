package record_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/spile-agent/spile/record"
)

// The sizes pass the points at which a dictionary gives up.
func TestGatherKeepsEachRowAndNoUnusedValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var g record.Gatherer
	for _, different := range []int{1, 7, 900, 3000, 1 << 30} {
		for _, c := range []struct {
			of    record.Type
			spell string
		}{{kind(record.Int64), "%d"}, {kind(record.Text), "%d"}, {kind(record.Text), "%012d"}, {kind(record.Text), "%040d"}, {decimal(30, 0), "%d"}} {
			cells := make([]string, 12_000)
			for i := range cells {
				if random.IntN(60) > 0 {
					cells[i] = fmt.Sprintf(c.spell, random.IntN(different))
				}
			}
			src := convert(t, c.of, cells...)
			rows, stretch := make([]int32, random.IntN(9000)), 1+50*random.IntN(2)
			for i := range rows {
				if rows[i] = random.Int32N(int32(len(cells))); i > 0 && random.IntN(stretch) > 0 {
					rows[i] = (rows[i-1] + 1) % int32(len(cells))
				}
			}
			var dst record.Vector
			g.Unshared = random.IntN(3) == 0
			nulls := g.Gather(&dst, &src.Vectors[0], record.PicksOf(rows))

			used, texts, present := map[int32]bool{}, map[string]bool{}, 0
			for i, row := range rows {
				got, ok := dst.Format(i, c.of)
				if got != cells[row] {
					t.Fatalf("%v of %d values: row %d = %q, want %q", c.of, different, i, got, cells[row])
				}
				if ok {
					used[dst.Index[i]], texts[got], present = true, true, present+1
				}
			}
			if nulls != (present < len(rows)) || len(used) != dst.Values() || dst.Values() <= present/2 && len(texts) != dst.Values() {
				t.Errorf("%v of %d values: %d values are held, %d used, %d different", c.of, different, dst.Values(), len(used), len(texts))
			}
		}
	}
}
