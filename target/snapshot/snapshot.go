// Package snapshot is the target that keeps one Parquet file for each entity.
package snapshot

import (
	"context"
	"path/filepath"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// Target writes FOLDER/ENTITY.parquet.
type Target struct {
	Folder string
	Codec  parquetw.Codec
}

// ReadsChanges implements [target.Target].
func (Target) ReadsChanges() bool { return false }

func (t Target) path(entity string) string { return filepath.Join(t.Folder, entity+".parquet") }

// Files implements [target.Target].
func (t Target) Files(entity string) []string { return []string{t.path(entity)} }

// Check implements [target.Target].
func (t Target) Check(entity string) error { return target.CheckPath(t.path(entity), false) }

// Publish goes by the file's own footer, so that a file which was taken away,
// or put back from a backup, is written again.
func (t Target) Publish(ctx context.Context, entity string, table target.Table, _ record.Sequence) (bool, error) {
	out := target.Output{Entity: entity, Table: table, Layout: parquetw.Layout{Columns: table.Schema().Visible(), Codec: t.Codec}}
	path := t.path(entity)
	if out.IsAt(path) {
		return false, nil
	}
	return true, out.WriteFile(ctx, path)
}
