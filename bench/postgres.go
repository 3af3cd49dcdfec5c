package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spile-agent/spile/internal/testpg"
)

// psql is the baseline of a load from PostgreSQL: it copies the table to a file,
// and neither parses nor syncs it. Its export is DuckDB's of the rows that the
// table was filled with, so that spile's are checked against their origin.
type psql struct {
	duckDB
	program string
	db      *testpg.Database
}

func (p psql) name() string { return "psql" }

func (p psql) run(ctx context.Context, commands ...string) (outcome, error) {
	args := []string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname=" + p.db.OwnerURL}
	for _, command := range commands {
		args = append(args, "--command="+command)
	}
	return execute(ctx, p.program, args...)
}

func (p psql) loadRows(ctx context.Context, j job) (outcome, error) {
	return p.run(ctx, `\copy orders TO `+quote(filepath.Join(j.dir, stateFolder, "orders.txt")))
}

func (p psql) write(ctx context.Context, j job, e export, to string) (outcome, error) {
	j.load = sortedLoad
	if _, err := p.duckDB.loadRows(ctx, j); err != nil {
		return outcome{}, err
	}
	return p.duckDB.write(ctx, j, e, to)
}

// fill makes the table, with its rows in the order of their key, and leaves the server nothing to catch up on.
func (p psql) fill(ctx context.Context, work string) error {
	file := filepath.Join(work, "orders.csv")
	defer os.Remove(file)
	var columns []string
	for _, c := range p.data.columns {
		columns = append(columns, fmt.Sprintf("%q %s", c.Name, sqlType(c)))
	}
	_, err := p.sql(ctx, ":memory:", fmt.Sprintf(`COPY (SELECT * EXCLUDE (operation) FROM %s ORDER BY SalesOrder) TO %s (HEADER false, NULLSTR '\N')`,
		p.readCSV(filepath.Join(p.data.folder(sortedLoad), "*.csv")), quote(file)))
	if err == nil {
		_, err = p.run(ctx, "BEGIN", "CREATE TABLE orders ("+strings.Join(columns, ", ")+")",
			`\copy orders FROM `+quote(file)+` (FORMAT csv, NULL '\N', FREEZE)`,
			`ALTER TABLE orders ADD PRIMARY KEY ("SalesOrder")`, "COMMIT", "ANALYZE orders")
	}
	return err
}

// measurePostgres is measure with psql in DuckDB's place, and the server on this machine.
func (b *bench) measurePostgres(ctx context.Context, c benchCase) (r result, err error) {
	p := psql{duckDB: b.duck}
	if err := p.open(ctx); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, p.db.Drop(context.WithoutCancel(ctx))) }()
	if err := p.fill(ctx, b.work); err != nil {
		return r, err
	}
	ours, beside := b.tools[0].(spile), *b
	ours.database = p.db
	beside.tools = [2]tool{ours, p}
	return beside.measure(ctx, c)
}

func postgresConfig(db *testpg.Database) string {
	return fmt.Sprintf(`state: %s
connections:
  erp: {kind: sql, url: %q, password_command: echo %s}
entities:
  %s: {connection: erp, object: public.orders}
`, stateFolder, db.URL, db.Password, entityName)
}
