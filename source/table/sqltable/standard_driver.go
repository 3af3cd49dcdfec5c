//go:build !lite

package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	hdb "github.com/SAP/go-hdb/driver"

	"github.com/spile-agent/spile/internal/sqlconn"
)

// standardSession is a session through database/sql.
type standardSession struct {
	// isolation gives a transaction one point in time.
	isolation sql.TxOptions
	// failure keeps values out of an error.
	failure func(error) error
	// large, if set, fetches a value that the driver gives only a handle for.
	large func(handle any, to *[]byte) error

	conn *sqlconn.Link
	// on is conn, or its transaction.
	on interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// sqlServerSettings read from row versions where the database keeps them, and so neither wait for writers nor hold them up.
const sqlServerSettings = `SET DEADLOCK_PRIORITY LOW; SET TEXTSIZE 2147483647;
IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND snapshot_isolation_state = 1) SET TRANSACTION ISOLATION LEVEL SNAPSHOT`

// openStandard sets a link up for reading.
func openStandard(ctx context.Context, p sqlconn.Product, link *sqlconn.Link) (session, error) {
	s := &standardSession{isolation: sql.TxOptions{Isolation: sql.LevelSnapshot}, failure: p.Failure, conn: link, on: link}
	setUp := sqlServerSettings
	if p == sqlconn.HANA {
		s.isolation, s.large, setUp = sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, hdb.ScanLobBytes, "SET TRANSACTION READ ONLY"
	}
	if _, err := link.ExecContext(ctx, setUp); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	return s, nil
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

func (s *standardSession) close() error { return s.conn.Close() }
