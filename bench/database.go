package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/spile-agent/spile/internal/testpg"
)

// toPostgres times the first publication of a loaded store, or else a round of
// changes after it, from their package to the commit. The server is on this machine.
func toPostgres(ctx context.Context, t trial) (o outcome, err error) {
	s, p := t.tool.(spile), psql{}
	if t.fed != "" {
		// An earlier run has left the package there.
		if err := s.offer(t.job, t.fed); err != nil && !errors.Is(err, fs.ErrExist) {
			return o, err
		}
	}
	if err := p.open(ctx); err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, p.db.Drop(context.WithoutCancel(ctx))) }()
	if o, err = t.publishTo(ctx, fmt.Sprintf("kind: database, url: %q, password_command: echo %s", p.db.URL, p.db.Password)); err == nil && t.fed != "" {
		o, err = s.command(ctx, t.dir, "sync")
	}
	if err != nil {
		return o, err
	}
	status, statusErr := s.status(ctx, t.dir)
	count, err := p.run(ctx, `\copy (SELECT count(*) FROM `+entityName+`) TO STDOUT`)
	if err = errors.Join(statusErr, err); err == nil && count.stdout != strconv.Itoa(status.Rows) {
		err = fmt.Errorf("for %d rows the table has %s", status.Rows, count.stdout)
	}
	return o, err
}

// open finds the program, and creates a database.
func (p *psql) open(ctx context.Context) (err error) {
	if p.program, err = testpg.Program("psql"); err == nil {
		p.db, err = testpg.Create(ctx)
	}
	return err
}
