//go:build !lite

// Package database keeps an entity in a table of PostgreSQL, SAP HANA or SQL Server.
//
// A publication is one transaction. It starts by locking the table's row in
// spile_tables, and ends by storing the cursor there, so a change arrives exactly once.
package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/target"
)

// Mode says what a table holds.
type Mode string

// The modes.
const (
	Upsert  Mode = "upsert"  // the present rows
	History Mode = "history" // a row for each change
)

// Options are the target's settings.
type Options struct {
	sqlconn.Options
	// Schema is the user's own where it is empty. Table may hold {entity}.
	Schema, Table string
	Mode          Mode
	// Truncate lets a table that spile did not create be emptied and altered.
	Truncate bool
	// Timeout bounds each statement.
	Timeout time.Duration
}

// Defaults returns all settings but the logon.
func Defaults() Options { return Options{Table: "{entity}", Mode: Upsert, Timeout: 15 * time.Minute} }

// Target is a schema, with a table for each entity.
type Target struct {
	o       Options
	server  *sqlconn.Server
	dialect *dialect
	dial    func(ctx context.Context, password string) (session, error)
}

// New checks the options, and does not touch the database.
func New(o Options) (*Target, error) {
	server, err := sqlconn.New(o.Options)
	if err != nil {
		return nil, err
	}
	t := &Target{o: o, server: server, dialect: dialectOf(server.Product)}
	t.dial = func(ctx context.Context, password string) (session, error) {
		if server.Product == sqlconn.Postgres {
			conn, err := server.ConnectPostgres(ctx, password)
			return &postgresSession{conn: conn}, err
		}
		link, err := server.Connect(ctx, password)
		return &standardSession{Product: server.Product, link: link}, err
	}
	switch {
	case o.Table == "" || strings.ContainsAny(t.table(""), "{}"):
		return nil, fmt.Errorf("table must be a name, in which only {entity} is replaced, and is %q", o.Table)
	case o.Timeout <= 0:
		return nil, errors.New("timeout must be more than zero")
	}
	return t, cmp.Or(t.dialect.checkName(o.Schema, "choose another `schema`"), t.dialect.checkName(t.table(""), "choose another `table`"))
}

func (t *Target) table(entity string) string {
	return strings.ReplaceAll(t.o.Table, "{entity}", entity)
}

func (t *Target) location(entity string) string {
	if t.o.Schema == "" {
		return t.dialect.Quote(t.table(entity))
	}
	return t.dialect.Quote(t.o.Schema, t.table(entity))
}

// ReadsChanges implements [target.Target].
func (*Target) ReadsChanges() bool { return true }

// Place implements [target.Target].
func (t *Target) Place(entity string) string {
	return "table " + t.location(entity) + " at " + t.server.Logon().System
}

// Check implements [target.Target].
func (t *Target) Check(ctx context.Context, entity string) error {
	return t.withTable(ctx, entity, (*table).check)
}

// The notes are a writer's name, which starts with its mode, and this once it has
// succeeded. A cursor in the database counts only for the writer who stored it, so
// that `spile resend`, which clears the notes, sends all rows.
const writtenMark = " written"

// Publish implements [target.Target].
func (t *Target) Publish(ctx context.Context, d target.Delivery) (receipt target.Receipt, err error) {
	receipt.Location = t.location(d.Entity)
	writer, written := strings.CutSuffix(d.Notes, writtenMark)
	if !strings.HasPrefix(writer, string(t.o.Mode)) {
		writer, written = string(t.o.Mode)+" "+rand.Text(), false
		if err := d.SaveNotes(writer); err != nil {
			return receipt, err
		}
	}
	if written && d.Cursor == d.Table.Sequence() {
		return receipt, nil
	}
	err = t.withTable(ctx, d.Entity, func(c *table) (err error) {
		receipt.Wrote, err = c.publish(d, writer, written)
		return err
	})
	if err == nil {
		err = d.SaveNotes(writer + writtenMark)
	}
	return receipt, err
}

// withTable lends do a session. What that has not committed is undone.
func (t *Target) withTable(ctx context.Context, entity string, do func(*table) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &table{dialect: t.dialect, o: t.o, ctx: ctx, stop: stop, schema: t.o.Schema, name: t.table(entity)}
	if strings.EqualFold(c.name, bookName) {
		return fmt.Errorf("%s is where spile keeps its cursors; choose another `table`", bookName)
	}
	if err := c.checkName(c.name, "choose another `table`"); err != nil {
		return err
	}
	password, err := t.server.Password(ctx)
	if err != nil {
		return err
	}
	if c.session, err = t.dial(ctx, password); err != nil {
		return t.server.Explain(err)
	}
	defer c.session.close()
	if err = c.enter(); err == nil {
		err = do(c)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.location(entity), err)
	}
	return nil
}
