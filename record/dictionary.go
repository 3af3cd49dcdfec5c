package record

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

const (
	// A column that has repeated fewer than sampleRepeats values by the time
	// that it has sampleValues different ones is not worth hashing.
	sampleValues  = 1024
	sampleRepeats = 48

	// inlineBytes is the longest string that is its own fingerprint.
	inlineBytes = 15
	// hashed is the second half of a longer one's.
	hashed = 1 << 63
)

// fingerprint is a number, a short string with its length, or a long string's hash.
type fingerprint struct{ lo, hi uint64 }

// inline returns the fingerprint of the first n bytes. It loads two whole words
// and masks them, since a branch on the length would often be mispredicted.
func inline(words *[16]byte, n int) fingerprint {
	mask := &inlineMasks[n&inlineBytes]
	return fingerprint{binary.LittleEndian.Uint64(words[:]) & mask.lo, binary.LittleEndian.Uint64(words[8:])&mask.hi | uint64(n)<<56}
}

var inlineMasks = func() (masks [inlineBytes + 1]fingerprint) {
	for n := range masks {
		masks[n] = fingerprint{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// dictionary adds values to an empty vector, each different value once. When
// values hardly repeat it gives up, and from then on adds every value.
type dictionary struct {
	slots   []int32 // open addressing: a place in entries, of which the first is not used
	entries []entry
	shift   uint
	limit   int
	off     bool
	seed    maphash.Seed
}

type entry struct {
	fingerprint
	index int32
}

// reset readies d for at most limit different values.
func (d *dictionary) reset(limit int) {
	width := bits.Len(uint(limit)*2 | 15)
	d.slots = slices.Grow(d.slots[:0], 1<<width)[:1<<width]
	clear(d.slots)
	d.entries, d.shift, d.limit, d.off = append(d.entries[:0], entry{}), uint(64-width), limit, false
	if d.seed == (maphash.Seed{}) {
		d.seed = maphash.MakeSeed()
	}
}

func (p fingerprint) hash() uint64 {
	return (p.lo ^ p.lo>>29 ^ bits.RotateLeft64(p.hi, 17)) * 0x9E3779B97F4A7C15
}

// find returns the place of the entry with fingerprint p, or 0 and the slot for it.
func (d *dictionary) find(p fingerprint) (at int32, slot int) {
	for slot = int(p.hash() >> (d.shift & 63)); ; slot = (slot + 1) & (len(d.slots) - 1) {
		if at = d.slots[slot]; at == 0 || d.entries[at].fingerprint == p {
			return at, slot
		}
	}
}

// remember notes the index that the given row is the first to have.
func (d *dictionary) remember(p fingerprint, slot int, index int32, row int) {
	n := len(d.entries)
	d.entries, d.slots[slot] = append(d.entries, entry{p, index}), int32(n)
	d.off = n >= d.limit || n == sampleValues && row < sampleValues+sampleRepeats
}

// addInt returns the index of x in v, for the given row.
func (d *dictionary) addInt(v *Vector, x int64, row int) int32 {
	index := int32(len(v.Ints))
	if !d.off {
		p := fingerprint{lo: uint64(x)}
		at, slot := d.find(p)
		if at != 0 {
			return d.entries[at].index
		}
		d.remember(p, slot, index, row)
	}
	v.Ints = append(v.Ints, x)
	return index
}

func (d *dictionary) print(s []byte) fingerprint {
	switch {
	case len(s) > inlineBytes:
		return fingerprint{lo: maphash.Bytes(d.seed, s), hi: hashed}
	case cap(s) >= 16:
		return inline((*[16]byte)(s[:16]), len(s))
	}
	var padded [16]byte
	return inline(&padded, copy(padded[:], s))
}

// addBlob returns the index of s in v, for the given row.
func (d *dictionary) addBlob(v *Vector, s []byte, row int) int32 {
	index := int32(v.Blobs.Len())
	if !d.off {
		p := d.print(s)
		at, slot := d.find(p)
		if known := d.entries[at].index; at != 0 && (len(s) <= inlineBytes || bytes.Equal(s, v.Blobs.At(int(known)))) {
			return known
		}
		d.remember(p, slot, index, row)
	}
	v.Blobs.Add(s)
	return index
}

func (d *dictionary) printOf(v *Vector, i int) fingerprint {
	if len(v.Ints) > 0 {
		return fingerprint{lo: uint64(v.Ints[i])}
	}
	return d.print(v.Blobs.At(i))
}

// note adds a value that v already holds.
func (d *dictionary) note(v *Vector, i int) {
	p := d.printOf(v, i)
	_, slot := d.find(p)
	d.remember(p, slot, int32(i), i)
}

// place returns where the noted values of v hold one of src's, or else missing.
func (d *dictionary) place(v, src *Vector, i int, missing int32) int32 {
	p := d.printOf(src, i)
	at, _ := d.find(p)
	if known := d.entries[at].index; at != 0 && (p.hi != hashed || bytes.Equal(src.Blobs.At(i), v.Blobs.At(int(known)))) {
		return known
	}
	return missing
}

// learn notes the index, or Null, that a spelling stands for.
func (d *dictionary) learn(cell []byte, index int32, row int) {
	if len(cell) > inlineBytes {
		d.off = true
		return
	}
	p := d.print(cell)
	if at, slot := d.find(p); at == 0 {
		d.remember(p, slot, index, row)
	}
}

// recall sets the indices of short cells whose spelling it knows, up to the first that is not, and returns how many it set.
func (d *dictionary) recall(data []byte, cells []Span, indices []int32) int {
	slots, entries, shift, indices := d.slots, d.entries, d.shift&63, indices[:len(cells)]
	for i, s := range cells {
		n, start := uint(s.End-s.Start), int(s.Start)
		if n > inlineBytes || start+16 > len(data) {
			return i
		}
		p := inline((*[16]byte)(data[start:start+16]), int(n))
		for slot := int(p.hash() >> shift); ; slot = (slot + 1) & (len(slots) - 1) {
			at := slots[slot]
			if at == 0 {
				return i
			}
			if e := &entries[at]; e.fingerprint == p {
				indices[i] = e.index
				break
			}
		}
	}
	return len(cells)
}
