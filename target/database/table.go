//go:build !lite

package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

// table is an entity's table, during one session.
type table struct {
	*dialect
	o            Options
	ctx          context.Context
	stop         context.CancelCauseFunc
	session      session
	schema, name string
}

func (t *table) quoted() string { return t.Quote(t.schema, t.name) }

// bounded ends the session where a call passes the timeout, and keeps the values of rows out of its error.
func (t *table) bounded(call func(context.Context) error) error {
	defer time.AfterFunc(t.o.Timeout, func() {
		t.stop(fmt.Errorf("no answer within %s; end what holds a lock on it, or raise `timeout`", t.o.Timeout))
	}).Stop()
	if err := call(t.ctx); err != nil {
		return cmp.Or(context.Cause(t.ctx), t.Failure(err))
	}
	return nil
}

func (t *table) exec(s statement) error {
	return t.bounded(func(ctx context.Context) error { return t.session.exec(ctx, s) })
}

func (t *table) execAll(texts []string) (err error) {
	for i := 0; err == nil && i < len(texts); i++ {
		err = t.exec(statement{text: texts[i]})
	}
	return err
}

func (t *table) query(s statement) (rows [][]string, err error) {
	err = t.bounded(func(ctx context.Context) (err error) {
		rows, err = t.session.query(ctx, s)
		return err
	})
	return rows, err
}

// ask returns a query's first cell, which is empty where there is no row.
func (t *table) ask(s statement) (string, error) {
	rows, err := t.query(s)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// enter starts a transaction, and finds the schema.
func (t *table) enter() (err error) {
	err = t.bounded(t.session.begin)
	if err == nil {
		err = t.execAll(t.setUp(t.o.Timeout))
	}
	if err == nil && t.schema == "" {
		if t.schema, err = t.ask(statement{text: t.ownSchema}); err == nil && t.schema == "" {
			return errors.New("the user has no schema of its own; set `schema`")
		}
	}
	return err
}

func (t *table) end(commit bool) error {
	return t.bounded(func(ctx context.Context) error { return t.session.end(ctx, commit) })
}

// identify returns what tells a table of the schema from any other, or nothing if it is missing.
func (t *table) identify(name string) (string, error) {
	return t.ask(statement{text: t.identity}.with(t.schema, name))
}

func (t *table) createTable(name string, definitions ...string) error {
	if err := t.exec(sqlf(t.create, t.Quote(t.schema, name), list(definitions), t.Quote("spile_"+rand.Text()))); err != nil {
		return fmt.Errorf("create %s: %w; the schema must exist, and the user needs the right to create tables in it", t.Quote(t.schema, name), err)
	}
	return nil
}

// declared is a column as the database has it.
type declared struct {
	name, spelt string
	// holds has no kind where the column might change a value of any.
	holds record.Type
	// room is the longest value, where there is a limit.
	room int
	// keyPlace counts from 1, and is 0 outside the primary key.
	keyPlace int
	// folds is set where two texts may count as one.
	folds bool
}

func (t *table) describe() (columns []declared, err error) {
	rows, err := t.query(statement{text: t.ColumnsQuery()}.with(t.schema, t.name))
	for _, row := range rows {
		size, _ := strconv.Atoi(row[3])
		scale, _ := strconv.Atoi(cmp.Or(row[4], "-1"))
		keyPlace, _ := strconv.Atoi(row[6])
		c := declared{name: row[0], spelt: row[2], holds: record.Type{Kind: t.kinds[row[1]]}, keyPlace: keyPlace, folds: row[7] != "" && !strings.HasSuffix(row[7], "_BIN2")}
		_, digits, sized := strings.Cut(c.spelt, "(")
		switch kind := c.holds.Kind; {
		case kind == record.Decimal && size < 0:
			c.holds.Precision, c.holds.Scale = 2*record.MaxPrecision, record.MaxPrecision
		case kind == record.Decimal && scale >= 0:
			c.holds.Precision, c.holds.Scale = size, scale
		case kind == record.Decimal, (kind == record.Timestamp || kind == record.TimeMicros) && sized && digits < "6":
			c.holds.Kind = ""
		case (kind == record.Text || kind == record.Binary) && sized:
			c.room = max(size, 0)
		}
		columns = append(columns, c)
	}
	return columns, err
}

// hasRows asks in the order of the key, since PostgreSQL would otherwise wade through the rows that a load has replaced.
func (t *table) hasRows(columns []declared) (bool, error) {
	order := ""
	if key := primaryKey(columns); len(key) > 0 {
		order = " ORDER BY " + t.Quote(key[0])
	}
	first, err := t.ask(sqlf(t.firstRow, t.quoted(), order))
	return first != "", err
}

// primaryKey returns the names of its columns, in the key's order.
func primaryKey(columns []declared) (key []string) {
	for _, c := range slices.SortedFunc(slices.Values(columns), func(a, b declared) int { return a.keyPlace - b.keyPlace }) {
		if c.keyPlace > 0 {
			key = append(key, c.name)
		}
	}
	return key
}

func names(columns []record.Column) (all []string) {
	for _, c := range columns {
		all = append(all, c.Name)
	}
	return all
}

func quoted(p sqlconn.Product, columns []record.Column) (all []string) {
	for _, c := range columns {
		all = append(all, p.Quote(c.Name))
	}
	return all
}
