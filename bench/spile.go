package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spile-agent/spile/internal/testpg"
)

const (
	entityName  = "salesorder"
	spileConfig = `state: ` + stateFolder + `
connections:
  recorded: {kind: replay, path: packages}
entities:
  ` + entityName + `: {connection: recorded, object: ` + object + `, key: [SalesOrder]}
`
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

func (s spile) offer(dir string, in input) error {
	if in == odataLoad {
		return os.WriteFile(filepath.Join(dir, "spile.yaml"), []byte(odataConfig(s.pages)), 0o644)
	}
	if in == postgresLoad {
		return os.WriteFile(filepath.Join(dir, "spile.yaml"), []byte(postgresConfig(s.database)), 0o600)
	}
	packages := filepath.Join(dir, "packages", object)
	if err := os.MkdirAll(packages, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "spile.yaml"), []byte(spileConfig), 0o644); err != nil {
		return err
	}
	return eachFile(s.data.folder(in), func(path string, info fs.FileInfo) error {
		if filepath.Ext(path) != ".json" {
			return nil
		}
		return os.Link(path, filepath.Join(packages, info.Name()))
	})
}

func (s spile) load(ctx context.Context, dir string, in input) (outcome, error) {
	return s.apply(ctx, dir, in)
}

func (s spile) apply(ctx context.Context, dir string, _ input) (outcome, error) {
	return s.command(ctx, dir, "sync")
}

// settle does nothing: an export is timed with the overlays still to fold.
func (s spile) settle(context.Context, string) error { return nil }

func (s spile) export(ctx context.Context, dir, to, partitionBy string) (outcome, error) {
	args := []string{"export", entityName, "-o", to}
	if partitionBy != "" {
		args = append(args, "--partition-by", partitionBy)
	}
	return s.command(ctx, dir, args...)
}

// unchanging runs a command, and fails if the entity's position has moved, since any target would then be written.
func (s spile) unchanging(ctx context.Context, dir, command string) (outcome, error) {
	position := func() (string, error) {
		var all []struct{ Position string }
		o, err := s.command(ctx, dir, "status", "--json")
		if err = errors.Join(err, json.Unmarshal([]byte(o.stdout), &all)); err != nil {
			return "", err
		}
		return all[0].Position, nil
	}
	before, beforeErr := position()
	o, err := s.command(ctx, dir, command, entityName)
	after, afterErr := position()
	if err = errors.Join(beforeErr, err, afterErr); err == nil && before != after {
		err = fmt.Errorf("the position went from %s to %s", before, after)
	}
	return o, err
}

func (s spile) command(ctx context.Context, dir string, args ...string) (outcome, error) {
	return execute(ctx, s.binary, append([]string{"-c", filepath.Join(dir, "spile.yaml")}, args...)...)
}
