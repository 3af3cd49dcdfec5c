// Package deltalake is the target that keeps the present rows of each entity as a Delta table:
//
//	ENTITY/part-PART-LAYOUT-WRITING-N.parquet    the rows of a range of keys
//	ENTITY/_delta_log/VERSION.json               a commit
//	ENTITY/_delta_log/VERSION.checkpoint.parquet all commits up to one
//
// A publication compares the table's files with the store's blocks, and commits the
// difference. So it mends whatever was done to the table, and needs no journal.
package deltalake

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// Target keeps a table in a subfolder for each entity. All fields must be set.
type Target struct {
	At    folder.Address
	Codec parquetw.Codec
	// MaxBytes is the most that a data file may have.
	MaxBytes int64
	// Retention is how long earlier versions can be read.
	Retention time.Duration
}

// ReadsChanges implements [target.Target].
func (Target) ReadsChanges() bool { return false }

// Place implements [target.Target].
func (t Target) Place(entity string) string { return t.At.Locate(entity) }

func (t Target) open(ctx context.Context, entity string, do func(files.Place) error) error {
	f, err := t.At.Open(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	return do(files.Place{Address: t.At, Folder: f, Name: entity})
}

// Check implements [target.Target].
func (t Target) Check(ctx context.Context, entity string) error {
	return t.open(ctx, entity, func(p files.Place) error {
		found, err := readTable(ctx, p)
		if err != nil {
			return err
		}
		return errors.Join(found.writable(), p.Check(ctx))
	})
}

// EachFile implements [target.Filed].
func (t Target) EachFile(ctx context.Context, entity string, do func(string, io.Reader) error) error {
	return t.open(ctx, entity, func(p files.Place) error {
		found, err := readTable(ctx, p)
		if err != nil {
			return err
		}
		var names []string
		for _, path := range slices.Sorted(maps.Keys(found.live)) {
			names = append(names, found.path(nameOf(path)))
		}
		return p.Each(ctx, names, do)
	})
}

// Publish implements [target.Target].
func (t Target) Publish(ctx context.Context, d target.Delivery) (receipt target.Receipt, err error) {
	receipt.Location = t.Place(d.Entity)
	columns := d.Table.Schema().Visible()
	if err := checkNames(columns); err != nil {
		return receipt, err
	}
	// Delta has no type for a time of day. One that is text stays so.
	hasTimes := slices.ContainsFunc(columns, func(c record.Column) bool { return c.Type.Kind == record.TimeMillis })
	p := publication{Delivery: d, retention: t.Retention, began: time.Now(), out: files.Output{
		Entity: d.Entity, Table: d.Table, Layout: parquetw.Layout{Columns: columns}, MaxBytes: t.MaxBytes, Timeless: true,
		Format: format.Options{Kind: format.Parquet, Codec: t.Codec, Spark: hasTimes},
	}}
	err = t.open(ctx, d.Entity, func(place files.Place) (err error) {
		receipt.Wrote, err = p.run(ctx, place)
		return err
	})
	return receipt, err
}
