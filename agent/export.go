package agent

import (
	"context"
	"io"
	"slices"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/target"
)

// ExportRequest asks for a snapshot from the store.
type ExportRequest struct {
	Entity string
	// Path is a file, or a folder with PartitionBy. Stream is used where it is empty.
	Path   string
	Stream io.Writer
	// Compression is zstd, unless set.
	Compression string
	// Columns chooses and orders the columns; the default is all.
	Columns     []string
	PartitionBy []string
	// Where, if set, chooses the rows.
	Where        *filter.Expr
	RowGroupRows int
}

// ExportResult is what an export wrote.
type ExportResult struct {
	Entity   string `json:"entity"`
	Path     string `json:"path"`
	Rows     int64  `json:"rows"`
	Position string `json:"position"`
}

// Export writes an entity as Parquet, without touching its source.
func (a *Agent) Export(ctx context.Context, req ExportRequest) (result ExportResult, err error) {
	if _, err := req.check(); err != nil {
		return result, err
	}
	err = a.viewing(req.Entity, func(e *Entity, v *kv.View) error {
		rows, err := req.write(ctx, e, v)
		result = ExportResult{e.Name, req.Path, rows, v.Sequence().String()}
		return err
	})
	return result, err
}

// check finds the mistakes that show without the rows.
func (req ExportRequest) check() (parquetw.Codec, error) {
	codec, err := parquetw.ParseCodec(req.Compression)
	switch {
	case err != nil:
		return codec, usagef("%v", err)
	case req.RowGroupRows < 0 || req.RowGroupRows > parquetw.MaxGroupRows:
		return codec, usagef("a row group may have from 1 to %d rows", parquetw.MaxGroupRows)
	case req.Path == "" && req.PartitionBy != nil:
		return codec, usagef("partitions go into a folder, and cannot be streamed")
	}
	return codec, nil
}

// write returns the number of rows that it wrote.
func (req ExportRequest) write(ctx context.Context, e *Entity, v *kv.View) (rows int64, err error) {
	codec, err := req.check()
	if err != nil {
		return 0, err
	}
	if err := req.Where.Check(v.Schema()); err != nil {
		return 0, usagef("%v", err)
	}
	columns := v.Schema().Visible()
	by, err := choose(columns, req.PartitionBy)
	if err == nil && req.Columns != nil {
		columns, err = choose(columns, req.Columns)
	}
	if err != nil {
		return 0, err
	}
	columns = slices.DeleteFunc(columns, func(c record.Column) bool { return slices.Contains(by, c) })
	out := target.Output{Entity: e.Name, Table: v.Outlet(), Layout: parquetw.Layout{Columns: columns, Where: req.Where, Codec: codec, GroupRows: req.RowGroupRows}, Written: &rows}
	switch {
	case by != nil && len(columns) == 0:
		err = usagef("partitioning by every column leaves none for the files")
	case by != nil:
		err = out.WriteFolder(ctx, req.Path, by)
	case req.Path == "":
		err = out.Stream(ctx, req.Stream)
	default:
		err = out.WriteFile(ctx, req.Path)
	}
	return rows, err
}

// choose returns the named columns, in the order of the names.
func choose(columns []record.Column, names []string) (chosen []record.Column, err error) {
	all := &record.Schema{Columns: columns}
	for _, name := range names {
		i := all.Find(name)
		if i < 0 {
			known := make([]string, len(columns))
			for i, c := range columns {
				known[i] = c.Name
			}
			return nil, usagef("there is no column %q; %s", name, suggest(name, known))
		}
		if slices.Contains(chosen, columns[i]) {
			return nil, usagef("column %q is named twice", name)
		}
		chosen = append(chosen, columns[i])
	}
	return chosen, nil
}
