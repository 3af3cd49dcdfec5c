package record

// Gatherer picks rows out of vectors. It keeps its memory between calls and
// serves one goroutine.
type Gatherer struct {
	dict dictionary
	// moved holds, for a value of the source, its index in the result + 1. It
	// is all zero between calls.
	moved   []int32
	touched []int32
}

// Gather sets dst to the given rows of src. dst holds no value that its rows do
// not use. Where dst has at most half as many values as non-null rows, they are
// all different.
func (g *Gatherer) Gather(dst, src *Vector, rows []int32) {
	dst.Reset()
	if n := src.Values(); len(g.moved) < n {
		g.moved = make([]int32, n+n/4)
	}
	d, moved, from := &g.dict, g.moved, src.Index
	d.reset(min(len(rows)/2, src.Values()) + 1)
	ints := len(src.Ints) > 0
	out := dst.Grow(len(rows))
	for i, row := range rows {
		x := from[row]
		if x == Null {
			out[i] = Null
			continue
		}
		if !d.off && moved[x] != 0 {
			out[i] = moved[x] - 1
			continue
		}
		if ints {
			out[i] = d.addInt(dst, src.Ints[x], i)
		} else {
			out[i] = d.addBlob(dst, src.Blobs.At(int(x)), i)
		}
		if !d.off {
			moved[x] = out[i] + 1
			g.touched = append(g.touched, x)
		}
	}
	for _, x := range g.touched {
		moved[x] = 0
	}
	g.touched = g.touched[:0]
}
