package sqltable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source/table"
)

// matchBatch is the most lists of a [table.Match] in one statement. More cost the planner more than they save.
const matchBatch = 250

// read is one [table.Reader.Read].
type read struct {
	*reader
	table        *relation
	columns, key []*column
	// parts are conditions that no row passes twice, and that together ask for all rows.
	parts []condition
	// nullable are the key's columns that may be null in those rows.
	nullable []*column
	// resumable is set where the rows come in the key's order throughout.
	resumable bool
	page      page
}

func (r *reader) Read(ctx context.Context, q table.Query, deliver func(table.Page) error) error {
	x, err := r.plan(ctx, q)
	if err != nil {
		return err
	}
	x.page = page{maxRows: cmp.Or(q.PageRows, 50_000), maxBytes: min(cmp.Or(q.PageBytes, r.pageBytes), r.pageBytes), deliver: deliver}
	if len(x.key) == 0 {
		err = x.fromSnapshot(ctx)
	} else {
		err = x.byKey(ctx, q.After)
	}
	if err != nil {
		return err
	}
	return x.page.flush()
}

func (r *reader) plan(ctx context.Context, q table.Query) (*read, error) {
	t, err := r.relationOf(ctx, q.Table)
	if err != nil {
		return nil, err
	}
	columns, columnsErr := t.find(q.Columns...)
	key, keyErr := t.find(q.Key...)
	where, whereErr := r.where(t, q.Where, true)
	hint, hintErr := r.where(t, q.Hint.Weaken(func(test filter.Expr) *filter.Expr {
		if c, err := t.find(test.Column); err != nil || c[0].opaque {
			return nil
		}
		return &test
	}), false)
	switch err := cmp.Or(columnsErr, keyErr, whereErr, hintErr); {
	case err != nil:
		return nil, err
	case len(columns) == 0 || !includes(columns, key) || len(q.After) > 0 && len(q.After) != len(key):
		return nil, fmt.Errorf("the read of %s lacks a column of its key", t)
	}
	if t.client != nil {
		where = join(filter.And, r.compare(t.client, "=", r.client), where)
	}
	// A hint may be left out, so it gives way to the parameters that are needed.
	if len(hint.params) <= r.maxParams/4 {
		where = join(filter.And, where, hint)
	}
	x := &read{reader: r, table: t, columns: columns, key: key, parts: []condition{where}, resumable: q.Match == nil}
	var matched []*column
	if q.Match != nil {
		if matched, err = t.find(q.Match.Columns...); err != nil {
			return nil, err
		}
		x.parts = x.batches(where, matched, q.Match.Values)
	}
	x.nullable = slices.DeleteFunc(slices.Clone(key), func(c *column) bool { return !c.nullable || slices.Contains(matched, c) })
	return x, nil
}

func includes(all, some []*column) bool {
	return !slices.ContainsFunc(some, func(c *column) bool { return !slices.Contains(all, c) })
}

// batches cuts a match to fit the server's limit on parameters.
func (x *read) batches(where condition, columns []*column, lists [][]string) (parts []condition) {
	lists = slices.CompactFunc(slices.SortedFunc(slices.Values(lists), slices.Compare), slices.Equal)
	room := x.maxParams - len(where.params) - len(x.key)*(len(x.key)+1)/2
	for batch := range slices.Chunk(lists, max(min(room/max(len(columns), 1), matchBatch), 1)) {
		parts = append(parts, join(filter.And, where, x.among(columns, batch)))
	}
	return parts
}

// stream takes all rows of one statement, and hands on pages while that is open.
func (x *read) stream(ctx context.Context, on session, where condition) error {
	return on.query(ctx, x.selection(x.table, x.columns, nil, where, 0), func(cells [][]byte) error {
		if x.page.add(cells); x.page.full() {
			return x.page.flush()
		}
		return nil
	})
}

func (x *read) fromSnapshot(ctx context.Context) error {
	return x.with(ctx, func(on session) error {
		return on.snapshot(ctx, func() error {
			for _, part := range x.parts {
				if err := x.stream(ctx, on, part); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// byKey gives the rows with a null in their key first, since no comparison finds
// them. So they are before every key that a read can resume from.
func (x *read) byKey(ctx context.Context, after []string) error {
	for _, part := range x.parts {
		if len(x.nullable) > 0 && len(after) == 0 {
			nulls := join(filter.And, part, x.nullTests(filter.Or, x.nullable, filter.Null))
			if err := x.with(ctx, func(on session) error { return x.stream(ctx, on, nulls) }); err != nil {
				return err
			}
		}
		if err := x.inOrder(ctx, join(filter.And, part, x.nullTests(filter.And, x.nullable, filter.NotNull)), after); err != nil {
			return err
		}
	}
	return nil
}

// inOrder asks for the rows after the last key until none are left. No statement is open while a page is handed on.
func (x *read) inOrder(ctx context.Context, where condition, after []string) error {
	for {
		rest := where
		if len(after) > 0 {
			rest = join(filter.And, where, x.beyond(x.key, after))
		}
		limit, taken, dropped := x.page.room(), 0, false
		err := x.query(ctx, x.selection(x.table, x.columns, x.key, rest, limit), func(cells [][]byte) error {
			if dropped = dropped || x.page.overfull(); !dropped {
				x.page.add(cells)
				taken++
			}
			return nil
		})
		if err != nil || taken == 0 {
			return err
		}
		more := dropped || taken == limit
		last, err := x.lastKey()
		if err == nil && more {
			err = x.checkCut(ctx, where, after, last)
		}
		if after = last; x.resumable {
			x.page.through = last
		}
		if err == nil && x.page.full() {
			err = x.page.flush()
		}
		if err != nil || !more {
			return err
		}
	}
}

func (x *read) lastKey() ([]string, error) {
	cells, key := x.page.lastRow(), make([]string, len(x.key))
	for i, c := range x.key {
		cell := cells[slices.Index(x.columns, c)]
		if cell == nil {
			return nil, fmt.Errorf("%s of %s has become nullable during the read", c.name, x.table)
		}
		key[i] = *cell
	}
	return key, nil
}

// checkCut fails where the rows after a key are not all the rows that are left.
func (x *read) checkCut(ctx context.Context, where condition, before, last []string) error {
	// SQL Server's driver puts U+FFFD for half a surrogate pair, so such a key may not be the stored one.
	if slices.Equal(before, last) || x.dialect == sqlServer && strings.ContainsRune(strings.Join(last, ""), utf8.RuneError) {
		return fmt.Errorf("a key of %s does not read back as it is stored, so the read cannot go on after it; choose another `key`", x.table)
	}
	if len(x.table.key) > 0 && includes(x.key, x.table.key) {
		return nil
	}
	// Only the server knows which keys its collation takes for equal.
	rows := 0
	err := x.query(ctx, x.selection(x.table, x.key, nil, join(filter.And, where, x.equal(x.key, last)), 2), func([][]byte) error {
		rows++
		return nil
	})
	if rows > 1 {
		err = errors.Join(err, fmt.Errorf("the key (%s) is not unique in %s; set `key:` to columns that are unique together, or to `none`",
			strings.Join(names(x.key), ", "), x.table))
	}
	return err
}

func names(columns []*column) (all []string) {
	for _, c := range columns {
		all = append(all, c.name)
	}
	return all
}
