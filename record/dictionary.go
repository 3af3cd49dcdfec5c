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
)

// fingerprint is a number, a short string with its length, or a long string's hash.
type fingerprint struct{ lo, hi uint64 }

// inline returns the fingerprint of the first n bytes. It loads two whole words
// and masks them, since a branch on the length would often be mispredicted.
func inline(words *[16]byte, n int) fingerprint {
	const masks = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	le := binary.LittleEndian
	mask := []byte(masks[inlineBytes-n:][:16])
	return fingerprint{le.Uint64(words[:]) & le.Uint64(mask), le.Uint64(words[8:])&le.Uint64(mask[8:]) | uint64(n)<<56}
}

// dictionary adds values to an empty vector, each different value once. When
// values hardly repeat it gives up, and from then on adds every value.
type dictionary struct {
	slots  []int32       // open addressing: a value's index + 1
	prints []fingerprint // by value index
	shift  uint
	limit  int
	off    bool
	seed   maphash.Seed
}

// reset readies d for at most limit different values.
func (d *dictionary) reset(limit int) {
	width := bits.Len(uint(limit)*2 | 15)
	d.slots = slices.Grow(d.slots[:0], 1<<width)[:1<<width]
	clear(d.slots)
	d.prints, d.shift, d.limit, d.off = d.prints[:0], uint(64-width), limit, false
	if d.seed == (maphash.Seed{}) {
		d.seed = maphash.MakeSeed()
	}
}

// find returns the index of the value with fingerprint p, or Null and the slot for it.
func (d *dictionary) find(p fingerprint) (index int32, slot int) {
	slot = int((p.lo ^ p.lo>>29 ^ bits.RotateLeft64(p.hi, 17)) * 0x9E3779B97F4A7C15 >> (d.shift & 63))
	for {
		index = d.slots[slot] - 1
		if index == Null || d.prints[index] == p {
			return index, slot
		}
		slot = (slot + 1) & (len(d.slots) - 1)
	}
}

// remember notes the value that the vector is about to get for the given row.
func (d *dictionary) remember(p fingerprint, slot, row int) {
	d.prints = append(d.prints, p)
	n := len(d.prints)
	d.slots[slot] = int32(n)
	d.off = n >= d.limit || n == sampleValues && row < sampleValues+sampleRepeats
}

// addInt returns the index of x in v, for the given row.
func (d *dictionary) addInt(v *Vector, x int64, row int) int32 {
	if !d.off {
		p := fingerprint{lo: uint64(x)}
		index, slot := d.find(p)
		if index != Null {
			return index
		}
		d.remember(p, slot, row)
	}
	v.Ints = append(v.Ints, x)
	return int32(len(v.Ints) - 1)
}

// addBlob returns the index of s in v, for the given row.
func (d *dictionary) addBlob(v *Vector, s []byte, row int) int32 {
	if !d.off {
		var p fingerprint
		switch {
		case len(s) > inlineBytes:
			p = fingerprint{lo: maphash.Bytes(d.seed, s), hi: 1 << 63}
		case cap(s) >= 16:
			p = inline((*[16]byte)(s[:16]), len(s))
		default:
			var padded [16]byte
			p = inline(&padded, copy(padded[:], s))
		}
		index, slot := d.find(p)
		if index != Null && (len(s) <= inlineBytes || bytes.Equal(s, v.Blobs.At(int(index)))) {
			return index
		}
		d.remember(p, slot, row)
	}
	v.Blobs.Add(s)
	return int32(len(v.Blobs.Offsets) - 2)
}
