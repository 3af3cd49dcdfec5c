// Package files writes a table's present rows as one file or a folder of them, for exports and snapshots.
package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// The labels in the footer of each Parquet file.
const (
	entityLabel   = "spile.entity"
	keyLabel      = "spile.key"
	positionLabel = "spile.position"
	amountsLabel  = "spile.amounts"
	layoutLabel   = "spile.layout"
)

// Output is a table on its way into files.
type Output struct {
	Entity string
	Table  target.Table
	// Layout has no codec; Format has, and is settled.
	Layout parquetw.Layout
	Format format.Options
	// By are the columns of Hive partitions. They are not among the layout's.
	By []record.Column
	// MaxBytes, if set, is the most that a file may have.
	MaxBytes int64
	// Timeless leaves the position out of the files, so that the same rows give the same bytes.
	Timeless bool
}

// PartitionBy moves some columns from the files into the names of their folders.
func (o *Output) PartitionBy(by []record.Column) error {
	o.By, o.Layout.Columns = by, slices.DeleteFunc(slices.Clone(o.Layout.Columns), func(c record.Column) bool { return slices.Contains(by, c) })
	if by != nil && len(o.Layout.Columns) == 0 {
		return errors.New("partitioning by every column leaves none for the files")
	}
	return nil
}

// ByNames returns the names of the partitions' columns.
func (o Output) ByNames() (names []string) {
	for _, c := range o.By {
		names = append(names, c.Name)
	}
	return names
}

// Digest is another where the same rows would give other files.
func (o Output) Digest() string {
	sum := crc32.NewIEEE()
	fmt.Fprintln(sum, o.Format, o.Layout.GroupRows, o.Layout.Where.String(), o.MaxBytes, o.Layout.Columns, o.By)
	return fmt.Sprintf("%08x", sum.Sum32())
}

// Labels returns what the footer of a Parquet file says of it.
func (o Output) Labels() map[string]string {
	standings := map[string]record.Standing{}
	for _, c := range o.Layout.Columns {
		if c.Amount != "" {
			standings[c.Name] = c.Amount
		}
	}
	key, _ := json.Marshal(o.Table.Schema().KeyNames())
	amounts, _ := json.Marshal(standings)
	labels := map[string]string{entityLabel: o.Entity, keyLabel: string(key), amountsLabel: string(amounts), layoutLabel: o.Digest()}
	if !o.Timeless {
		labels[positionLabel] = o.Table.Sequence().String()
	}
	return labels
}

// Series returns a series of the output's files.
func (o Output) Series(create func() (format.File, error)) (*format.Series, error) {
	s, err := format.NewSeries(o.Format, o.Layout.Columns, o.Labels(), create)
	if err == nil {
		s.MaxBytes = o.MaxBytes
	}
	return s, err
}

// layout asks for the file's codec, or for another where the series may have to read the row groups again.
func (o Output) layout(readable parquetw.Codec) parquetw.Layout {
	l := o.Layout
	if l.Codec = o.Format.Codec; o.Format.Kind != format.Parquet || o.Format.Spark || o.MaxBytes > 0 || o.Timeless {
		l.Codec = readable
	}
	return l
}

// Fill writes the rows that the layout chooses into at least one file, and ends it.
func (o Output) Fill(ctx context.Context, s *format.Series) (err error) {
	if err := s.Start(); err != nil {
		return err
	}
	if o.Format.Kind == format.Parquet {
		err = o.Table.EachGroup(o.layout(parquetw.Zstd), func(g *parquetw.RowGroup) error { return errors.Join(context.Cause(ctx), s.WriteGroup(g)) })
	} else {
		err = o.Table.EachBatch(o.Layout, func(b *record.Batch) error { return errors.Join(context.Cause(ctx), s.WriteBatch(b)) })
	}
	if err != nil {
		return err
	}
	return s.End()
}

// Stream writes one file to w, and returns its rows.
func (o Output) Stream(ctx context.Context, w io.Writer) (int64, error) {
	file := &format.Stream{Writer: w}
	s, err := o.Series(func() (format.File, error) { return file, nil })
	if err == nil {
		err = o.Fill(ctx, s)
	}
	return file.Rows, err
}

// Put writes one file through uploads.
func (o Output) Put(ctx context.Context, uploads *folder.Uploads, name string) ([]folder.Written, error) {
	s, err := o.Series(func() (format.File, error) { return uploads.Start(name) })
	if err == nil {
		err = o.Fill(ctx, s)
	}
	return uploads.Wait(err)
}

// Partition writes each partition's rows into files of its own, which count from 0.
// It needs a path for a scratch file.
func (o Output) Partition(ctx context.Context, scratch string, create func(partition string, n int) (format.File, error)) error {
	current, n := "", 0
	s, err := o.Series(func() (format.File, error) { n++; return create(current, n-1) })
	if err != nil {
		return err
	}
	err = o.Table.EachPartition(o.layout(parquetw.Snappy), o.By, scratch, o.folderName, func(partition string, g *parquetw.RowGroup) error {
		if partition != current {
			if err := s.End(); err != nil {
				return err
			}
			current, n = partition, 0
		}
		if o.Timeless {
			// The row groups that come depend on the other partitions too.
			return errors.Join(context.Cause(ctx), s.Regroup(g))
		}
		return errors.Join(context.Cause(ctx), s.WriteGroup(g))
	})
	if err == nil && current == "" {
		err = s.Start()
	}
	if err != nil {
		return err
	}
	return s.End()
}
