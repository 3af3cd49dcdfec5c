package sapsim

import (
	"math/bits"
	"slices"
)

// dice is a SplitMix64 stream, cheap enough to seed afresh for every row.
type dice uint64

func (d *dice) roll(n int) int {
	*d += 0x9e3779b97f4a7c15
	high, _ := bits.Mul64(mix(uint64(*d)), uint64(n))
	return int(high)
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const (
	firstDay   = 18701 // 2021-03-15, in days since 1970
	historyLen = 1825
	customers  = 20_000
	// Without a key, one row in so many starts as a copy of the row before it.
	twinEvery = 5
)

// row generates one row at a time into buffers that it reuses.
type row struct {
	entity  *Entity
	columns []Column
	cells   [][]byte
	// currencies holds, for each amount, the position of its currency.
	currencies []int

	index, version int
	// An order and its items agree on these.
	order, customer, day int
	// dice is seeded for the current cell.
	dice dice
}

func (e *Entity) newRow(columns []Column) *row {
	r := &row{entity: e, columns: columns, cells: make([][]byte, len(columns))}
	names := columnNames(columns)
	for _, c := range columns {
		position := -1
		if c.Type == "CURR" {
			position = slices.Index(names, c.reference)
		}
		r.currencies = append(r.currencies, position)
	}
	return r
}

// currency returns the currency of the amount in column i, or nil for any
// other column.
func (r *row) currency(i int) []byte {
	switch position := r.currencies[i]; {
	case position < 0:
		return nil
	case len(r.cells[position]) == 0:
		return []byte{}
	default:
		return r.cells[position]
	}
}

func (r *row) seek(index, version int) {
	e := r.entity
	perOrder := max(e.perOrder, 1)
	orders := max(e.rows/perOrder, 1)
	r.index, r.version, r.order = index, version, index/perOrder
	r.day = firstDay + min(r.order, orders)*historyLen/orders
	// A few customers place most of the orders.
	d := dice(mix(e.seed + uint64(r.order)))
	r.customer = d.roll(1 + d.roll(1+d.roll(customers)))
}

func (r *row) fill(ch change) {
	e := r.entity
	if e.noKey && ch.index%twinEvery == 1 {
		ch.index--
	}
	r.seek(ch.index, ch.version)
	var edge values
	if ch.index < len(e.edges) {
		edge = e.edges[ch.index]
	}
	rowSeed := mix(^e.seed + uint64(ch.index))
	for i := range r.columns {
		c, cell := &r.columns[i], r.cells[i][:0]
		r.dice = dice(rowSeed + uint64(c.origin)<<32)
		if ch.version == gone && !c.Key {
			r.cells[i] = append(cell, c.initial()...)
		} else if value, ok := edge[c.Name]; ok && c.origin < len(e.original) {
			r.cells[i] = append(cell, value...)
		} else {
			r.cells[i] = c.generate(r, cell)
		}
	}
}
