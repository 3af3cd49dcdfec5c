package sapsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	widenedChars = 40
	// addedDigits takes a decimal of 15 digits past what 64 bits hold.
	addedDigits = 8
	mostDigits  = 31
)

// transport replaces the columns with what edit makes of a copy of them. As in
// SAP, it logs no change, and packages that are still to come have the new
// columns.
func (e *Entity) transport(edit func([]Column) []Column) {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	columns := edit(e.Definition())
	e.layout.Store(&columns)
}

// transportColumn is transport for one column, named in any case. It panics if
// there is none.
func (e *Entity) transportColumn(name string, edit func(columns []Column, i int) []Column) {
	e.transport(func(columns []Column) []Column {
		i := slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			panic(fmt.Sprintf("%s has no column %s", e.name, name))
		}
		return edit(columns, i)
	})
}

// AddColumn inserts a CHAR column at a position that counts from 0. It has a
// value in every row.
func (e *Entity) AddColumn(position int, name string) {
	e.transport(func(columns []Column) []Column {
		return slices.Insert(columns, position, e.adopt(char(name, 10, changing(code("N", 6, 1_000_000)))))
	})
}

// AddKeyColumn inserts a CHAR key column after the last key column. Its value
// comes last in the key that [Entity.Insert] returns and [Entity.Update] takes.
func (e *Entity) AddKeyColumn(name string) {
	e.transport(func(columns []Column) []Column {
		position := len(columns)
		for position > 0 && !columns[position-1].Key {
			position--
		}
		part := func(r *row, b []byte) []byte { return appendDigits(append(b, 'K'), r.index%7, 1) }
		return slices.Insert(columns, position, e.adopt(key(char(name, 2, part))))
	})
}

// DropColumn removes a column. Amounts that lose their currency are no longer
// shifted.
func (e *Entity) DropColumn(name string) {
	e.transportColumn(name, func(columns []Column, i int) []Column {
		for j := range columns {
			if columns[j].reference == columns[i].Name {
				columns[j].reference = ""
			}
		}
		return slices.Delete(columns, i, i+1)
	})
}

// MoveColumn takes a column out and inserts it at a position that counts from 0.
func (e *Entity) MoveColumn(name string, position int) {
	e.transportColumn(name, func(columns []Column, i int) []Column {
		c := columns[i]
		return slices.Insert(slices.Delete(columns, i, i+1), position, c)
	})
}

// WidenColumn takes a CHAR to 40 characters, and gives a decimal eight more
// digits before the point, up to 31 in all. Outside the key, rows that are
// inserted or updated later fill the new width. It panics for a column that
// cannot be widened so.
func (e *Entity) WidenColumn(name string) {
	e.transportColumn(name, func(columns []Column, i int) []Column {
		c := &columns[i]
		var wide generator
		switch {
		case c.Type == "CHAR" && c.Length < widenedChars:
			c.Length, wide = widenedChars, hexBytes(widenedChars/2, widenedChars/2)
		case c.kind == kindPacked && !c.isPackedTimestamp() && c.Length < mostDigits:
			c.Length = min(c.Length+addedDigits, mostDigits)
			wide = number(c.Length-c.Decimals, c.Length-c.Decimals, c.Decimals, 10)
		default:
			panic(fmt.Sprintf("%s, a %s of length %d, cannot be widened", name, c.Type, c.Length))
		}
		c.element = fmt.Sprint(c.Type, c.Length)
		c.Domain = c.element
		if !c.Key {
			c.generate = e.fromNowOn(c.generate, changing(wide))
		}
		return columns
	})
}

// fromNowOn uses before for the versions that rows have had so far, and after
// for the rest. The server must be locked.
func (e *Entity) fromNowOn(before, after generator) generator {
	versions, indexes := maps.Clone(e.versions), e.indexes
	return func(r *row, b []byte) []byte {
		if last := versions[r.index]; r.index < indexes && (last == gone || r.version <= last) {
			return before(r, b)
		}
		return after(r, b)
	}
}

// RetypeColumn makes a CHAR outside the key a DATS, with a date in every row.
// It panics for any other column.
func (e *Entity) RetypeColumn(name string) {
	e.transportColumn(name, func(columns []Column, i int) []Column {
		if columns[i].Type != "CHAR" || columns[i].Key {
			panic(name + " is no CHAR outside the key")
		}
		columns[i] = e.adopt(date(columns[i].Name, daysAfter(0, 90)))
		return columns
	})
}
