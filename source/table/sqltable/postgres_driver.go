//go:build !lite

package sqltable

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spile-agent/spile/internal/sqlconn"
)

// postgresSettings fix how values are spelt, whatever the server or the user has
// set. The zone that the session had stays known, for the clock.
const postgresSettings = `SELECT set_config('spile.zone', current_setting('TimeZone'), false);
SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3;
SET bytea_output = 'hex'; SET client_encoding = 'UTF8'; SET default_transaction_read_only = on`

func dialPostgres(ctx context.Context, s *sqlconn.Server, password string) (session, error) {
	conn, err := s.ConnectPostgres(ctx, password)
	if err != nil {
		return nil, err
	}
	settings := postgresSettings
	if s.Param("row_security") == "" {
		// A policy that hides rows is then an error, and not a smaller table.
		settings += "; SET row_security = off"
	}
	p := postgresSession{conn}
	if err := p.exec(ctx, settings); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// postgresSession passes values both ways as the server's own text, which is their cell.
type postgresSession struct{ conn *pgconn.PgConn }

func (p postgresSession) exec(ctx context.Context, sql string) error {
	return sqlconn.Postgres.Failure(p.conn.Exec(ctx, sql).Close())
}

func (p postgresSession) query(ctx context.Context, s *statement, row func([][]byte) error) error {
	params := make([][]byte, len(s.params))
	for i, param := range s.params {
		params[i] = append([]byte{}, param.cell...)
	}
	result := p.conn.ExecParams(ctx, s.text, params, nil, nil, nil)
	for result.NextRow() {
		if err := row(result.Values()); err != nil {
			// Closing the result would read the rest of the table first.
			p.conn.Conn().Close()
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return sqlconn.Postgres.Failure(err)
}

func (p postgresSession) snapshot(ctx context.Context, do func() error) error {
	err := p.exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	if err == nil {
		err = do()
	}
	if err != nil {
		return err
	}
	return p.exec(ctx, "COMMIT")
}

func (p postgresSession) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), sqlconn.LogonTimeout)
	defer cancel()
	return p.conn.Close(ctx)
}
