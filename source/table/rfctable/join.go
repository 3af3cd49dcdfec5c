package rfctable

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// ask makes one call for a group, and returns only its cells.
func (rd *read) ask(ctx context.Context, g group, where condition, limit int, sorted bool) ([]row, error) {
	q := request{function: rd.function, object: rd.object, where: where, limit: limit, sorted: sorted, delimited: g.delimited}
	for _, at := range g.at {
		q.columns = append(q.columns, rd.columns[at])
	}
	if !g.delimited {
		q.where = and(where, rd.thisCentury())
	}
	rows, err := rd.reader.fetch(ctx, q)
	if err != nil || g.delimited {
		return rows, err
	}
	for i, c := range q.columns {
		if c.kind == fixed && slices.ContainsFunc(rows, func(r row) bool { return strings.HasPrefix(r[i], lostDigits) }) {
			if err := rd.overflowed(ctx, c, rows, i); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

// lead finds rows, and fills in their first group.
func (rd *read) lead(ctx context.Context, where condition, limit int, sorted bool) ([]row, error) {
	g := rd.groups[0]
	rows, err := rd.ask(ctx, g, where, limit, sorted)
	width := len(rd.columns) + len(rd.headers)
	cells := make([]string, len(rows)*width)
	for n, found := range rows {
		rows[n], cells = cells[:width:width], cells[width:]
		g.fill(rows[n], found)
	}
	return rows, err
}

func (g group) fill(whole, cells row) {
	for i, at := range g.at {
		whole[at] = cells[i]
	}
}

// page is rows that have been found, on their way to being whole.
type page struct {
	*read
	// where is the condition that found them.
	where condition
	rows  []row
	// positions finds a row by the identity of its key.
	positions map[string]int
	// doubts holds, by position, why a row must be read again.
	doubts map[int]error
	// turn is 1 more than the group that may change at any time, or 0 for the last. nextTurn names one that has changed.
	turn, nextTurn int
}

var (
	errUnsteady = errors.New("a row is in the reply for some of its columns and never in that for others")
	errRestless = errors.New("a row changes each time between the calls for its columns; `exclude` the columns that keep changing, or read at a quieter time")
)

// complete fills in rows that lead found by scope and span. Calls share no
// snapshot, so those that a later call does not bear out are read again, by
// their keys. One that is gone then is left out.
func (rd *read) complete(ctx context.Context, scope, span condition, rows []row, attempt, turn int) ([]row, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	p := &page{read: rd, where: and(scope, span), rows: rows, doubts: map[int]error{}, turn: turn, nextTurn: turn}
	for _, step := range []func(context.Context) error{p.join, p.restoreDigits, p.findCurrencies} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if len(p.doubts) == 0 {
		return rows, nil
	}
	again, sure := &match{columns: rd.key}, make([]row, 0, len(rows))
	for n, r := range rows {
		if why := p.doubts[n]; why == nil {
			sure = append(sure, r)
		} else if attempt == attempts || len(rd.key) == 0 {
			return nil, why
		} else {
			again.tuples = append(again.tuples, r[:len(rd.key)])
		}
	}
	for part := range again.parts(scope) {
		if part.only != nil {
			part.where = and(part.where, span)
		}
		limit := p.limit()
		found, err := rd.lead(ctx, and(scope, part.where), limit, false)
		if err != nil {
			return nil, err
		} else if len(found) == limit {
			return nil, errUnsteady
		}
		found = slices.DeleteFunc(found, func(r row) bool { return part.only != nil && !part.only[rd.identify(r)] })
		if found, err = rd.complete(ctx, scope, part.where, found, attempt+1, p.nextTurn); err != nil {
			return nil, err
		}
		sure = append(sure, found...)
	}
	return sure, nil
}

func (rd *read) identify(r row) string { return identity(r[:len(rd.key)]) }

// limit leaves room for rows that are new since the page's were found.
func (p *page) limit() int { return len(p.rows) + len(p.rows)/4 + 64 }

// revisit asks for a group of those rows that pass a test. A row that is new
// since the page's were found is passed over, as if it had come after the page.
func (p *page) revisit(ctx context.Context, g group, test condition, each func(n int, cells row)) error {
	if p.positions == nil {
		p.positions = make(map[string]int, len(p.rows))
		for n, r := range p.rows {
			p.positions[p.identify(r)] = n
		}
	}
	if len(p.positions) < len(p.rows) {
		return p.notUnique()
	}
	found, err := p.ask(ctx, g, and(p.where, test), p.limit(), false)
	seen := make([]bool, len(p.rows))
	for _, cells := range found {
		if n, ok := p.positions[p.identify(cells)]; ok {
			if seen[n] {
				return p.notUnique()
			}
			seen[n] = true
			each(n, cells)
		}
	}
	return err
}

// join reads the other groups before and after the pivot. A row in which they have
// stayed the same is the one that was stored when its pivot was read, and no mix of two.
func (p *page) join(ctx context.Context) error {
	if len(p.groups) == 1 {
		return nil
	}
	pivot := (len(p.groups) - 1 + p.turn) % len(p.groups)
	var others []int
	for i := range p.groups {
		if i != pivot {
			others = append(others, i)
		}
	}
	// The first group came with the rows.
	before := slices.DeleteFunc(slices.Clone(others), func(i int) bool { return i == 0 })
	for call, i := range slices.Concat(before, []int{pivot}, others) {
		g, joined := p.groups[i], make([]bool, len(p.rows))
		err := p.revisit(ctx, g, condition{}, func(n int, cells row) {
			if joined[n] = true; call <= len(before) {
				g.fill(p.rows[n], cells)
			} else if !slices.Equal(p.rows[n].pick(g.at), cells) {
				p.doubts[n], p.nextTurn = errRestless, i+1
			}
		})
		if err != nil {
			return err
		}
		for n, ok := range joined {
			if !ok {
				p.doubts[n] = errUnsteady
			}
		}
	}
	return nil
}
