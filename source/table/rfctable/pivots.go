package rfctable

import "strconv"

// pivot is a place to end a key range. The zero value leaves it open.
type pivot struct {
	bound bound
	// isKey is set unless it is only the start of one.
	isKey bool
}

func (p pivot) id() string { return strconv.Itoa(len(p.bound)) + ":" + identity(p.bound) }

// pivots chooses key ranges that are likely to fill most of a page.
//
// A full reply is a sample of its range: the lowest keys, or keys from all over.
// Each sample is a level, and learns how many rows lie between two of its pivots.
// A discarded reply has at most a page of rows and opens a range of more than
// that, so discarded rows grow as the table does.
type pivots struct {
	pageRows int
	// levels has the sample of the narrowest range last.
	levels []level
	// stride is how many pivots the last range spanned.
	stride int
	// density is that of the level that was last used up, and a guess for the next.
	density float64
}

type level struct {
	pivots []pivot
	// density is the rows for each pivot, or 0 while that is unknown.
	density float64
	// spanned counts the pivots that density rests on.
	spanned int
}

func (p *pivots) next() pivot {
	if len(p.levels) == 0 {
		return pivot{}
	}
	l, page := &p.levels[len(p.levels)-1], float64(p.pageRows)
	switch {
	case l.density == 0:
		p.stride = 1
	case l.density*float64(len(l.pivots)) <= page:
		p.stride = len(l.pivots)
	default:
		// Some room is left for chance, and one sparse stretch is not trusted far.
		p.stride = max(min(int(0.7*page/l.density), 8*l.spanned), 1)
	}
	p.stride = min(p.stride, len(l.pivots))
	return l.pivots[p.stride-1]
}

// passed notes that the last range had so many rows, and no more.
func (p *pivots) passed(rows int) {
	l := &p.levels[len(p.levels)-1]
	l.observe(rows, p.stride)
	if l.pivots = l.pivots[p.stride:]; len(l.pivots) == 0 {
		p.density, p.levels = l.density, p.levels[:len(p.levels)-1]
	}
}

// observe weighs a range against a few before it.
func (l *level) observe(rows, stride int) {
	before := min(l.spanned, 4*stride)
	l.density = max((l.density*float64(before)+float64(rows))/float64(before+stride), 1)
	l.spanned += stride
}

// split takes the sample of a range that was too large, and fails if it offers nothing.
func (p *pivots) split(sample []pivot) bool {
	if len(sample) == 0 {
		return false
	}
	if len(p.levels) > 0 {
		l := &p.levels[len(p.levels)-1]
		l.observe(2*p.pageRows, p.stride)
	}
	// If these are the lowest keys, a page ends at the last but one.
	sample = sample[:min(len(sample), p.pageRows)]
	next := level{pivots: sample}
	if p.density > 0 {
		next.density, next.spanned = p.density, 1
	}
	p.levels = append(p.levels, next)

	// A database that gives its highest keys first makes a level for each page.
	const wholeLevels = 8
	if old := len(p.levels) - 1 - wholeLevels; old >= 0 && len(p.levels[old].pivots) > 2 {
		kept := p.levels[old].pivots
		p.levels[old] = level{pivots: []pivot{kept[0], kept[len(kept)-1]}}
	}
	return true
}
