package sqltable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// clientNames are what SAP's tables and views call their first column where that is the client.
var clientNames = []string{"MANDT", "MANDANT", "CLIENT", "RCLNT", "CLNT", "SAPCLIENT"}

var errNoObject = errors.New("the database shows this user no table or view")

// relation is a table or view.
type relation struct {
	schema, name string
	columns      []*column
	// client is nil unless only one client's rows are read. key lacks it.
	client *column
	key    []*column
}

func (t *relation) String() string { return t.schema + "." + t.name }

// find returns columns by name, in any case.
func (t *relation) find(names ...string) ([]*column, error) {
	found := make([]*column, len(names))
	for i, name := range names {
		at := slices.IndexFunc(t.columns, func(c *column) bool { return c.name == name })
		if at < 0 {
			at = slices.IndexFunc(t.columns, func(c *column) bool { return strings.EqualFold(c.name, name) })
		}
		if at < 0 {
			return nil, fmt.Errorf("%s has no column %q", t, name)
		}
		found[i] = t.columns[at]
	}
	return found, nil
}

func (r *reader) Search(ctx context.Context, pattern source.Pattern, limit int) (found []source.Object, err error) {
	// Each server's LIKE has its own wildcards and its own idea of case, so the names are matched here.
	matches := pattern.Matcher()
	err = r.ask(ctx, func(cells []string) {
		if len(found) < limit && (matches(cells[1]) || strings.Contains(string(pattern), ".") && matches(cells[2])) {
			found = append(found, source.Object{Name: cells[2], Text: cells[3], Note: cells[4]})
		}
	}, r.objects+"\nORDER BY 1, 2")
	return found, err
}

// locate finds the one object that a name can mean. The exact spelling wins over other cases.
func (r *reader) locate(ctx context.Context, object string) (*relation, error) {
	var exact, similar []*relation
	err := r.ask(ctx, func(cells []string) {
		t := &relation{schema: cells[0], name: cells[1]}
		if similar = append(similar, t); t.String() == object {
			exact = append(exact, t)
		}
	}, fmt.Sprintf("SELECT * FROM (%s) o WHERE UPPER(%s) IN (UPPER(%s), UPPER(%s)) ORDER BY 1, 2",
		r.objects, r.Placeholder(1), r.Quote("name"), r.Quote("qualified")), object)
	if len(exact) > 0 {
		similar = exact
	}
	switch {
	case err != nil:
		return nil, err
	case len(similar) == 0:
		return nil, fmt.Errorf("%w %q; `spile search` lists them", errNoObject, object)
	case len(similar) > 1:
		return nil, fmt.Errorf("%q may mean any of %q; give the schema and the name, spelt exactly", object, similar)
	}
	return similar[0], nil
}

func (r *reader) describe(ctx context.Context, object string, timeOfDay record.Kind) (*relation, error) {
	t, err := r.locate(ctx, object)
	if err != nil {
		return nil, err
	}
	number := func(cell string) int {
		n, _ := strconv.Atoi(cmp.Or(cell, "-1"))
		return n
	}
	err = r.ask(ctx, func(cells []string) {
		d := declared{
			name: cells[0], base: cells[1], spelt: cells[2], size: number(cells[3]), scale: number(cells[4]),
			nullable: cells[5] == "1", keyPlace: max(number(cells[6]), 0), collation: cells[7], comment: cells[8],
		}
		c := r.typed(d, cmp.Or(timeOfDay, record.TimeText))
		c.declared = d
		if t.columns = append(t.columns, &c); c.keyPlace > 0 {
			t.key = append(t.key, &c)
		}
	}, r.ColumnsQuery(), t.schema, t.name)
	if err != nil {
		return nil, err
	}
	if len(t.columns) == 0 {
		return nil, fmt.Errorf("the database shows this user no columns of %s", t)
	}
	slices.SortFunc(t.key, func(a, b *column) int { return a.keyPlace - b.keyPlace })
	// A table whose whole key is the client, such as T000, is about clients and belongs to none.
	if first := t.columns[0]; r.client != "" && slices.Contains(clientNames, strings.ToUpper(first.name)) &&
		first.kind.IsText() && !slices.Equal(t.key, t.columns[:1]) {
		t.client, t.key = first, slices.DeleteFunc(t.key, func(c *column) bool { return c == first })
	}
	r.described[t.String()] = t
	return t, nil
}

func (r *reader) Describe(ctx context.Context, object string, options table.Options) (*table.Table, error) {
	t, err := r.describe(ctx, object, options.TimeOfDay)
	if err != nil {
		return nil, err
	}
	out := &table.Table{Name: t.String(), Lengths: map[string]int{}}
	for _, c := range t.columns {
		if c == t.client {
			out.Client, out.Lengths[c.name] = c.name, len(r.client)
			continue
		}
		field := c.field()
		field.Key = c.keyPlace > 0
		out.Fields = append(out.Fields, field)
	}
	for _, c := range t.key {
		if out.Key = append(out.Key, c.name); c.size > 0 && (c.kind.Kind == record.Text || c.kind.Kind == record.Char) {
			out.Lengths[c.name] = c.size
		}
	}
	if r.version != "" {
		err = r.ask(ctx, func(cells []string) { out.Version = cells[0] }, r.version, t.schema, t.name)
	}
	return out, err
}

// relationOf returns what is known of a table, which another reader may have described.
func (r *reader) relationOf(ctx context.Context, t *table.Table) (*relation, error) {
	if known := r.described[t.Name]; known != nil {
		return known, nil
	}
	return r.describe(ctx, t.Name, "")
}
