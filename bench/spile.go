package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spile-agent/spile/internal/testpg"
)

const (
	entityName = "salesorder"
	// secret keys the pseudonyms of generated rows.
	secret = "only for this benchmark"
)

// spile runs the spile binary on envelopes, through a replay connection.
type spile struct {
	binary string
	data   data
	// pages is the URL that serves the OData pages.
	pages string
	// database is set for a load from PostgreSQL.
	database *testpg.Database
}

func (s spile) name() string { return "spile" }

func configIn(dir string) string { return filepath.Join(dir, "spile.yaml") }

// configure writes the configuration, with a target of the given keys if there are any.
func (s spile) configure(j job, target string) error {
	config := fmt.Sprintf("state: %s\nconnections: {recorded: {kind: replay, path: packages}}\nentities: {%s: {connection: recorded, object: %s, key: [%s]}}\n",
		stateFolder, entityName, object, strings.Join(s.data.key(), ", "))
	switch {
	case j.load == odataLoad:
		config = odataConfig(s.pages)
	case j.load == postgresLoad:
		config = postgresConfig(s.database)
	case j.shaping.filter != "":
		config += fmt.Sprintf("defaults: {filter: %q}\n", j.shaping.filter)
	case j.shaping.pseudonym != "":
		config += "secret_file: secret\ndefaults: {pseudonymize: [" + j.shaping.pseudonym + "]}\n"
	}
	if target != "" {
		config += "targets: {timed: {" + target + "}}\n"
	}
	return errors.Join(os.WriteFile(filepath.Join(j.dir, "secret"), []byte(secret), 0o600), os.WriteFile(configIn(j.dir), []byte(config), 0o600))
}

func (s spile) offer(j job, in input) error {
	if in == odataLoad || in == postgresLoad {
		return s.configure(j, "")
	}
	packages := filepath.Join(j.dir, "packages", object)
	if err := errors.Join(os.MkdirAll(packages, 0o755), s.configure(j, "")); err != nil {
		return err
	}
	return eachFile(s.data.folder(in), func(path string, info fs.FileInfo) error {
		if filepath.Ext(path) != ".json" {
			return nil
		}
		return os.Link(path, filepath.Join(packages, info.Name()))
	})
}

func (s spile) loadRows(ctx context.Context, j job) (outcome, error) {
	if j.capped {
		return execute(ctx, "taskset", "--cpu-list", "0", "prlimit", fmt.Sprint("--data=", 256<<20), s.binary, "-c", configIn(j.dir), "sync")
	}
	return s.command(ctx, j.dir, "sync")
}

// apply folds all blocks by publishing a snapshot, which DuckDB is spared.
func (s spile) apply(ctx context.Context, j job) (outcome, error) {
	if j.folded {
		if err := errors.Join(os.RemoveAll(filepath.Join(j.dir, "lake")), s.configure(j, "kind: snapshot, url: lake")); err != nil {
			return outcome{}, err
		}
	}
	return s.command(ctx, j.dir, "sync")
}

// settle does nothing: an export is timed with the overlays still to fold.
func (s spile) settle(context.Context, job) error { return nil }

func (s spile) write(ctx context.Context, j job, e export, to string) (outcome, error) {
	args := []string{"export", entityName, "-o", to}
	for flag, value := range map[string]string{"--partition-by": e.partitionBy, "--where": e.where, "--columns": e.columns} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	return s.command(ctx, j.dir, args...)
}

type entityStatus struct {
	Rows     int
	Position string
}

func (s spile) status(ctx context.Context, dir string) (entityStatus, error) {
	var all [1]entityStatus
	o, err := s.command(ctx, dir, "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(o.stdout), &all)
	}
	return all[0], err
}

func (s spile) command(ctx context.Context, dir string, args ...string) (outcome, error) {
	return execute(ctx, s.binary, append([]string{"-c", configIn(dir)}, args...)...)
}
