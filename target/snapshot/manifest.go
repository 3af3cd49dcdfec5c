package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// manifest says which files make a publication. Their names are relative to the target's folder.
type manifest struct {
	Entity string `json:"entity"`
	// Name is that of the file, or of the folder of parts.
	Name        string      `json:"name"`
	Position    string      `json:"position"`
	Published   time.Time   `json:"published"`
	Format      format.Kind `json:"format"`
	Layout      string      `json:"layout"`
	Rows        int64       `json:"rows"`
	Key         []string    `json:"key"`
	PartitionBy []string    `json:"partition_by,omitempty"`
	Schema      []column    `json:"schema"`
	Files       []file      `json:"files"`
}

type column struct {
	Name   string          `json:"name"`
	Type   string          `json:"type"`
	Amount record.Standing `json:"amount,omitempty"`
}

type file struct {
	folder.Written
	// Part is the ID of the run of blocks that its rows are from.
	Part string `json:"part,omitempty"`
}

// newManifest returns one that has no files yet.
func newManifest(out files.Output, name string, now time.Time) manifest {
	schema := out.Table.Schema()
	m := manifest{
		Entity: out.Entity, Name: name, Position: out.Table.Sequence().String(), Published: now,
		Format: out.Format.Kind, Layout: out.Digest(), Rows: out.Table.Rows(), Key: schema.KeyNames(), PartitionBy: out.ByNames(),
	}
	for _, c := range out.Format.Columns(schema.Visible()) {
		m.Schema = append(m.Schema, column{c.Name, parquetw.TypeName(c.Type), c.Amount})
	}
	return m
}

// read leaves m empty where there is no manifest.
func (m *manifest) read(ctx context.Context, p files.Place, name string) error {
	data, err := folder.ReadAll(ctx, p, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if json.Unmarshal(data, m) != nil || !nameForm().MatchString(m.Name) {
		return fmt.Errorf("%s is no manifest; remove it, and run `spile resend`", p.Locate(name))
	}
	return nil
}

func (m *manifest) write(ctx context.Context, p files.Place, name string) error {
	var rows int64
	for _, f := range m.Files {
		rows += f.Rows
	}
	if rows != m.Rows {
		return fmt.Errorf("the files have %d rows, and should have %d; remove %s, and run `spile resend`", rows, m.Rows, p.Locate(name))
	}
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return p.Put(ctx, name, folder.Bytes(append(data, '\n')))
}

// describes tells whether m is the publication that is wanted, and its files are there.
func (m *manifest) describes(wanted manifest, here found) bool {
	return m.Name == wanted.Name && m.Position == wanted.Position && m.Layout == wanted.Layout && !slices.ContainsFunc(m.Files, here.lacks)
}

func (f found) lacks(wanted file) bool {
	size, there := f.sizes[wanted.Name]
	return !there || size != wanted.Bytes
}

func (m *manifest) written() (all []folder.Written) {
	for _, f := range m.Files {
		all = append(all, f.Written)
	}
	return all
}
