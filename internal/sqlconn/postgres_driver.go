//go:build !lite

package sqlconn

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
	config.Password, config.ConnectTimeout = password, cmp.Or(config.ConnectTimeout, LogonTimeout)
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 256<<10), w)
	}
	return config, nil
}

// ConnectPostgres logs on to PostgreSQL.
func (s *Server) ConnectPostgres(ctx context.Context, password string) (*pgconn.PgConn, error) {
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
	return conn, nil
}

// postgresFailure keeps the text of the errors that are about the statement, the rights or the server.
func postgresFailure(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case strings.Contains(e.Message, "row-level security"):
		return fmt.Errorf("%s; give the user BYPASSRLS, or add row_security=on to url to read only the rows that it is shown", e.Message)
	case len(e.Code) > 2 && slices.Contains([]string{"08", "0A", "23", "25", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58"}, e.Code[:2]):
		return fmt.Errorf("%s (SQLSTATE %s)", e.Message, e.Code)
	}
	return Postgres.withheld(e.Code)
}
