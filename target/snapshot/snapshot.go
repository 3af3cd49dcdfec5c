// Package snapshot is the target that keeps one Parquet file for each entity.
package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/target"
)

// Target writes FOLDER/ENTITY.parquet.
type Target struct {
	Folder string
	Codec  parquetw.Codec
}

// ReadsChanges implements [target.Target].
func (Target) ReadsChanges() bool { return false }

// Place implements [target.Target].
func (t Target) Place(entity string) string { return filepath.Join(t.Folder, entity+".parquet") }

// EachFile implements [target.Filed].
func (t Target) EachFile(_ context.Context, entity string, do func(string, io.Reader) error) error {
	f, err := os.Open(t.Place(entity))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	return do(f.Name(), f)
}

// Check implements [target.Target].
func (t Target) Check(_ context.Context, entity string) error {
	return target.CheckPath(t.Place(entity), false)
}

// Publish goes by the file's own footer, so that a file which was taken away,
// or put back from a backup, is written again.
func (t Target) Publish(ctx context.Context, d target.Delivery) (target.Receipt, error) {
	out := target.Output{Entity: d.Entity, Table: d.Table, Layout: parquetw.Layout{Columns: d.Table.Schema().Visible(), Codec: t.Codec}}
	receipt := target.Receipt{Location: t.Place(d.Entity)}
	if receipt.Wrote = !out.IsAt(receipt.Location); !receipt.Wrote {
		return receipt, nil
	}
	return receipt, out.WriteFile(ctx, receipt.Location)
}
