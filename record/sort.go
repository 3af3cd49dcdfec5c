package record

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// sortItem is a row and a word of its key: seven bytes, then how many bytes
// are left, up to eight.
type sortItem struct {
	word uint64
	row  int32
}

// Sort orders rows, which are positions in b, by their strings. Equal strings
// keep their order.
func (b *Blobs) Sort(rows []int32) {
	if slices.IsSortedFunc(rows, b.compare) {
		return
	}
	b.radixSort(rows, 0, make([]sortItem, len(rows)), make([]sortItem, len(rows)))
}

func (b *Blobs) compare(i, j int32) int { return bytes.Compare(b.At(int(i)), b.At(int(j))) }

// radixSort sorts rows whose strings share their first depth bytes.
func (b *Blobs) radixSort(rows []int32, depth int, items, spare []sortItem) {
	if len(rows) < 48 {
		slices.SortStableFunc(rows, b.compare)
		return
	}
	shared := b.At(int(rows[0]))[depth:]
	for _, row := range rows {
		if s := b.At(int(row))[depth:]; !bytes.HasPrefix(s, shared) {
			shared = CommonPrefix(shared, s)
		}
	}
	depth += len(shared)

	var varying uint64
	for i, row := range rows {
		var word [8]byte
		rest := b.At(int(row))[depth:]
		copy(word[:7], rest)
		word[7] = byte(min(len(rest), 8))
		items[i] = sortItem{binary.BigEndian.Uint64(word[:]), row}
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
