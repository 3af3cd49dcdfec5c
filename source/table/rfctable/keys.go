package rfctable

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/record/filter"
)

// row is cells. Within a read, the key's come first.
type row []string

// identity is the same for equal cells, and for no others.
func identity(cells []string) string {
	if len(cells) == 1 {
		return cells[0]
	}
	id := make([]byte, 0, 64)
	for _, cell := range cells {
		id = append(append(strconv.AppendInt(id, int64(len(cell)), 10), ':'), cell...)
	}
	return string(id)
}

// bound is a key, or its first cells, that can be written in a condition. An
// empty one leaves a range open.
type bound []string

// key is the columns that identify and order rows.
type key []*column

// compare guesses the database's order. Only the cost of a read depends on that.
func (k key) compare(a, b []string) int {
	for i := range min(len(k), len(a), len(b)) {
		if order := k[i].compare(a[i], b[i]); order != 0 {
			return order
		}
	}
	// A bound of fewer cells is above all keys that start with them.
	return cmp.Compare(min(len(b), len(k)), min(len(a), len(k)))
}

// near returns a row's key, or as much of its start as can be written.
func (k key) near(r row) (b bound, whole bool) {
	for i, c := range k {
		if !c.canWrite(r[i]) {
			if start := strings.TrimRight(writable(r[i], longestLiteral), " "); c.kind == chars && c.canWrite(start) {
				b = append(b, start)
			}
			return b, false
		}
		b = append(b, r[i])
	}
	return b, true
}

// parse reads the Through of an earlier page.
func (k key) parse(cells []string) (b bound, err error) {
	if len(cells) != len(k) {
		return nil, fmt.Errorf("a read cannot go on after a key of %d columns, since its key has %d", len(cells), len(k))
	}
	for i, c := range k {
		p, err := c.place(cells[i])
		if err != nil || p.side != 0 || !c.canWrite(p.stored) {
			return nil, fmt.Errorf("column %s: %w", c.name, cmp.Or(err, errNoLiteral))
		}
		b = append(b, p.stored)
	}
	return b, nil
}

// between is the keys above after, up to and including through. It says all that
// follows for the leading columns, so that the database can use its index.
func (k key) between(after, through bound) condition {
	var same condition
	for len(after) > 1 && len(through) > 1 && after[0] == through[0] {
		same = and(same, k[0].is(filter.Eq, after[0]))
		k, after, through = k[1:], after[1:], through[1:]
	}
	if len(after) > 1 {
		same = and(same, k[0].is(filter.Ge, after[0]))
	}
	if len(through) > 1 {
		same = and(same, k[0].is(filter.Le, through[0]))
	}
	return and(same, k.beyond(after, filter.Gt, filter.Gt), k.beyond(through, filter.Lt, filter.Le))
}

// beyond compares keys with a bound: by op, and in its last column by last.
func (k key) beyond(b bound, op, last filter.Op) condition {
	switch len(b) {
	case 0:
		return condition{}
	case 1:
		return k[0].is(last, b[0])
	}
	return or(k[0].is(op, b[0]), and(k[0].is(filter.Eq, b[0]), k[1:].beyond(b[1:], op, last)))
}

const (
	// mostLines and mostFields keep a request within the builtin driver's 28,000 bytes.
	mostLines, mostFields = 105, 50
	// listLines is what one list of values may take of those lines.
	listLines = 55
)

// batches splits a list into runs whose conditions each fit a request beside scope.
func batches[T any](list []T, scope condition, spell func([]T) condition) iter.Seq2[[]T, condition] {
	room := min(listLines, mostLines-len(scope.lines()))
	return func(yield func([]T, condition) bool) {
		for n := 400; len(list) > 0; n += n/8 + 1 {
			n = min(n, len(list))
			c := spell(list[:n])
			for lines := len(c.lines()); lines > room && n > 1; lines = len(c.lines()) {
				n = max(n*room/lines, 1)
				c = spell(list[:n])
			}
			if !yield(list[:n], c) {
				return
			}
			list = list[n:]
		}
	}
}

// match asks for the rows whose columns hold one of some lists of cells.
type match struct {
	columns key
	tuples  []row
}

// newMatch drops the lists that no row can hold.
func newMatch(columns []*column, values [][]string) (*match, error) {
	m := &match{columns: columns}
	for _, cells := range values {
		if len(cells) != len(columns) || len(cells) == 0 {
			return nil, fmt.Errorf("%d values cannot match %d columns", len(cells), len(columns))
		}
		tuple, fits := make(row, len(cells)), true
		for i, c := range columns {
			p, err := c.place(cells[i])
			if err != nil {
				return nil, fmt.Errorf("column %s: %w", c.name, err)
			}
			tuple[i], fits = p.stored, fits && p.side == 0
		}
		if fits {
			m.tuples = append(m.tuples, tuple)
		}
	}
	return m, nil
}

// part is one request's share of a match.
type part struct {
	where condition
	// only is set where more rows pass than match. It holds the identities of those that do.
	only map[string]bool
}

// parts share no row.
func (m *match) parts(scope condition) iter.Seq[part] {
	listed := m.mostVaried()
	// others orders by all columns but the one that goes in an IN list.
	others := func(a, b row) int {
		return cmp.Or(m.columns.compare(a[:listed], b[:listed]), m.columns[listed+1:].compare(a[listed+1:], b[listed+1:]))
	}
	order := func(a, b row) int { return cmp.Or(others(a, b), m.columns[listed].compare(a[listed], b[listed])) }
	tuples := slices.CompactFunc(slices.SortedFunc(slices.Values(m.tuples), order), func(a, b row) bool { return order(a, b) == 0 })
	spell := func(tuples []row) condition {
		var terms []condition
		for len(tuples) > 0 {
			n := 1
			for n < len(tuples) && others(tuples[0], tuples[n]) == 0 {
				n++
			}
			terms, tuples = append(terms, m.spellRun(tuples[:n], listed)), tuples[n:]
		}
		return or(terms...)
	}
	return func(yield func(part) bool) {
		for run, where := range batches(tuples, scope, spell) {
			p := part{where: where}
			if slices.ContainsFunc(run, m.isRough) {
				p.only = map[string]bool{}
				for _, tuple := range run {
					p.only[identity(tuple)] = true
				}
			}
			if !yield(p) {
				return
			}
		}
	}
}

func (m *match) isRough(tuple row) bool {
	_, whole := m.columns.near(tuple)
	return !whole
}

func (m *match) mostVaried() (at int) {
	most := 0
	for i := range m.columns {
		seen := map[string]bool{}
		for _, tuple := range m.tuples {
			seen[tuple[i]] = true
		}
		if len(seen) >= most {
			at, most = i, len(seen)
		}
	}
	return at
}

// spellRun takes tuples that differ only in the listed column.
func (m *match) spellRun(tuples []row, listed int) condition {
	terms := make([]condition, len(m.columns))
	for i, c := range m.columns {
		run := tuples
		if i != listed {
			run = tuples[:1]
		}
		var cells []string
		terms[i] = never
		for _, tuple := range run {
			if c.canWrite(tuple[i]) {
				cells = append(cells, tuple[i])
			} else {
				// As a pattern, the start of a cell matches at least that cell.
				terms[i] = or(terms[i], c.like(strings.TrimRight(tuple[i], " ")+"%"))
			}
		}
		if cells != nil {
			terms[i] = or(terms[i], c.among(cells))
		}
	}
	return and(terms...)
}
