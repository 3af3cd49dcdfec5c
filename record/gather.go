package record

// movedBias keeps every index, Null too, above zero.
const movedBias = 2

// Gatherer picks rows out of vectors. It keeps its memory between calls and
// serves one goroutine.
type Gatherer struct {
	dict dictionary
	// moved holds, at a source index + 1, the index in the result + movedBias.
	// Between calls it is zero but for Null's entry.
	moved   []int32
	touched []int32
}

// Gather sets dst to the given rows of src, and tells whether any is null. dst
// holds no value that its rows do not use. Where it has at most half as many
// values as non-null rows, they are all different.
func (g *Gatherer) Gather(dst, src *Vector, rows []int32) (nulls bool) {
	dst.Reset()
	if n := src.Values() + 1; len(g.moved) < n {
		g.moved = make([]int32, n+n/4)
		g.moved[0] = Null + movedBias
	}
	g.dict.reset(min(len(rows)/2, src.Values()) + 1)
	// Looking the rows up first lets their cache misses overlap.
	out, signs := dst.Grow(len(rows)), int32(0)
	for i, row := range rows {
		out[i] = src.Index[row]
		signs |= out[i]
	}
	done := 0
	for !g.dict.off {
		if done += translate(out[done:], g.moved); done == len(out) {
			break
		}
		x := out[done]
		if len(src.Ints) > 0 {
			out[done] = g.dict.addInt(dst, src.Ints[x], done)
		} else {
			out[done] = g.dict.addBlob(dst, src.Blobs.At(int(x)), done)
		}
		g.moved[x+1] = out[done] + movedBias
		g.touched = append(g.touched, x+1)
		done++
	}
	for _, at := range g.touched {
		g.moved[at] = 0
	}
	g.touched = g.touched[:0]
	dst.copyValues(src, out[done:])
	return signs < 0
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
