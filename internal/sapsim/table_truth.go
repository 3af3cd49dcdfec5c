package sapsim

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Columns returns the column names, without the client.
func (t *Table) Columns() []string { return columnNames(t.spec.Columns[t.first:]) }

// Definition returns the columns with their dictionary types, without the client.
func (t *Table) Definition() []Column { return slices.Clone(t.spec.Columns[t.first:]) }

// Len returns the number of rows in the logon client.
func (t *Table) Len() int {
	defer t.db.lock()()
	return len(t.visible())
}

// Get returns the stored cells of a row, or nil.
func (t *Table) Get(key ...string) Row {
	defer t.db.lock()()
	if r := t.find(t.withKey(key)); r != "" {
		return t.named(r.cells())
	}
	return nil
}

// Rows returns the logon client's committed rows in key order, without the
// client, spelt as [Entity.Rows] spells them. An amount is shifted by TCURX,
// unless its currency is in a row that its own row's columns do not lead to.
func (t *Table) Rows() iter.Seq[[]string] { return t.truth(true) }

// StoredRows is like Rows, but shifts no amount.
func (t *Table) StoredRows() iter.Seq[[]string] { return t.truth(false) }

func (t *Table) truth(shifted bool) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		unlock := t.db.lock()
		rows := slices.Clone(t.visible())
		unlock()
		for _, r := range rows {
			cells := r.cells()
			for i := range cells {
				c := &t.spec.Columns[i]
				if shifted && c.Type == "CURR" {
					cells[i] = movePoint(cells[i], t.currencyDecimals(r, c))
				}
				cells[i] = c.truth([]byte(cells[i]), nil)
			}
			if !yield(cells[t.first:]) {
				return
			}
		}
	}
}

// currencyDecimals says how many of an amount's digits are decimals.
func (t *Table) currencyDecimals(r storedRow, amount *Column) int {
	defer t.db.lock()()
	name, field, _ := strings.Cut(amount.reference, "-")
	holder := t.db.tables[name]
	if holder == nil {
		return amount.Decimals
	}
	if holder != t {
		var key []string
		for _, i := range holder.key[holder.first:] {
			position := t.position(holder.spec.Columns[i].Name)
			if position < 0 {
				return amount.Decimals
			}
			key = append(key, r.cell(position))
		}
		if r = holder.find(holder.withKey(key)); r == "" {
			return amount.Decimals
		}
	}
	tcurx := t.db.tables["TCURX"]
	listed := tcurx.find(tcurx.withKey([]string{r.cell(holder.position(field))}))
	if listed == "" {
		return 2
	}
	decimals, _ := strconv.Atoi(listed.cell(1))
	return decimals
}

// movePoint puts the point of a number before its last so many digits.
func movePoint(number string, decimals int) string {
	digits := strings.TrimLeft(strings.Replace(number, ".", "", 1), "-0")
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	if number[0] == '-' {
		digits = "-" + digits
	}
	return digits[:len(digits)-decimals] + "." + digits[len(digits)-decimals:]
}
