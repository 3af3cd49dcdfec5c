package sapsim

import (
	"iter"
	"sort"
)

// candidates is a run of rows that the key could not rule out, and what is left
// to test for them.
type candidates struct {
	rows []storedRow
	test condition
}

// narrow halves rows until their keys decide all of a condition that keys can,
// and yields the runs that remain in key order. It reports whether to go on.
func (t *Table) narrow(rows []storedRow, c condition, yield func(candidates) bool) bool {
	if len(rows) == 0 {
		return true
	}
	k := keyRange{first: rows[0], last: rows[len(rows)-1]}
	for k.shared < len(t.key) && k.first.cell(t.key[k.shared]) == k.last.cell(t.key[k.shared]) {
		k.shared++
	}
	rest, keyed := c.within(k)
	switch half := len(rows) / 2; {
	case rest == constant(false):
		return true
	// Short runs are scanned, so that a condition which no index would serve
	// counts as examining every row.
	case !keyed || len(rows) <= 4:
		return yield(candidates{rows, rest})
	default:
		return t.narrow(rows[:half], rest, yield) && t.narrow(rows[half:], rest, yield)
	}
}

func (t *Table) inKeyOrder(c condition) iter.Seq2[storedRow, condition] {
	return func(yield func(storedRow, condition) bool) {
		t.narrow(t.visible(), c, func(run candidates) bool {
			for _, r := range run.rows {
				if !yield(r, run.test) {
					return false
				}
			}
			return true
		})
	}
}

// scattered visits the candidates in an order that differs from call to call.
func (t *Table) scattered(c condition) iter.Seq2[storedRow, condition] {
	return func(yield func(storedRow, condition) bool) {
		var runs []candidates
		var ends []int
		total := 0
		t.narrow(t.visible(), c, func(run candidates) bool {
			total += len(run.rows)
			runs, ends = append(runs, run), append(ends, total)
			return true
		})
		// A stride with no factor in common with the total reaches each row once.
		at, stride := t.db.dice.roll(total), 1+t.db.dice.roll(total)
		for commonFactor(stride, total) > 1 && total > 0 {
			stride++
		}
		for range total {
			at = (at + stride) % total
			n := sort.SearchInts(ends, at+1)
			if run := runs[n]; !yield(run.rows[len(run.rows)-(ends[n]-at)], run.test) {
				return
			}
		}
	}
}

func commonFactor(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// choose returns the rows that a request gets.
func (t *Table) choose(c condition, r TableRequest) (rows []storedRow) {
	db := t.db
	defer db.lock()()
	order := t.scattered
	if r.Sorted || db.switches.LowestKeysFirst {
		order = t.inKeyOrder
	}
	for candidate, test := range order(c) {
		db.examined++
		if !test.holds(candidate) {
			continue
		}
		if r.Skip--; r.Skip >= 0 {
			continue
		}
		if rows = append(rows, candidate); len(rows) == r.Count {
			break
		}
	}
	if !r.Sorted {
		for i := range rows {
			j := db.dice.roll(i + 1)
			rows[i], rows[j] = rows[j], rows[i]
		}
	}
	return rows
}
