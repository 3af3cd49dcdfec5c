package sdk

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// terminated returns s in UTF-16, with a zero unit at its end.
func terminated(s string) []uint16 {
	units := make([]uint16, 0, len(s)+1)
	for _, r := range s {
		units = utf16.AppendRune(units, r)
	}
	return append(units, 0)
}

func cString(s string) *uint16 { return &terminated(s)[0] }

// goString reads a fixed buffer up to its first zero unit.
func goString(units []uint16) string {
	if end := slices.Index(units, 0); end >= 0 {
		units = units[:end]
	}
	return toUTF8(units)
}

// toUTF8 converts with one allocation, of the exact size. Half a surrogate pair
// keeps its three-byte form, which is invalid UTF-8, so that the decoder can
// count it where U+FFFD would pass for data.
func toUTF8(units []uint16) string {
	text := make([]byte, utf8Size(units))
	for out := text; len(units) > 0; {
		for len(units) >= 8 {
			low, high := quad(units), quad(units[4:])
			if (low|high)&notASCII != 0 {
				break
			}
			binary.LittleEndian.PutUint64(out, narrow(low)|narrow(high)<<32)
			units, out = units[8:], out[8:]
		}
		for n := 0; n < 8 && len(units) > 0; n++ {
			switch u := units[0]; {
			case u < utf8.RuneSelf:
				out[0] = byte(u)
				units, out = units[1:], out[1:]
			case u < 0x800:
				out[0], out[1] = 0xc0|byte(u>>6), 0x80|byte(u)&0x3f
				units, out = units[1:], out[2:]
			case startsWithPair(units):
				utf8.EncodeRune(out, utf16.DecodeRune(rune(u), rune(units[1])))
				units, out = units[2:], out[4:]
			default:
				out[0], out[1], out[2] = 0xe0|byte(u>>12), 0x80|byte(u>>6)&0x3f, 0x80|byte(u)&0x3f
				units, out = units[1:], out[3:]
			}
		}
	}
	return freeze(text)
}

func utf8Size(units []uint16) int {
	size := len(units)
	for len(units) > 0 {
		for len(units) >= 8 && (quad(units)|quad(units[4:]))&notASCII == 0 {
			units = units[8:]
		}
		for n := 0; n < 8 && len(units) > 0; n++ {
			switch u := units[0]; {
			case u < utf8.RuneSelf:
			case u < 0x800:
				size++
			case startsWithPair(units):
				size, units = size+2, units[1:]
			default:
				size += 2
			}
			units = units[1:]
		}
	}
	return size
}

func startsWithPair(units []uint16) bool {
	return len(units) > 1 && units[0]&0xfc00 == 0xd800 && units[1]&0xfc00 == 0xdc00
}

// notASCII has the bits of a quad that no ASCII character has.
const notASCII = 0xff80_ff80_ff80_ff80

// quad returns four units as one word, which the compiler makes one load.
func quad(units []uint16) uint64 {
	_ = units[3]
	return uint64(units[0]) | uint64(units[1])<<16 | uint64(units[2])<<32 | uint64(units[3])<<48
}

// narrow packs the low bytes of a quad of ASCII into its lower half.
func narrow(q uint64) uint64 {
	q = (q | q>>8) & 0x0000_ffff_0000_ffff
	return (q | q>>16) & 0xffff_ffff
}
