package table

import (
	"slices"
	"testing"
	"time"
)

func TestGapsStayBoundedAndLoseNoNumber(t *testing.T) {
	var p logPosition
	taken := map[int64]bool{}
	for n := int64(1); n < 20*mostGaps; n++ {
		if taken[n] = n%7 != 0 && n%11 > 1; taken[n] {
			p.advance(mark{Sequence: n}, time.Unix(n, 0))
		}
	}
	if p.bound(); len(p.Gaps) != mostGaps {
		t.Errorf("%d gaps", len(p.Gaps))
	}
	for n := int64(1); n < p.High.Sequence; n++ {
		at := slices.IndexFunc(p.Gaps, func(g gap) bool { return g.From <= n && n <= g.To })
		if !taken[n] && (at < 0 || p.Gaps[at].Seen.Unix() < n) {
			t.Fatalf("%d is forgotten, or would be given up early", n)
		}
	}
}

func TestAGapIsFilledInParts(t *testing.T) {
	var got [][2]int64
	for _, g := range (gap{From: 10, To: 20}).without([]int64{3, 10, 13, 14, 19, 25}) {
		got = append(got, [2]int64{g.From, g.To})
	}
	if want := [][2]int64{{11, 12}, {15, 18}, {20, 20}}; !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}
