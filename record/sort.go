package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// sortItem is a row and a word of its key: seven bytes, then how many bytes
// are left, up to eight.
type sortItem struct {
	word uint64
	row  int32
}

// Sorter sorts rows, and keeps its memory.
type Sorter struct{ items []sortItem }

// Sort orders rows, which are positions in b, by their strings. Equal strings
// keep their order. It returns true only if there are none.
func (s *Sorter) Sort(b *Blobs, rows []int32) (distinct bool) {
	sorted, distinct := min(len(rows), 1), true
	for ; sorted < len(rows); sorted++ {
		order := b.compare(rows[sorted-1], rows[sorted])
		if order > 0 {
			break
		}
		distinct = distinct && order < 0
	}
	if sorted == len(rows) {
		return distinct
	}
	// A block's base is in order, and is most of its rows.
	if sorted < len(rows)/4*3 {
		sorted = 0
	}
	n := len(rows) - sorted
	s.items = slices.Grow(s.items[:0], 2*n)
	if distinct = b.radixSort(rows[sorted:], 0, s.items[:n], s.items[n:2*n]); sorted == 0 {
		return distinct
	}
	rest := slices.Clone(rows[sorted:])
	for i := len(rest) - 1; i >= 0; i-- {
		// The place is near the last, so the search widens from there.
		reach := 4
		for reach < sorted && b.compare(rows[sorted-reach], rest[i]) > 0 {
			reach *= 4
		}
		from := max(sorted-reach, 0)
		at := from + sort.Search(sorted-from, func(n int) bool { return b.compare(rows[from+n], rest[i]) > 0 })
		copy(rows[at+i+1:], rows[at:sorted])
		rows[at+i], sorted = rest[i], at
	}
	return false
}

// FirstWord returns the first eight bytes of s, with zeros after its end, as a number that sorts as they do.
func FirstWord(s []byte) uint64 {
	if cap(s) >= 8 {
		return binary.BigEndian.Uint64(s[:8]) &^ (math.MaxUint64 >> (8 * uint(min(len(s), 8))))
	}
	var word [8]byte
	copy(word[:], s)
	return binary.BigEndian.Uint64(word[:])
}

func (b *Blobs) compare(i, j int32) int { return bytes.Compare(b.At(int(i)), b.At(int(j))) }

// radixSort sorts rows whose strings share their first depth bytes, and tells whether all differ.
func (b *Blobs) radixSort(rows []int32, depth int, items, spare []sortItem) (distinct bool) {
	distinct = true
	if len(rows) < 48 {
		slices.SortStableFunc(rows, b.compare)
		for i := 1; i < len(rows) && distinct; i++ {
			distinct = b.compare(rows[i-1], rows[i]) != 0
		}
		return distinct
	}
	varying := b.words(items, rows, depth)
	// Bytes that all strings have alike would only push others out of the words.
	for shared := bits.LeadingZeros64(varying) / 8; shared > 0 && byte(varying) == 0 && byte(items[0].word) == 8; shared = bits.LeadingZeros64(varying) / 8 {
		depth += min(shared, 7)
		varying = b.words(items, rows, depth)
	}
	// Digits differ only in half their bits.
	if varying&^lowNibbles == 0 {
		for i := range items {
			items[i].word = nibbles(items[i].word)
		}
		varying = nibbles(varying)
	}
	digitBits := min(bits.Len(uint(len(rows))), maxDigitBits)
	for varying != 0 {
		shift := bits.TrailingZeros64(varying)
		countingSort(spare, items, shift, 1<<digitBits-1)
		items, spare, varying = spare, items, varying&^((1<<digitBits-1)<<shift)
	}
	for i := range rows {
		rows[i] = items[i].row
	}
	for lo, hi := 0, 1; lo < len(rows); lo, hi = hi, hi+1 {
		for hi < len(rows) && items[hi].word == items[lo].word {
			hi++
		}
		if hi-lo > 1 {
			distinct = items[lo].word&0xF == 8 && b.radixSort(rows[lo:hi], depth+7, items[lo:hi], spare[lo:hi]) && distinct
		}
	}
	return distinct
}

// words sets the rows' items for a depth, and returns the bits in which their words differ.
func (b *Blobs) words(items []sortItem, rows []int32, depth int) (varying uint64) {
	for i, row := range rows {
		rest := b.At(int(row))[depth:]
		items[i] = sortItem{FirstWord(rest)&^0xFF | uint64(min(len(rest), 8)), row}
		varying |= items[i].word ^ items[0].word
	}
	return varying
}

const lowNibbles = 0x0F0F0F0F0F0F0F0F

// nibbles joins the low halves of a word's bytes.
func nibbles(x uint64) uint64 {
	x &= lowNibbles
	x = (x | x>>4) & 0x00FF00FF00FF00FF
	x = (x | x>>8) & 0x0000FFFF0000FFFF
	return (x | x>>16) & 0xFFFFFFFF
}

const maxDigitBits = 10

// countingSort orders src into dst by some bits of each word.
func countingSort(dst, src []sortItem, shift int, mask uint64) {
	var at [1 << maxDigitBits]int32
	shift, mask = shift&63, mask&(1<<maxDigitBits-1)
	for _, it := range src {
		at[it.word>>shift&mask]++
	}
	var sum int32
	for i, n := range at[:mask+1] {
		at[i], sum = sum, sum+n
	}
	for _, it := range src {
		next := &at[it.word>>shift&mask]
		dst[*next] = it
		*next++
	}
}

// CommonPrefix returns the start of a that b starts with too.
func CommonPrefix(a, b []byte) []byte {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
