package rfctable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// keylessRows and keylessBytes bound the one reply that holds an object without a key.
const keylessRows, keylessBytes = 50_000, 64 << 20

// scan reads the rows of one condition, a key range at a time. After [errReplan]
// it can be run again.
type scan struct {
	*read
	scope condition
	// only is as in [part].
	only map[string]bool
	// done is the key up to which all rows have been delivered.
	done bound
}

func (s *scan) run(ctx context.Context) error {
	if err := s.checkCentury(ctx, s.scope); err != nil {
		return err
	}
	if len(s.key) == 0 {
		return s.atOnce(ctx)
	}
	n := max(min(cmp.Or(s.pageRows, mostRows), mostRows, replyBytes/s.rowBytes()), 1)
	if s.sortable() {
		if finished, err := s.byOrder(ctx, n); finished || err != nil {
			return err
		}
	}
	return s.byRanges(ctx, n)
}

func (s *scan) atOnce(ctx context.Context) error {
	n := min(keylessRows, keylessBytes/s.rowBytes())
	rows, err := s.lead(ctx, s.scope, n+1, false)
	if err != nil {
		return err
	}
	if len(rows) > n {
		return fmt.Errorf("it has no key, and more than the %d rows that one call can give; set `key`", n)
	}
	return s.finish(ctx, rows, nil, false)
}

// sortable tells whether GET_SORTED orders by the read's key. It fails for a view
// whose key is not its first columns, and can where that is all of them.
func (s *scan) sortable() bool {
	o := s.object
	return s.function.sorts && slices.Equal(s.key, o.key) &&
		(!o.isView() || len(o.key) < len(o.columns) && slices.Equal(o.key, o.columns[:len(o.key)]))
}

// byOrder pages by "key > last". It gives up where it cannot see that the rows
// are sorted, so that neither a collation nor a function that ignores GET_SORTED loses any.
func (s *scan) byOrder(ctx context.Context, n int) (finished bool, err error) {
	// A reply of very few rows would often be in order by chance.
	const leastEvidence = 16
	for {
		limit := max(n+1, leastEvidence)
		rows, err := s.lead(ctx, and(s.scope, s.key.between(s.done, nil)), limit, true)
		if err != nil {
			return false, err
		}
		if !slices.IsSortedFunc(rows, func(a, b row) int { return s.key.compare(a, b) }) {
			return false, nil
		}
		if len(rows) <= n {
			return true, s.finishLast(ctx, rows)
		}
		// The row after the page shows that no other has its last key.
		end := n
		for ; end > 0; end-- {
			if s.endsPage(rows[end-1]) && s.key.compare(rows[end-1], rows[end]) != 0 {
				break
			}
		}
		if end == 0 {
			return false, nil
		}
		if err := s.finish(ctx, rows[:end], bound(rows[end-1][:len(s.key)]), true); err != nil {
			return false, err
		}
	}
}

// finishLast closes the last range of sorted rows, so that new ones stay out of it.
func (s *scan) finishLast(ctx context.Context, rows []row) error {
	if len(rows) > 0 && s.endsPage(rows[len(rows)-1]) {
		return s.finish(ctx, rows, bound(rows[len(rows)-1][:len(s.key)]), true)
	}
	return s.finish(ctx, rows, nil, false)
}

// endsPage tells whether a condition on this key cuts sorted rows exactly after
// it. An initial value may be a NULL, which sorts apart.
func (s *scan) endsPage(r row) bool {
	for i, c := range s.key {
		if !c.canWrite(r[i]) || c.nullable && r[i] == c.initial() {
			return false
		}
	}
	return true
}

// byRanges needs no order. It asks for the keys up to a pivot, and takes the rows
// only if they are all there. A reply that is full yields more pivots.
//
// Any pivots give the right rows, since done moves only to one that the database
// has shown to be above it, by having rows between them.
func (s *scan) byRanges(ctx context.Context, n int) error {
	pivots := pivots{pageRows: n}
	// failed holds the pivots that were too near to done, or too far from it.
	failed := map[string]bool{}
	for {
		through := pivots.next()
		rows, err := s.lead(ctx, and(s.scope, s.key.between(s.done, through.bound)), n+1, false)
		switch {
		case err != nil:
			return err
		case len(rows) > n:
			failed[through.id()] = true
			if !pivots.split(s.sample(rows, failed)) {
				return s.unsplittable(rows)
			}
			continue
		case through.bound == nil:
			return s.finish(ctx, rows, nil, false)
		case len(rows) == 0:
			failed[through.id()] = true
		default:
			if err := s.finish(ctx, rows, through.bound, through.isKey); err != nil {
				return err
			}
			clear(failed)
		}
		pivots.passed(len(rows))
	}
}

// sample returns the new pivots that some rows offer, in their likely order.
func (s *scan) sample(rows []row, failed map[string]bool) (found []pivot) {
	for _, r := range rows {
		// A pivot outlives the reply, whose lines it must not keep in memory.
		b, whole := s.key.near(r)
		for i := range b {
			b[i] = strings.Clone(b[i])
		}
		if p := (pivot{b, whole}); b != nil && !failed[p.id()] {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b pivot) int { return s.key.compare(a.bound, b.bound) })
	return slices.CompactFunc(found, func(a, b pivot) bool { return slices.Equal(a.bound, b.bound) })
}

func (s *scan) unsplittable(rows []row) error {
	for i, c := range s.key {
		if slices.ContainsFunc(rows, func(r row) bool { return !c.canWrite(r[i]) }) {
			return fmt.Errorf("over %d rows differ only from key column %s on, whose values cannot be written in SAP's WHERE condition; raise `package_rows`", len(rows)-1, c.name)
		}
	}
	return s.notUnique()
}

func (rd *read) notUnique() error {
	var names []string
	for _, c := range rd.key {
		names = append(names, c.name)
	}
	return fmt.Errorf("the key (%s) is not unique; set `key`", strings.Join(names, ", "))
}

// finish completes and delivers the rows of the range from done to through.
func (s *scan) finish(ctx context.Context, rows []row, through bound, isKey bool) error {
	rows, err := s.complete(ctx, s.scope, s.key.between(s.done, through), rows, 1, 0)
	if err != nil {
		return err
	}
	s.done = through
	if !isKey || s.match != nil {
		through = nil
	}
	wanted := rows[:0]
	for _, r := range rows {
		if s.only == nil || s.only[identity(r.pick(s.matched))] {
			wanted = append(wanted, s.business(r))
		}
	}
	return s.deliver(wanted, through)
}
