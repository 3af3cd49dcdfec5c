package record

import "slices"

// Op is what happened to a row. The values are stored in the state.
type Op byte

// The operations.
const (
	Load    Op = 'L' // a row of a full read
	Insert  Op = 'I'
	Update  Op = 'U' // from a source, it may be an insert too
	Delete  Op = 'D'
	Archive Op = 'A' // gone from the source by archiving
	// Optional is a row of a full read that replaces a stored row, and is not
	// wanted where there is none.
	Optional Op = 'O'
	// Expel takes a row out that is no longer wanted, whatever becomes of deletes.
	Expel Op = 'X'
	// Kept is a row that is gone from the source, and stays.
	Kept Op = 'K'
)

// Removes tells whether the row is gone. Such a row has only its key.
func (o Op) Removes() bool { return o == Delete || o == Archive || o == Expel }

// Heads is what a merge needs to know of each row.
type Heads struct {
	Keys Blobs
	Ops  []Op
	// Rejected counts the values of each row that could not be converted.
	Rejected []uint16
}

// Len returns the number of rows.
func (h *Heads) Len() int { return len(h.Ops) }

// Append adds the rows of src.
func (h *Heads) Append(src *Heads) {
	h.Keys.Append(&src.Keys)
	h.Ops = append(h.Ops, src.Ops...)
	h.Rejected = append(h.Rejected, src.Rejected...)
}

// Pick returns the given rows.
func (h *Heads) Pick(rows []int32) (out Heads) {
	for _, row := range rows {
		out.Keys.Add(h.Keys.At(int(row)))
		out.Ops, out.Rejected = append(out.Ops, h.Ops[row]), append(out.Rejected, h.Rejected[row])
	}
	return out
}

// Batch is rows in arrival order, column by column.
type Batch struct {
	Schema *Schema
	Heads
	// Vectors holds one vector for each of Schema.Stored.
	Vectors []Vector
	// Counters is set on rows for a reader of changes. It holds the counter of each row's sequence.
	Counters []uint64
	memory   *Batch
}

// Size returns about how many bytes the rows take in memory.
func (b *Batch) Size() int {
	n := b.Keys.size() + 3*b.Len()
	for i := range b.Vectors {
		n += b.Vectors[i].size()
	}
	return n
}

// LargestColumn returns the share of Size that the largest vector has.
func (b *Batch) LargestColumn() (n int) {
	for i := range b.Vectors {
		n = max(n, b.Vectors[i].size())
	}
	return n
}

// BlankRemoved leaves each removed row only its key.
func (b *Batch) BlankRemoved() {
	for i := range b.Schema.Columns {
		for row, op := range b.Ops {
			if op.Removes() && !slices.Contains(b.Schema.Key, i) {
				b.Vectors[i].Index[row] = Null
			}
		}
	}
}

// Stamp gives each row a moment after the first, in microseconds, if there is a column for that.
func (b *Batch) Stamp(first int64) {
	i := slices.IndexFunc(b.Schema.Columns, func(c Column) bool { return c.Stamp })
	if i < 0 {
		return
	}
	b.Vectors[i] = Vector{}
	for row := range b.Len() {
		b.Vectors[i].Index, b.Vectors[i].Ints = append(b.Vectors[i].Index, int32(row)), append(b.Vectors[i].Ints, first+int64(row))
	}
}

// Select returns the rows that keep accepts, and none of the others' values.
func (b *Batch) Select(keep func(row int) bool) *Batch {
	var rows []int32
	for row := range b.Len() {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == b.Len() {
		return b
	}
	out := &Batch{Schema: b.Schema, Heads: b.Pick(rows), Vectors: make([]Vector, len(b.Vectors))}
	g, picks := Gatherer{}, PicksOf(rows)
	for i := range b.Vectors {
		g.Gather(&out.Vectors[i], &b.Vectors[i], picks)
	}
	return out
}

// Spelt spells a cell, or returns false for null. One that could not be
// converted is spelt as the source sent it.
func (b *Batch) Spelt(row, column int) (string, bool) {
	if raw, rejected := b.Rejection(row, column); rejected {
		return raw, true
	}
	return b.Vectors[column].Format(row, b.Schema.Columns[column].Type)
}

// KeyCells spells a row's key as [Schema.EncodeKey] reads it.
func (b *Batch) KeyCells(row int) []string {
	cells := make([]string, len(b.Schema.Key))
	for i, k := range b.Schema.Key {
		cells[i], _ = b.Spelt(row, k)
	}
	return cells
}
