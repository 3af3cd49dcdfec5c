package record

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// addDecimal appends a value and returns its index. The first that Ints cannot hold moves all to Blobs.
func (v *Vector) addDecimal(x int128, t Type) int32 {
	if v.Blobs.Len() == 0 && x == int128Of(int64(x.lo)) {
		v.Ints = append(v.Ints, int64(x.lo))
		return int32(len(v.Ints) - 1)
	}
	size := t.DecimalSize()
	for _, earlier := range v.Ints {
		v.Blobs.Data = int128Of(earlier).appendBytes(v.Blobs.Data, size)
		v.Blobs.End()
	}
	v.Ints, v.Blobs.Data = v.Ints[:0], x.appendBytes(v.Blobs.Data, size)
	v.Blobs.End()
	return int32(v.Blobs.Len() - 1)
}

func (v *Vector) decimalAt(i int) int128 {
	if len(v.Ints) > 0 {
		return int128Of(v.Ints[i])
	}
	return int128From(v.Blobs.At(i))
}

// appendDecimals adds src's values one by one, if a copy of its lists would not do, and tells whether it did.
func (v *Vector) appendDecimals(src *Vector, from, to Type) bool {
	inInts, inBlobs := len(v.Ints)+len(src.Ints) > 0, v.Blobs.Len()+src.Blobs.Len() > 0
	if from.Kind != Decimal || from.Scale == to.Scale && (!inBlobs || !inInts && from == to) {
		return false
	}
	for i := range src.Values() {
		v.addDecimal(src.decimalAt(i).shift(to.Scale-from.Scale), to)
	}
	return true
}

// AppendWide appends some values of a wide decimal, each in [Type.DecimalSize] bytes.
func (v *Vector) AppendWide(dst []byte, t Type, indices ...int32) []byte {
	if len(v.Ints) == 0 {
		for _, x := range indices {
			dst = AppendShort(dst, v.Blobs.At(int(x)))
		}
		return dst
	}
	at, size := len(dst), t.DecimalSize()
	dst = slices.Grow(dst, size*len(indices))[:at+size*len(indices)]
	for _, x := range indices {
		value := v.Ints[x]
		binary.BigEndian.PutUint64(dst[at:at+8], uint64(value>>63))
		at += size
		binary.BigEndian.PutUint64(dst[at-8:at], uint64(value))
	}
	return dst
}

// AddWide adds to the list of values those that AppendWide wrote.
func (v *Vector) AddWide(data []byte, t Type) {
	size := t.DecimalSize()
	if n := len(data) / size; v.Blobs.Len() == 0 {
		values, misfit := v.GrowInts(n), uint64(0)
		for i := range values {
			x := int128From(data[i*size : i*size+size])
			values[i], misfit = int64(x.lo), misfit|(x.hi^uint64(int64(x.lo)>>63))
		}
		if misfit == 0 {
			return
		}
		v.Ints = v.Ints[:len(v.Ints)-n]
	}
	for ; len(data) >= size; data = data[size:] {
		v.addDecimal(int128From(data[:size]), t)
	}
}

// addUsual is parseFixed for a stretch of cells: it adds them to Ints up to the first that it cannot read, and
// returns how many it added. It takes a cell as two words, since a loop over the digits would often be mispredicted.
func (v *Vector) addUsual(data []byte, cells []Span, indices []int32, t Type) (n int) {
	const zeros, pastNine, highBits = 0x3030303030303030, 0x7676767676767676, 0x8080808080808080
	first, mostWhole := len(v.Ints), min(t.Precision, maxIntDigits)-t.Scale
	for values := v.GrowInts(len(cells)); n < len(values); n++ {
		s := cells[n]
		if s.End < 16 || s.End-s.Start-1 >= 16 {
			break
		}
		var minus int64
		if data[s.Start] == '-' {
			minus = 1
		}
		// Each byte becomes its digit, and what lies before them becomes 0.
		size := int(s.End-s.Start) - int(minus)
		words, before := data[s.End-16:s.End], &inlineMasks[(16-size)&inlineBytes]
		hi, lo := (binary.LittleEndian.Uint64(words)^zeros)&^before.lo, (binary.LittleEndian.Uint64(words[8:])^zeros)&^before.hi
		places, whole := 0, size
		if others := (lo | (lo + pastNine)) & highBits; others != 0 {
			point := bits.TrailingZeros64(others) & 56
			if byte(lo>>point) != '.'^'0' {
				break
			}
			places = 7 - point/8
			hi, lo, whole = hi<<8, lo&(^uint64(0xFF)<<point)|(lo&(1<<point-1))<<8|hi>>56, size-places-1
		}
		if (hi|lo|(hi+pastNine)|(lo+pastNine))&highBits != 0 || whole < 1 || whole > mostWhole || places > t.Scale {
			break
		}
		x := (eightDigits(hi)*1e8 + eightDigits(lo)) * powersOfTen[t.Scale-places]
		values[n], indices[n] = (x^-minus)+minus, int32(first+n)
	}
	v.Ints = v.Ints[:first+n]
	return n
}

var powersOfTen = [maxIntDigits]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17}

// eightDigits returns the number whose digits are a word's bytes, the lowest first.
func eightDigits(w uint64) int64 {
	w = (w * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	w = (w * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return int64(w * (10000<<32 + 1) >> 32)
}
