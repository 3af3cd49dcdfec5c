package table

import (
	"cmp"
	"slices"
	"time"
)

// mostGaps bounds a position. Beyond it gaps are joined, and the entries between them are read again.
const mostGaps = 1000

// logPosition says which entries of a change log have been taken: all up to High, but for the gaps.
type logPosition struct {
	// High is the newest entry, and Oldest the first that the log had in the last round.
	High   mark  `json:"high"`
	Oldest mark  `json:"oldest"`
	Gaps   []gap `json:"gaps,omitempty"`
}

// mark names an entry. Its digest is empty where the log did not have it.
type mark struct {
	Sequence int64  `json:"seq"`
	Digest   string `json:"digest,omitempty"`
}

// gap is numbers that were drawn by transactions that have not committed, and may never.
type gap struct {
	From int64     `json:"from"`
	To   int64     `json:"to"`
	Seen time.Time `json:"seen"`
	// Writers, once known, are the transactions that may still fill it.
	Writers []string `json:"writers,omitempty"`
}

func (p *logPosition) inGap(sequence int64) bool {
	return slices.ContainsFunc(p.Gaps, func(g gap) bool { return g.From <= sequence && sequence <= g.To })
}

// advance takes the next entry after High.
func (p *logPosition) advance(to mark, now time.Time) {
	if to.Sequence > p.High.Sequence+1 {
		p.Gaps = append(p.Gaps, gap{From: p.High.Sequence + 1, To: to.Sequence - 1, Seen: now})
	}
	if p.High = to; len(p.Gaps) >= 2*mostGaps {
		p.bound()
	}
}

// bound joins the gaps that have the fewest entries between them.
func (p *logPosition) bound() {
	if len(p.Gaps) <= mostGaps {
		return
	}
	starts := make([]int, len(p.Gaps)-1)
	for i := range starts {
		starts[i] = i + 1
	}
	between := func(i int) int64 { return p.Gaps[i].From - p.Gaps[i-1].To }
	slices.SortStableFunc(starts, func(a, b int) int { return cmp.Compare(between(b), between(a)) })
	starts = append(starts[:mostGaps-1], 0, len(p.Gaps))
	slices.Sort(starts)
	joined := make([]gap, mostGaps)
	for i := range joined {
		first, last := p.Gaps[starts[i]], p.Gaps[starts[i+1]-1]
		if joined[i] = first; last.From != first.From {
			joined[i] = gap{From: first.From, To: last.To, Seen: last.Seen}
		}
	}
	p.Gaps = joined
}

// watch keeps those of its writers that are open, and tells whether any is. Whoever
// drew a number of the gap did so before it was seen, and so is among them or has ended.
func (g *gap) watch(open []string) bool {
	if g.Writers == nil {
		g.Writers = open
	}
	g.Writers = slices.DeleteFunc(slices.Clone(g.Writers), func(name string) bool { return !slices.Contains(open, name) })
	return len(g.Writers) > 0
}

// without returns what is left of the gap beside some numbers, which are in order.
func (g gap) without(found []int64) (rest []gap) {
	first, _ := slices.BinarySearch(found, g.From)
	for _, n := range found[first:] {
		if n > g.To {
			break
		}
		if n > g.From {
			rest = append(rest, gap{g.From, n - 1, g.Seen, g.Writers})
		}
		g.From = n + 1
	}
	if g.From <= g.To {
		rest = append(rest, g)
	}
	return rest
}
