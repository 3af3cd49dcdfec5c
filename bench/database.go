package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spile-agent/spile/internal/testpg"
)

// toPostgres times the first publication of a loaded store, or else a round of
// changes after it, from their package to the commit. The server is on this machine.
func toPostgres(ctx context.Context, t trial) (o outcome, err error) {
	s, p, changes := t.tool.(spile), psql{}, t.benchCase.fed
	if changes != "" {
		// An earlier run has left the package there.
		if err := s.offer(t.dir, changes); err != nil && !errors.Is(err, fs.ErrExist) {
			return o, err
		}
	}
	if err := p.open(ctx); err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, p.db.Drop(context.WithoutCancel(ctx))) }()
	config := fmt.Appendf([]byte(spileConfig), "targets: {warehouse: {kind: database, url: %q, password_command: echo %s}}\n", p.db.URL, p.db.Password)
	if err := os.WriteFile(filepath.Join(t.dir, "spile.yaml"), config, 0o600); err != nil {
		return o, err
	}
	if o, err = s.command(ctx, t.dir, "recover"); err == nil && changes != "" {
		o, err = s.command(ctx, t.dir, "sync")
	}
	if err != nil {
		return o, err
	}
	return o, p.holds(ctx, s, t.dir)
}

// holds fails unless the target has as many rows as the store.
func (p psql) holds(ctx context.Context, s spile, dir string) error {
	var all []struct{ Rows int }
	status, err := s.command(ctx, dir, "status", "--json")
	if err = errors.Join(err, json.Unmarshal([]byte(status.stdout), &all)); err != nil {
		return err
	}
	count, err := p.run(ctx, `\copy (SELECT count(*) FROM `+entityName+`) TO STDOUT`)
	if err == nil && count.stdout != strconv.Itoa(all[0].Rows) {
		err = fmt.Errorf("for %d rows the table has %s", all[0].Rows, count.stdout)
	}
	return err
}

// open finds the program, and creates a database.
func (p *psql) open(ctx context.Context) (err error) {
	if p.program, err = testpg.Program("psql"); err == nil {
		p.db, err = testpg.Create(ctx)
	}
	return err
}
