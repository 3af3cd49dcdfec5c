// Package sqltable is the [table.Reader] for PostgreSQL, SAP HANA and SQL Server.
//
// The reader writes every statement once, from the parts in a dialect. Names
// are quoted and values are bound, so neither becomes syntax. Only the files
// named *_driver.go import a driver, and the build tag lite leaves those out.
package sqltable

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// Options say which database to read. All but Client are those of [sqlconn.Options].
type Options struct {
	URL      string
	Password func(context.Context) (string, error)
	// Client is the SAP client to read, in tables that have a client column.
	Client   string
	Insecure bool
	CAFile   string
}

// Server is a database that can be read.
type Server struct {
	server *sqlconn.Server
	client string
}

// New checks the options. It does not touch the database, and no error quotes the url.
func New(o Options) (*Server, error) {
	server, err := sqlconn.New(sqlconn.Options{URL: o.URL, Password: o.Password, Insecure: o.Insecure, CAFile: o.CAFile})
	switch {
	case err != nil:
		return nil, err
	case !regexp.MustCompile(`^\d{0,3}$`).MatchString(o.Client):
		return nil, errors.New("client must be three digits")
	case o.Client != "":
		o.Client = fmt.Sprintf("%03s", o.Client)
	}
	return &Server{server, o.Client}, nil
}

// Logon names the database in the same way however the url was typed.
func (s *Server) Logon() source.Logon {
	logon := s.server.Logon()
	logon.Client = s.client
	return logon
}

// Open is a [table.Open].
func (s *Server) Open(ctx context.Context) (table.Reader, error) {
	r, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s *Server) open(ctx context.Context) (*reader, error) {
	password, err := s.server.Password(ctx)
	if err != nil {
		return nil, err
	}
	r := newReader(dialects[s.server.Product], s.Logon(), func(ctx context.Context) (session, error) {
		opened, err := dial(ctx, s.server, password)
		return opened, s.server.Explain(err)
	})
	return r, r.with(ctx, func(session) error { return nil })
}
