package record

import (
	"bytes"
	"slices"
)

// Blobs is a list of byte strings in one buffer. The zero value is empty.
type Blobs struct {
	// Offsets is empty, or holds 0 and then the end of each string in Data.
	Offsets []uint32
	Data    []byte
}

// Len returns the number of strings.
func (b *Blobs) Len() int { return max(len(b.Offsets)-1, 0) }

// At returns a string. It shares b's memory.
func (b *Blobs) At(i int) []byte { return b.Data[b.Offsets[i]:b.Offsets[i+1]] }

// Add appends a copy of s.
func (b *Blobs) Add(s []byte) {
	b.Data = AppendShort(b.Data, s)
	b.End()
}

// AppendShort is append for strings that are mostly short. Where both slices
// have room, it moves two whole words, which is cheaper than a call.
func AppendShort(dst, s []byte) []byte {
	at := len(dst)
	if len(s) > 16 || cap(s) < 16 || cap(dst)-at < 16 {
		return append(dst, s...)
	}
	*(*[16]byte)(dst[at : at+16]) = [16]byte(s[:16])
	return dst[:at+len(s)]
}

// End makes a string of what was appended to Data since the last one.
func (b *Blobs) End() {
	if len(b.Offsets) == 0 {
		b.Offsets = append(b.Offsets, 0)
	}
	b.Offsets = append(b.Offsets, uint32(len(b.Data)))
}

// Grow makes room for n more strings of so many bytes in all.
func (b *Blobs) Grow(n, size int) {
	b.Offsets, b.Data = slices.Grow(b.Offsets, n+1), slices.Grow(b.Data, size)
	if len(b.Offsets) == 0 {
		b.Offsets = append(b.Offsets, 0)
	}
}

// Append appends all the strings of src.
func (b *Blobs) Append(src *Blobs) {
	if src.Len() == 0 {
		return
	}
	b.Grow(src.Len(), len(src.Data))
	n, base := len(b.Offsets), uint32(len(b.Data))
	b.Offsets = append(b.Offsets, src.Offsets[1:]...)
	added := b.Offsets[n:]
	for i := range added {
		added[i] += base
	}
	b.Data = append(b.Data, src.Data...)
}

// Truncate keeps the first n strings.
func (b *Blobs) Truncate(n int) {
	if n < b.Len() {
		b.Offsets, b.Data = b.Offsets[:n+1], b.Data[:b.Offsets[n]]
	}
}

// Reset empties b and keeps its memory.
func (b *Blobs) Reset() { b.Offsets, b.Data = b.Offsets[:0], b.Data[:0] }

func (b *Blobs) size() int { return 4*len(b.Offsets) + len(b.Data) }

// Null is the index of a row that has no value.
const Null int32 = -1

// Vector is one column of some rows. Each row is an index into a list of
// values, which rows may share, so that a value is converted and hashed once
// and not once a row. [Type.InBlobs] says which list is in use; a Float is in
// Ints as its bits. Wide decimals are in Ints unless one does not fit, and
// [Vector.AppendWide] gives them in either case.
type Vector struct {
	Index []int32
	Ints  []int64
	Blobs Blobs
}

// Values returns the length of the list of values.
func (v *Vector) Values() int { return len(v.Ints) + v.Blobs.Len() }

// Reset empties v and keeps its memory.
func (v *Vector) Reset() {
	v.Index, v.Ints = v.Index[:0], v.Ints[:0]
	v.Blobs.Reset()
}

// Clone returns a copy that shares no memory.
func (v *Vector) Clone() Vector {
	return Vector{slices.Clone(v.Index), slices.Clone(v.Ints), Blobs{slices.Clone(v.Blobs.Offsets), slices.Clone(v.Blobs.Data)}}
}

// Grow adds n rows and returns their indices for the caller to set.
func (v *Vector) Grow(n int) []int32 {
	at := len(v.Index)
	v.Index = slices.Grow(v.Index, n)[:at+n]
	return v.Index[at:]
}

// GrowInts adds n values to Ints and returns them for the caller to set.
func (v *Vector) GrowInts(n int) []int64 {
	at := len(v.Ints)
	v.Ints = slices.Grow(v.Ints, n)[:at+n]
	return v.Ints[at:]
}

// AppendNulls adds n rows that have no value.
func (v *Vector) AppendNulls(n int) {
	rows := v.Grow(n)
	for i := range rows {
		rows[i] = Null
	}
}

// Append adds the rows of src, which is of type from, to v, whose type to is
// the same or wider.
func (v *Vector) Append(src *Vector, from, to Type) {
	base := int32(v.Values())
	rows := v.Grow(len(src.Index))
	for i, x := range src.Index {
		rows[i] = (x + base) | x>>31
	}
	if !v.appendDecimals(src, from, to) {
		v.Ints = append(v.Ints, src.Ints...)
		v.Blobs.Append(&src.Blobs)
	}
}

// Same tells whether two rows hold the same value, or are both null.
func (v *Vector) Same(a, b int32) bool {
	i, j := v.Index[a], v.Index[b]
	switch {
	case i == j || i == Null || j == Null:
		return i == j
	case len(v.Ints) > 0:
		return v.Ints[i] == v.Ints[j]
	}
	return bytes.Equal(v.Blobs.At(int(i)), v.Blobs.At(int(j)))
}

// BlobBytes returns what the strings of some rows take if none shares another's.
func (v *Vector) BlobBytes(rows []int32) (n int) {
	for _, row := range rows {
		if x := v.Index[row]; x != Null {
			n += len(v.Blobs.At(int(x)))
		}
	}
	return n
}

func (v *Vector) size() int { return 4*len(v.Index) + 8*len(v.Ints) + v.Blobs.size() }
