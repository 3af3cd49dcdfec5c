package record

import "slices"

// movedBias keeps every index, Null too, above zero.
const movedBias = 2

// Picks is a list of rows, ready to be gathered from many vectors.
type Picks struct {
	Rows []int32
	// ends holds where each stretch of consecutive rows ends, unless they are too short to copy whole.
	ends []int32
}

// PicksOf returns the given rows as picks.
func PicksOf(rows []int32) Picks {
	const worthwhile = 8
	p := Picks{Rows: rows}
	for i, row := range rows {
		if i+1 < len(rows) && rows[i+1] == row+1 {
			continue
		}
		if p.ends = append(p.ends, int32(i+1)); len(p.ends)*worthwhile > len(rows) {
			return Picks{Rows: rows}
		}
	}
	return p
}

// AreFirst tells whether the picks are the first n rows, in order, and not just a few.
func (p Picks) AreFirst(n int) bool { return len(p.Rows) == n && len(p.ends) == 1 && p.Rows[0] == 0 }

// look sets out to the picked rows' indices.
func (p Picks) look(out, index []int32) {
	if p.ends == nil {
		pick(out, index, p.Rows)
	}
	start := int32(0)
	for _, end := range p.ends {
		copy(out[start:end], index[p.Rows[start]:])
		start = end
	}
}

// pick sets out to some places of a list. Within its callers, such a loop would run out of registers.
//
//go:noinline
func pick(out, list, places []int32) {
	for i, at := range places[:len(out)] {
		out[i] = list[at]
	}
}

// warm reads v into the processor's cache in order, which is faster than missing it at random.
func (v *Vector) warm() {
	touch(v.Index, 16)
	touch(v.Ints, 8)
	touch(v.Blobs.Offsets, 16)
}

//go:noinline
func touch[T int32 | uint32 | int64](list []T, step int) (sum T) {
	for i := 0; i < len(list); i += step {
		sum += list[i]
	}
	return sum
}

// Gatherer picks rows out of vectors. It keeps its memory between calls and
// serves one goroutine.
type Gatherer struct {
	// Unshared gives each row a value of its own, which is faster where few would share one.
	Unshared bool
	dict     dictionary
	// moved holds, at a source index + 1, the index in the result + movedBias.
	// Between calls it is zero.
	moved   []int32
	touched []int32
}

// Gather sets dst to the given rows of src, and tells whether any is null. dst
// holds no value that its rows do not use. Where it has at most half as many
// values as non-null rows, they are all different.
func (g *Gatherer) Gather(dst, src *Vector, rows Picks) (nulls bool) {
	values, nulls := g.Look(dst, src, rows)
	if values == src {
		dst.copyValues(src, dst.Index)
	}
	return nulls
}

// Look is Gather, but copies no values where the rows hardly share any. It returns
// the vector whose values dst's indices mean, which is then src.
func (g *Gatherer) Look(dst, src *Vector, rows Picks) (values *Vector, nulls bool) {
	dst.Reset()
	if n := src.Values() + 1; len(g.moved) < n {
		g.moved = make([]int32, n+n/4)
	}
	if g.dict.off = g.Unshared; !g.Unshared {
		g.dict.reset(min(len(rows.Rows)/2, src.Values()) + 1)
	}
	// Looking the rows up first lets their cache misses overlap.
	out, done := dst.Grow(len(rows.Rows)), 0
	rows.look(out, src.Index)
	for sampled := false; !g.dict.off; {
		if done += translate(out[done:], g.moved); done == len(out) {
			break
		}
		x := out[done]
		switch {
		case x == Null:
			nulls = true
		case len(src.Ints) > 0:
			out[done] = g.dict.addInt(dst, src.Ints[x], done)
		default:
			out[done] = g.dict.addBlob(dst, src.Blobs.At(int(x)), done)
		}
		g.moved[x+1] = out[done] + movedBias
		g.touched = append(g.touched, x+1)
		if done++; !sampled && out[done-1] == sampleValues-1 {
			// Of amounts, say, only zero comes often.
			sampled, g.dict.off = true, g.dict.off || done < 2*sampleValues && repeated(out[:done]) < sampleRepeats
		}
	}
	for _, at := range g.touched {
		g.moved[at] = 0
	}
	g.touched = g.touched[:0]
	if done == len(out) {
		return dst, nulls
	}
	dst.Reset()
	if dst.Index = out; done > 0 {
		rows.look(out, src.Index)
	}
	return src, slices.Contains(out, Null)
}

// repeated counts the values that more than one of the indices has. They must be below sampleValues.
func repeated(indices []int32) (n int) {
	var uses [sampleValues + 1]int16
	for _, x := range indices {
		if uses[x+1]++; uses[x+1] == 2 {
			n++
		}
	}
	return n
}

// translate replaces indices by where their values have moved, up to the first
// that has not, and returns how many it replaced.
func translate(indices, moved []int32) int {
	for i, x := range indices {
		to := moved[x+1]
		if to == 0 {
			return i
		}
		indices[i] = to - movedBias
	}
	return len(indices)
}

// copyValues gives each index a value of its own in v, copied from src.
func (v *Vector) copyValues(src *Vector, indices []int32) {
	if len(src.Ints) > 0 {
		ints := v.Ints
		for i, x := range indices {
			if x != Null {
				indices[i] = int32(len(ints))
				ints = append(ints, src.Ints[x])
			}
		}
		v.Ints = ints
		return
	}
	v.Blobs.Grow(len(indices), 0)
	data, offsets := v.Blobs.Data, v.Blobs.Offsets
	for i, x := range indices {
		if x != Null {
			data = AppendShort(data, src.Blobs.At(int(x)))
			indices[i] = int32(len(offsets) - 1)
			offsets = append(offsets, uint32(len(data)))
		}
	}
	v.Blobs = Blobs{offsets, data}
}
