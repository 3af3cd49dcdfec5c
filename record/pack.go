package record

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
)

// A packed chunk is some rows of a column, in a layout that costs little to write and to read:
//
//	uvarint  twice the number of values that it holds itself, and one more if they are strings
//	numbers  each row's code, unless every row has a value of its own
//	numbers  those values; or their sizes, and then their bytes
//
// A code is a place in the column's lexicon, Null, or ownCode less a place among the chunk's values.
// Numbers are their least as a varint, a width in one byte, and for each what it has more, in that many bits.
const ownCode = Null - 1

// PackPadding is how many bytes of any kind must follow a chunk that is unpacked.
const PackPadding = bitpack.PaddingInt64

// longValue is the size from which a chunk does not hold a value twice.
const longValue = 64

// Packer writes packed chunks. It keeps its memory and serves one goroutine.
type Packer struct {
	// known is set where the lexicon has all values, and long where one is long.
	known, long bool
	// codes holds, at a source index + 1, that value's code, or ownCode.
	codes         []int32
	dict          dictionary
	own           Vector
	picked, owned []int32
}

// Pack appends a chunk for each list of src's rows to dst, and where that ends to ends.
// The lexicon holds different values of src's type.
func (p *Packer) Pack(dst []byte, ends []int32, src, lexicon *Vector, groups [][]int32) ([]byte, []int32) {
	p.start(src, lexicon)
	for _, rows := range groups {
		dst = p.appendChunk(dst, src, rows)
		ends = append(ends, int32(len(dst)))
	}
	return dst, ends
}

// HasLong tells whether the last column had long values, and not only the lexicon's. Written PLAIN, it may take far more than its chunks.
func (p *Packer) HasLong() bool { return p.long && !p.known }

func (p *Packer) start(src, lexicon *Vector) {
	p.codes = append(p.codes[:0], Null)
	p.dict.reset(lexicon.Values() + 1)
	for i := range lexicon.Values() {
		p.dict.note(lexicon, i)
	}
	for i, shared := 0, lexicon.Values() > 0; i < src.Values(); i++ {
		code := ownCode
		if shared {
			code = p.dict.place(lexicon, src, i, code)
		}
		p.codes = append(p.codes, code)
	}
	p.known, p.long = !slices.Contains(p.codes, ownCode), false
	for i := 0; i < src.Blobs.Len() && !p.long; i++ {
		p.long = src.Blobs.Offsets[i+1]-src.Blobs.Offsets[i] >= longValue
	}
	src.warm()
}

func (p *Packer) appendChunk(dst []byte, src *Vector, rows []int32) []byte {
	p.picked, p.owned = slices.Grow(p.picked[:0], len(rows)), slices.Grow(p.owned[:0], len(rows))
	picked, owned := p.picked[:len(rows)], p.owned[:len(rows)]
	if pick(picked, src.Index, rows); p.known {
		pickShifted(picked, p.codes)
		return appendNumbers(append(dst, 0), picked)
	}
	owned = owned[:code(picked, owned, p.codes)]
	if p.own.Reset(); p.long {
		p.dict.reset(len(owned) + 1)
		for i, code := range picked {
			if code <= ownCode {
				picked[i] = ownCode - p.dict.addBlob(&p.own, src.Blobs.At(int(owned[ownCode-code])), i)
			}
		}
	} else if len(owned) > 0 {
		p.own.copyValues(src, owned)
	}

	if dst = binary.AppendUvarint(dst, uint64(2*p.own.Values()+min(p.own.Blobs.Len(), 1))); p.own.Values() < len(rows) {
		dst = appendNumbers(dst, picked)
	}
	if p.own.Blobs.Len() == 0 {
		return appendNumbers(dst, p.own.Ints)
	}
	sizes, offsets := picked[:p.own.Blobs.Len()], p.own.Blobs.Offsets
	for i := range sizes {
		sizes[i] = int32(offsets[i+1] - offsets[i])
	}
	return append(appendNumbers(dst, sizes), p.own.Blobs.Data...)
}

// pickShifted replaces each index by what follows its place in a list.
//
//go:noinline
func pickShifted(indices, list []int32) {
	for i, x := range indices {
		indices[i] = list[x+1]
	}
}

// code replaces indices by codes, lists those that the lexicon lacks in owned, and returns their number.
//
//go:noinline
func code(indices, owned, codes []int32) (n int32) {
	for i, x := range indices {
		code := codes[x+1]
		var own int32
		if code == ownCode {
			own = 1
		}
		indices[i], owned[n] = code-n&-own, x
		n += own
	}
	return n
}

// Unpack is [Vector.Append] for a chunk's rows. The lexicon's values lie in v from the given index on.
// The caller vouches for the chunk, by a checksum.
func (v *Vector) Unpack(chunk []byte, rows int, from, to Type, lexicon int32) {
	count, size := binary.Uvarint(chunk)
	own, strings, base, out := int(count/2), count%2 == 1, int32(v.Values()), v.Grow(rows)
	if chunk = chunk[size:]; own == rows {
		for i := range out {
			out[i] = base + int32(i)
		}
	} else if chunk = readNumbers(out, chunk); own > 0 || lexicon > 0 {
		for i, code := range out {
			x := (lexicon + code) | code>>31
			if code <= ownCode {
				x = base + ownCode - code
			}
			out[i] = x
		}
	}
	switch {
	case own == 0:
	case from == to && (strings && len(v.Ints) == 0 || !strings && v.Blobs.Len() == 0):
		v.unpackValues(chunk, own, strings)
	default:
		var other Vector
		other.unpackValues(chunk, own, strings)
		v.Append(&other, from, to)
	}
}

func (v *Vector) unpackValues(data []byte, n int, strings bool) {
	if !strings {
		readNumbers(v.GrowInts(n), data)
		return
	}
	v.Blobs.Grow(n, 0)
	at, start := len(v.Blobs.Offsets), uint32(len(v.Blobs.Data))
	v.Blobs.Offsets = v.Blobs.Offsets[:at+n]
	ends, end := v.Blobs.Offsets[at:], start
	data = readNumbers(unsafecast.Slice[int32](ends), data)
	for i, size := range ends {
		end += size
		ends[i] = end
	}
	v.Blobs.Data = append(v.Blobs.Data, data[:end-start]...)
}

// appendNumbers spoils the numbers.
func appendNumbers[T int32 | int64](dst []byte, numbers []T) []byte {
	if len(numbers) == 0 {
		return dst
	}
	least, greatest := numbers[0], numbers[0]
	for _, x := range numbers {
		least, greatest = min(least, x), max(greatest, x)
	}
	width := bits.Len64(uint64(int64(greatest) - int64(least)))
	if least > 0 && width == bits.Len64(uint64(greatest)) {
		least = 0
	}
	for i := 0; least != 0 && width > 0 && i < len(numbers); i++ {
		numbers[i] -= least
	}
	return AppendBits(append(binary.AppendVarint(dst, int64(least)), byte(width)), numbers, width)
}

// AppendBits appends so many bits of each number, as Parquet packs them.
func AppendBits[T int32 | int64](dst []byte, numbers []T, width int) []byte {
	at, size := len(dst), bitpack.ByteCount(uint(width*len(numbers)))
	dst = slices.Grow(dst, size+PackPadding)
	if width > 0 {
		bitpack.Pack(dst[at:cap(dst)], numbers, uint(width))
	}
	return dst[:at+size]
}

// readNumbers fills numbers, and returns what follows them.
func readNumbers[T int32 | int64](numbers []T, data []byte) []byte {
	least, size := binary.Varint(data)
	width, data := uint(data[size]), data[size+1:]
	if width == 0 {
		clear(numbers)
	} else {
		bitpack.Unpack(numbers, data, width)
	}
	for i := 0; least != 0 && i < len(numbers); i++ {
		numbers[i] += T(least)
	}
	return data[bitpack.ByteCount(width*uint(len(numbers))):]
}
