package sqltable

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

// statement is SQL with its parameters.
type statement struct {
	text   string
	params []param
	// results is nil for a query of the catalogue, which gives only text and whole numbers.
	results []*column
}

// param is a cell, and the column whose value it is. That is nil for plain text.
type param struct {
	column *column
	cell   string
}

// condition is SQL in which a zero byte stands for each parameter. No name holds one.
type condition struct {
	text   string
	params []param
}

const mark = "\x00"

// join leaves out empty conditions, and is itself empty without others.
func join(op filter.Op, terms ...condition) (all condition) {
	var texts []string
	for _, term := range terms {
		if term.text != "" {
			texts, all.params = append(texts, term.text), append(all.params, term.params...)
		}
	}
	if all.text = strings.Join(texts, " "+strings.ToUpper(string(op))+" "); len(texts) > 1 && op == filter.Or {
		all.text = "(" + all.text + ")"
	}
	return all
}

// ref is qualified, so that ORDER BY never means a result of the same name.
func (d *dialect) ref(c *column) string { return "t." + d.Quote(c.name) }

func (d *dialect) ordered(c *column) string { return c.ordered.of(d.ref(c)) }

// value makes a parameter comparable with a column.
func value(c *column, cell string) condition {
	bound := c.bound
	if c.nearest != nil {
		bound, cell = c.nearest(cell)
	}
	return condition{bound.of(mark), []param{{c, cell}}}
}

// list is some values in brackets.
func list(values []condition) (all condition) {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i], all.params = v.text, append(all.params, v.params...)
	}
	all.text = "(" + strings.Join(texts, ", ") + ")"
	return all
}

func (c condition) after(text string) condition { return condition{text + c.text, c.params} }

// compare tests a column in the server's own order, which is that of its index.
func (d *dialect) compare(c *column, op, cell string) condition {
	return value(c, cell).after(d.ordered(c) + " " + op + " ")
}

func (d *dialect) equal(columns []*column, cells []string) condition {
	terms := make([]condition, len(columns))
	for i, c := range columns {
		terms[i] = d.compare(c, "=", cells[i])
	}
	return join(filter.And, terms...)
}

// beyond holds for the keys after one, as ranges of the key's index.
func (d *dialect) beyond(key []*column, cells []string) condition {
	terms := make([]condition, len(key))
	if d.comparesRows && len(key) > 1 {
		for i, c := range key {
			terms[i] = value(c, cells[i])
		}
		return list(terms).after("(" + d.order(key) + ") > ")
	}
	for i, c := range key {
		terms[i] = join(filter.And, d.equal(key[:i], cells), d.compare(c, ">", cells[i]))
	}
	return join(filter.Or, terms...)
}

// among holds where the columns equal one of some lists of cells.
func (d *dialect) among(columns []*column, lists [][]string) condition {
	terms := make([]condition, len(lists))
	if len(columns) == 1 {
		for i, cells := range lists {
			terms[i] = value(columns[0], cells[0])
		}
		return list(terms).after(d.ordered(columns[0]) + " IN ")
	}
	for i, cells := range lists {
		terms[i] = d.equal(columns, cells)
	}
	return join(filter.Or, terms...)
}

func (d *dialect) nullTests(joined filter.Op, columns []*column, test filter.Op) condition {
	terms := make([]condition, len(columns))
	for i, c := range columns {
		terms[i].text = d.ordered(c) + " " + strings.ToUpper(string(test))
	}
	return join(joined, terms...)
}

var comparisons = map[filter.Op]string{filter.Eq: "=", filter.Ne: "<>", filter.Lt: "<", filter.Le: "<=", filter.Gt: ">", filter.Ge: ">="}

// where spells a filter. Unless it is to be exact, text may be equal in more than its bytes.
func (d *dialect) where(t *relation, e *filter.Expr, exact bool) (condition, error) {
	if e == nil {
		return condition{}, nil
	}
	if e.Op == filter.And || e.Op == filter.Or {
		terms := make([]condition, len(e.Terms))
		for i, term := range e.Terms {
			var err error
			if terms[i], err = d.where(t, term, exact); err != nil {
				return condition{}, err
			}
		}
		return join(e.Op, terms...), nil
	}
	found, err := t.find(e.Column)
	if err != nil {
		return condition{}, err
	}
	c, op, cell := found[0], comparisons[e.Op], e.Value
	switch {
	case e.Op == filter.Null || e.Op == filter.NotNull:
		return d.nullTests(filter.And, found, e.Op), nil
	case op == "":
		return condition{}, fmt.Errorf("%s cannot be tested with %s in the database", c.name, e.Op)
	case c.kind.Kind == record.Char:
		cell = strings.TrimRight(cell, " ")
	case c.kind.Kind == record.TimeMicros:
		if micros, err := strconv.ParseInt(cell, 10, 64); err == nil && (micros == 0 || micros >= 1e6) {
			cell = time.UnixMicro(micros).UTC().Format(time.TimeOnly)
		}
	}
	// Digits, such as SAP's dates, have one order in every collation, and so can use an index.
	digits := cell != "" && strings.Trim(cell, "0123456789") == ""
	native := d.compare(c, op, cell)
	if c.bytewise == "" || !c.opaque && (!exact || digits) {
		return native, nil
	}
	bytewise := condition{c.bytewise.of(d.ref(c)) + " " + op + " " + mark, []param{{cell: cell}}}
	if e.Op == filter.Eq && !c.opaque {
		return join(filter.And, native, bytewise), nil
	}
	return bytewise, nil
}

func (d *dialect) order(key []*column) string {
	names := make([]string, len(key))
	for i, c := range key {
		names[i] = d.ordered(c)
	}
	return strings.Join(names, ", ")
}

// selection is a query of a relation. It has no order without a key, and no limit with 0.
func (d *dialect) selection(t *relation, columns, key []*column, where condition, limit int) *statement {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.selected.of(d.ref(c))
	}
	var sql strings.Builder
	if sql.WriteString("SELECT "); limit > 0 && d.top {
		fmt.Fprintf(&sql, "TOP (%d) ", limit)
	}
	fmt.Fprintf(&sql, "%s FROM %s t", strings.Join(cells, ", "), d.Quote(t.schema, t.name))
	for n, part := range strings.Split(where.text, mark) {
		if n > 0 {
			sql.WriteString(d.Placeholder(n))
		} else if where.text != "" {
			sql.WriteString(" WHERE ")
		}
		sql.WriteString(part)
	}
	if len(key) > 0 {
		sql.WriteString(" ORDER BY " + d.order(key))
	}
	if limit > 0 && !d.top {
		fmt.Fprintf(&sql, " LIMIT %d", limit)
	}
	return &statement{sql.String(), slices.Clip(where.params), columns}
}
