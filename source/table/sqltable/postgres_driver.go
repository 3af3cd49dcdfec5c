//go:build !lite

package sqltable

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spile-agent/spile/source"
)

// postgresSettings fix how values are spelt, whatever the server or the user has
// set. The zone that the session had stays known, for the clock.
const postgresSettings = `SELECT set_config('spile.zone', current_setting('TimeZone'), false);
SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3;
SET bytea_output = 'hex'; SET client_encoding = 'UTF8'; SET default_transaction_read_only = on`

func postgresConfig(s *Server, password string) (*pgconn.Config, error) {
	mode := "prefer"
	if s.verifies() {
		mode = "verify-full"
	}
	address := s.address(map[string]string{"sslmode": mode, "sslrootcert": s.options.CAFile, "application_name": "spile"})
	config, err := pgconn.ParseConfig(address.String())
	if err != nil {
		return nil, err
	}
	if s.options.CAFile != "" && !strings.HasPrefix(address.Query().Get("sslmode"), "verify") {
		return nil, errors.New("ca_file needs sslmode=verify-full or verify-ca, or no sslmode in url")
	}
	config.Password, config.ConnectTimeout = password, cmp.Or(config.ConnectTimeout, logonTimeout)
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 256<<10), w)
	}
	return config, nil
}

func dialPostgres(ctx context.Context, s *Server, password string) (session, error) {
	config, err := postgresConfig(s, password)
	if err != nil {
		return nil, err
	}
	// After some refusals the driver would try again, without TLS or at the next address.
	logon, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	usual := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, e *pgconn.PgError) bool {
		if strings.HasPrefix(e.Code, "28") {
			stop(fmt.Errorf("%w: %s", source.ErrLogonRefused, e.Message))
		}
		return usual(conn, e)
	}
	conn, err := pgconn.ConnectConfig(logon, config)
	if err != nil {
		return nil, cmp.Or(context.Cause(logon), err)
	}
	settings := postgresSettings
	if s.params["row_security"] == "" {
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
	return postgresFailure(p.conn.Exec(ctx, sql).Close())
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
	return postgresFailure(err)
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
	ctx, cancel := context.WithTimeout(context.Background(), logonTimeout)
	defer cancel()
	return p.conn.Close(ctx)
}

// postgresFailure keeps the text of the errors that are about the statement, the rights or the server.
func postgresFailure(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case strings.Contains(e.Message, "row-level security"):
		return fmt.Errorf("%s; give the user BYPASSRLS, or add row_security=on to url to read only the rows that it is shown", e.Message)
	case len(e.Code) > 2 && slices.Contains([]string{"08", "0A", "25", "3D", "3F", "40", "42", "53", "54", "55", "57", "58"}, e.Code[:2]):
		return fmt.Errorf("%s (SQLSTATE %s)", e.Message, e.Code)
	}
	return withheld(postgres.name, e.Code)
}
