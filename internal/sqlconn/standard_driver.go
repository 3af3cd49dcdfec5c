//go:build !lite

package sqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"
)

// LogonTimeout bounds a logon, unless the url does.
const LogonTimeout = 30 * time.Second

func (Product) built() error { return nil }

// Failure keeps the values of rows and parameters out of a driver's error.
func (p Product) Failure(err error) error {
	return map[Product]func(error) error{Postgres: postgresFailure, HANA: hanaFailure, SQLServer: sqlServerFailure}[p](err)
}

// Link is one connection through database/sql.
type Link struct {
	*sql.Conn
	db *sql.DB
}

// Connect logs on to SAP HANA or SQL Server.
func (s *Server) Connect(ctx context.Context, password string) (*Link, error) {
	connectorOf, refusal := sqlServerConnector, sqlServerRefusal
	if s.Product == HANA {
		connectorOf, refusal = hanaConnector, hanaRefusal
	}
	connector, err := connectorOf(s, password)
	if err != nil {
		return nil, err
	}
	link, err := NewLink(ctx, connector)
	return link, refusal(err)
}

// NewLink logs on through a connector.
func NewLink(ctx context.Context, connector driver.Connector) (*Link, error) {
	db := sql.OpenDB(&once{Connector: connector})
	logon, cancel := context.WithTimeout(ctx, LogonTimeout)
	defer cancel()
	conn, err := db.Conn(logon)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Link{conn, db}, nil
}

// Close logs off.
func (l *Link) Close() error { return errors.Join(l.Conn.Close(), l.db.Close()) }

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
