// Package delimited finds the cells of delimited text.
package delimited

import (
	"encoding/binary"
	"math/bits"

	"github.com/spile-agent/spile/record"
)

// Marks has a bit for each byte of a text, which is set for a delimiter. Setting
// them takes no branch, where a search from cell to cell would often guess wrong.
type Marks []uint64

// Mark finds the delimiters of a text, which are an ASCII character other than 0.
func (m *Marks) Mark(text []byte, delimiter byte) {
	marks, all := (*m)[:0], 0x0101010101010101*uint64(delimiter)
	for ; len(text) >= 64; text = text[64:] {
		marks = append(marks, markBlock((*[64]byte)(text), all))
	}
	var rest [64]byte
	copy(rest[:], text)
	marks = append(marks, markBlock(&rest, all))
	*m = marks
}

func markBlock(b *[64]byte, all uint64) uint64 {
	return mark(b[:], all) | mark(b[8:], all)<<8 | mark(b[16:], all)<<16 | mark(b[24:], all)<<24 |
		mark(b[32:], all)<<32 | mark(b[40:], all)<<40 | mark(b[48:], all)<<48 | mark(b[56:], all)<<56
}

func mark(text []byte, all uint64) uint64 {
	const lows = 0x7F7F7F7F7F7F7F7F
	word := binary.LittleEndian.Uint64(text)
	// Adding lows sets the high bit of each byte that is not zero, and the product gathers the other high bits.
	return ^((word&lows ^ all) + lows | word | lows) * 0x0002040810204081 >> 56
}

// Cut notes the cells that start at from and that a delimiter ends before to. The first goes into
// spans[slot] and each next one stride further, while there is room. It returns the next cell's slot and start.
func (m Marks) Cut(spans []record.Span, slot, stride, from, to int) (next, start int) {
	for word := from >> 6; word <= to>>6; word++ {
		ahead, base := m[word], word<<6
		if from > base {
			ahead &= ^uint64(0) << ((from - base) & 63)
		}
		if to < base+64 {
			ahead &= 1<<((to-base)&63) - 1
		}
		for ; ahead != 0; ahead &= ahead - 1 {
			end := base + bits.TrailingZeros64(ahead)
			if uint(slot) < uint(len(spans)) {
				spans[slot] = record.Span{Start: uint32(from), End: uint32(end)}
			}
			from, slot = end+1, slot+stride
		}
	}
	return slot, from
}
