package record

import (
	"bytes"
	"encoding/binary"
	"math"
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
// keep their order.
func (s *Sorter) Sort(b *Blobs, rows []int32) {
	sorted := min(len(rows), 1)
	for sorted < len(rows) && b.compare(rows[sorted-1], rows[sorted]) <= 0 {
		sorted++
	}
	// A block's base is in order, and is most of its rows.
	if sorted < len(rows)/4*3 {
		sorted = 0
	}
	n := len(rows) - sorted
	s.items = slices.Grow(s.items[:0], 2*n)
	if b.radixSort(rows[sorted:], 0, s.items[:n], s.items[n:2*n]); sorted == 0 {
		return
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

// radixSort sorts rows whose strings share their first depth bytes.
func (b *Blobs) radixSort(rows []int32, depth int, items, spare []sortItem) {
	if len(rows) < 48 {
		slices.SortStableFunc(rows, b.compare)
		return
	}
	shared := b.At(int(rows[0]))[depth:]
	for i := 0; i < len(rows) && len(shared) > 0; i++ {
		if s := b.At(int(rows[i]))[depth:]; !bytes.HasPrefix(s, shared) {
			shared = CommonPrefix(shared, s)
		}
	}
	depth += len(shared)

	var varying uint64
	for i, row := range rows {
		rest := b.At(int(row))[depth:]
		items[i] = sortItem{FirstWord(rest)&^0xFF | uint64(min(len(rest), 8)), row}
		varying |= items[i].word ^ items[0].word
	}
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) != 0 {
			countingSort(spare, items, shift)
			items, spare = spare, items
		}
	}
	for i := range rows {
		rows[i] = items[i].row
	}
	for lo, hi := 0, 1; lo < len(rows); lo, hi = hi, hi+1 {
		for hi < len(rows) && items[hi].word == items[lo].word {
			hi++
		}
		if hi-lo > 1 && byte(items[lo].word) == 8 {
			b.radixSort(rows[lo:hi], depth+7, items[lo:hi], spare[lo:hi])
		}
	}
}

// countingSort orders src into dst by one byte of each word.
func countingSort(dst, src []sortItem, shift int) {
	var at [256]int32
	shift &= 63
	for _, it := range src {
		at[byte(it.word>>shift)]++
	}
	var sum int32
	for i, n := range at {
		at[i], sum = sum, sum+n
	}
	for _, it := range src {
		next := &at[byte(it.word>>shift)]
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
