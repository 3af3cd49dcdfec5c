package format

import (
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/spile-agent/spile/record"
)

// Speller spells rows as CSV or JSON. A value that rows share is spelt once. It serves one goroutine.
type Speller struct {
	columns []record.Column
	// before holds what goes before each column's value, and after ends a row.
	before      [][]byte
	null, after string
	value       func(dst []byte, v *record.Vector, i int, t *record.Type) []byte
	// spelt holds each column's rows, and as Blobs its null and then its values.
	spelt []record.Vector

	// The tile is the text of the rows from first on, each from its start to its end.
	tile         []byte
	first        int
	starts, ends []int
}

// NewDelimited returns a speller of values with a delimiter between them.
func NewDelimited(columns []record.Column, delimiter, null string, value func(dst []byte, v *record.Vector, i int, t *record.Type) []byte) *Speller {
	before := slices.Repeat([][]byte{[]byte(delimiter)}, len(columns))
	before[0] = nil
	return &Speller{columns: columns, before: before, null: null, value: value}
}

// Take makes the rows of one vector for each column those that AppendRow spells. They must not change meanwhile.
func (s *Speller) Take(vectors []record.Vector) {
	if s.ends = s.ends[:0]; s.spelt == nil {
		s.spelt = make([]record.Vector, len(s.columns))
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for c, column := range s.columns {
		workers.Go(func() error {
			cells, before := s.spelt[c].Blobs, slices.Grow(slices.Clone(s.before[c]), shortCell)
			cells.Reset()
			cells.Data = append(append(cells.Data, before...), s.null...)
			cells.End()
			for i := range vectors[c].Values() {
				cells.Data = s.value(record.AppendShort(cells.Data, before), &vectors[c], i, &column.Type)
				cells.End()
			}
			cells.Grow(0, shortCell)
			s.spelt[c] = record.Vector{Index: vectors[c].Index, Blobs: cells}
			return nil
		})
	}
	_ = workers.Wait()
}

// AppendRow appends a row, without a line end. It is fastest for rows in order.
func (s *Speller) AppendRow(dst []byte, row int) []byte {
	if row < s.first || row >= s.first+len(s.ends) {
		s.fillTile(row)
	}
	return append(append(dst, s.tile[s.starts[row-s.first]:s.ends[row-s.first]]...), s.after...)
}

// shortCell is the size up to which a cell is moved as whole words.
const shortCell = 32

// fillTile puts some rows together a column at a time, so that each column is read in order.
func (s *Speller) fillTile(first int) {
	const tileRows, tileBytes = 128, 256 << 10
	rows := tileRows
	for c := range s.spelt {
		rows = min(rows, len(s.spelt[c].Index)-first)
	}
	s.first, s.starts, s.ends = first, s.starts[:0], append(s.ends[:0], make([]int, rows)...)
	for c := range s.spelt {
		addSizes(s.ends, s.spelt[c].Index[first:], s.spelt[c].Blobs.Offsets)
	}
	size := 0
	for i := 0; i < rows && size < tileBytes; i++ {
		s.starts = append(s.starts, size)
		size += s.ends[i] + shortCell
	}
	s.tile, s.ends = slices.Grow(s.tile[:0], size)[:size], append(s.ends[:0], s.starts...)
	for c := range s.spelt {
		addCells(s.tile, s.ends, s.spelt[c].Index[first:], &s.spelt[c].Blobs)
	}
}

// Within their caller, these two loops would run out of registers.
//
//go:noinline
func addSizes(sizes []int, index []int32, offsets []uint32) {
	for i, x := range index[:len(sizes)] {
		sizes[i] += int(offsets[x+2] - offsets[x+1])
	}
}

//go:noinline
func addCells(tile []byte, ends []int, index []int32, cells *record.Blobs) {
	data, offsets := cells.Data[:cap(cells.Data)], cells.Offsets
	for i, x := range index[:len(ends)] {
		start, end, at := int(offsets[x+1]), int(offsets[x+2]), ends[i]
		if end-start <= shortCell {
			words := [shortCell]byte(data[start : start+shortCell : start+shortCell])
			*(*[shortCell]byte)(tile[at : at+shortCell : at+shortCell]) = words
		} else {
			copy(tile[at:], data[start:end])
		}
		ends[i] = at + end - start
	}
}
