//go:build !lite

package sqltable

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
)

// standardSession is a session through database/sql.
type standardSession struct {
	// isolation gives a transaction one point in time.
	isolation sql.TxOptions
	// failure keeps values out of an error.
	failure func(error) error
	// large, if set, fetches a value that the driver gives only a handle for.
	large func(handle any, to *[]byte) error

	db   *sql.DB
	conn *sql.Conn
	// on is conn, or its transaction.
	on interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// once keeps database/sql from logging on again by itself.
type once struct {
	driver.Connector
	used atomic.Bool
}

func (o *once) Connect(ctx context.Context) (driver.Conn, error) {
	if o.used.Swap(true) {
		return nil, errors.New("the server closed the connection")
	}
	return o.Connector.Connect(ctx)
}

// open logs on, and runs a statement that sets the session up.
func (s *standardSession) open(ctx context.Context, connector driver.Connector, setUp string) (err error) {
	s.db = sql.OpenDB(&once{Connector: connector})
	logon, cancel := context.WithTimeout(ctx, logonTimeout)
	defer cancel()
	if s.conn, err = s.db.Conn(logon); err != nil {
		return errors.Join(err, s.db.Close())
	}
	s.on = s.conn
	if _, err = s.conn.ExecContext(ctx, setUp); err != nil {
		return errors.Join(err, s.close())
	}
	return nil
}

// scanner takes the values of one column.
type scanner struct {
	*standardSession
	form form
	cell *[]byte
	buf  []byte
}

func (c *scanner) Scan(value any) (err error) {
	if value == nil {
		*c.cell = nil
		return nil
	}
	c.buf, err = appendCell(c.buf[:0], value, c.form)
	if errors.Is(err, errUnknownValue) && c.large != nil {
		var content []byte
		if err = c.large(value, &content); err == nil {
			c.buf, err = appendCell(c.buf, content, c.form)
		}
	}
	*c.cell = c.buf
	return err
}

func (s *standardSession) query(ctx context.Context, st *statement, row func([][]byte) error) error {
	args := make([]any, len(st.params))
	for i, p := range st.params {
		var ok bool
		if args[i], ok = p.argument(); !ok {
			return fmt.Errorf("a value to compare %s with is no %s", p.column.name, p.column.spelt)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := s.on.QueryContext(ctx, st.text, args...)
	if err != nil {
		return s.failure(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return s.failure(err)
	}
	cells, scanners := make([][]byte, len(names)), make([]any, len(names))
	for i := range cells {
		c := &scanner{standardSession: s, cell: &cells[i], buf: []byte{}}
		if scanners[i] = c; st.results != nil {
			c.form = st.results[i].form
		}
	}
	for rows.Next() {
		if err := rows.Scan(scanners...); err != nil {
			return s.failure(err)
		}
		if err := row(cells); err != nil {
			cancel() // or closing would read the rest of the table first
			return err
		}
	}
	return s.failure(rows.Err())
}

func (s *standardSession) snapshot(ctx context.Context, do func() error) error {
	tx, err := s.conn.BeginTx(ctx, &s.isolation)
	if err != nil {
		return s.failure(err)
	}
	s.on = tx
	err = do()
	if s.on = s.conn; err != nil {
		_ = tx.Rollback() // the session is closed next
		return err
	}
	return s.failure(tx.Commit())
}

func (s *standardSession) close() error { return errors.Join(s.conn.Close(), s.db.Close()) }
