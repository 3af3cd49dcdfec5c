package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// object is an entity's table or view, in one session.
type object struct {
	source.Settings
	reader Reader
	table  *Table
	// client is the logon's, where the connection names it.
	client string
	// schema has the columns that are read, and omitted the others.
	schema  *record.Schema
	omitted []string
}

// errEnough ends a read early.
var errEnough = errors.New("enough rows")

func (c *Connection) describe(ctx context.Context, r Reader, s source.Settings) (o *object, err error) {
	o = &object{Settings: s, reader: r, client: c.logon.Client}
	o.table, err = o.other(ctx, s.Object)
	return o, err
}

// other describes a table, typed as the entity is.
func (o *object) other(ctx context.Context, name string) (*Table, error) {
	return o.reader.Describe(ctx, name, Options{TimeOfDay: o.TimeOfDay, StoredAmounts: o.Table.StoredAmounts})
}

// sibling describes one of SAP's tables, which is in the entity's schema.
func (o *object) sibling(ctx context.Context, name string) (*Table, error) {
	schema, _ := splitName(o.table.Name)
	return o.other(ctx, schema+name)
}

// splitName leaves the dot with the schema, if there is one.
func splitName(qualified string) (schema, name string) {
	at := strings.LastIndexByte(qualified, '.') + 1
	return qualified[:at], qualified[at:]
}

// choose settles the key and the columns to read.
func (o *object) choose() error {
	var all, wanted []record.Column
	for _, f := range o.table.Fields {
		all = append(all, f.Column)
	}
	whole, err := o.Schema(all, o.table.Key)
	if err != nil {
		return err
	}
	for i, c := range all {
		if o.Wants == nil || o.Wants(c.Name) || slices.Contains(whole.Key, i) {
			wanted = append(wanted, c)
		} else {
			o.omitted = append(o.omitted, c.Name)
		}
	}
	o.schema, err = record.NewSchema(wanted, whole.KeyNames())
	return err
}

// query asks for some of the entity's columns.
func (o *object) query(schema *record.Schema) Query {
	// A cell's size is not known before it is read, and PageBytes bounds the page anyway.
	const leastCellBytes = 8
	q := Query{Table: o.table, Key: schema.KeyNames(), PageRows: o.RowsPerPackage(leastCellBytes * len(schema.Columns)), PageBytes: o.PackageBytes}
	for _, c := range schema.Columns {
		q.Columns = append(q.Columns, c.Name)
	}
	return q
}

// lookup asks for columns of another table, and then for the rest of its key.
func (o *object) lookup(t *Table, columns ...string) Query {
	// Its rows are taken apart, and each may become a part of a condition.
	const mostRows = 10_000
	q := Query{Table: t, Columns: slices.Clone(columns), Key: t.Key, PageRows: min(o.RowsPerPackage(1), mostRows), PageBytes: o.PackageBytes}
	for _, name := range t.Key {
		if !slices.Contains(q.Columns, name) {
			q.Columns = append(q.Columns, name)
		}
	}
	return q
}

// head returns the first rows of a query.
func (o *object) head(ctx context.Context, q Query, limit int) (rows Rows, err error) {
	q.PageRows = limit
	err = o.reader.Read(ctx, q, func(p Page) error {
		for line := range bytes.Lines(p.Rows) {
			if rows, limit = append(rows, line...), limit-1; limit == 0 {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, err
}

func (o *object) firstRows(ctx context.Context, limit int) (*record.Batch, error) {
	rows, err := o.head(ctx, o.query(o.schema), limit)
	if err != nil {
		return nil, err
	}
	return rows.batch(o.schema, record.Load)
}

// field finds a column by its name, in any case.
func (t *Table) field(name string) (source.Field, error) {
	at := slices.IndexFunc(t.Fields, func(f source.Field) bool { return f.Name == name })
	if at < 0 {
		at = slices.IndexFunc(t.Fields, func(f source.Field) bool { return strings.EqualFold(f.Name, name) })
	}
	if at < 0 {
		return source.Field{}, fmt.Errorf("%s has no column %q", t.Name, name)
	}
	return t.Fields[at], nil
}

// names spells columns as the table does.
func (t *Table) names(names ...string) ([]string, error) {
	spelt := make([]string, len(names))
	for i, name := range names {
		f, err := t.field(name)
		if err != nil {
			return nil, err
		}
		spelt[i] = f.Name
	}
	return spelt, nil
}

// link leads from the entity's columns own to the columns other of a table, which may be its own.
type link struct {
	table      *Table
	own, other []string
}

func (o *object) link(ctx context.Context, j source.Join) (l link, err error) {
	key := o.schema.KeyNames()
	if l.table = o.table; j.Table != "" {
		if l.table, err = o.other(ctx, j.Table); err != nil {
			return l, err
		}
	}
	for _, p := range j.On {
		// Only one client is read, so it always matches.
		if !strings.EqualFold(p.Other, l.table.Client) {
			l.own, l.other = append(l.own, p.Own), append(l.other, p.Other)
		}
	}
	switch {
	case l.own != nil:
	case l.table.Name == o.table.Name:
		l.own, l.other = key, key
	case len(l.table.Key) == 0:
		return l, fmt.Errorf("%s has no key, so `on` must say how it joins %s", l.table.Name, o.table.Name)
	default:
		l.own, l.other = l.table.Key, l.table.Key
	}
	if l.own, err = o.table.names(l.own...); err != nil {
		return l, fmt.Errorf("%w; `on: {ITS_COLUMN: COLUMN}` says how it joins %s", err, l.table.Name)
	}
	l.other, err = l.table.names(l.other...)
	return l, err
}

// match asks for the entity's rows that some cells of the other table lead to.
func (l link) match(of *Table, lists [][]string) *Match {
	for i, name := range l.other {
		// A database pads CHAR, and takes that off where it joins one to other text.
		own, _ := of.field(l.own[i])
		if other, _ := l.table.field(name); other.Type.Kind == record.Char && own.Type.Kind != record.Char {
			for _, cells := range lists {
				cells[i] = strings.TrimRight(cells[i], " ")
			}
		}
	}
	return &Match{l.own, distinct(lists)}
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// leading returns the first n cells of each row. It leaves out rows with a null among them, which equals nothing.
func (r Rows) leading(n int) (lists [][]string) {
	for cells := range r.All() {
		if !slices.Contains(cells[:n], nil) {
			lists = append(lists, texts(cells[:n]))
		}
	}
	return lists
}

// texts makes null empty.
func texts(cells []*string) []string {
	list := make([]string, len(cells))
	for i, cell := range cells {
		if cell != nil {
			list[i] = *cell
		}
	}
	return list
}

func distinct(lists [][]string) [][]string {
	slices.SortFunc(lists, slices.Compare)
	return slices.CompactFunc(lists, slices.Equal)
}
