package agent

import (
	"cmp"
	"context"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// ExportRequest asks for a snapshot from the store.
type ExportRequest struct {
	Entity string
	// Path is a file, or a folder with PartitionBy, here or at a URL. Stream is used where it is empty.
	Path   string
	Stream io.Writer
	// Compression is zstd, unless set.
	Compression string
	// Format has the kind of Path's extension, or else Parquet, unless set.
	Format format.Options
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

// Export writes an entity's rows, without touching its source.
func (a *Agent) Export(ctx context.Context, req ExportRequest) (result ExportResult, err error) {
	if _, err := req.check(); err != nil {
		return result, err
	}
	err = a.viewing(req.Entity, func(e *Entity, v *kv.View) error {
		rows, err := a.write(ctx, req, e, v)
		result = ExportResult{e.Name, req.Path, rows, v.Sequence().String()}
		return err
	})
	return result, err
}

// check finds the mistakes that show without the rows.
func (req ExportRequest) check() (o format.Options, err error) {
	name := req.Path
	if o = req.Format; isURL(name) {
		name, _, _ = strings.Cut(name, "?")
	}
	if o.Kind = cmp.Or(o.Kind, format.KindOf(name)); req.Compression != "" {
		o.Codec, err = parquetw.ParseCodec(req.Compression)
	}
	switch err = cmp.Or(err, o.Settle()); {
	case err != nil:
		return o, usagef("%v", err)
	case req.RowGroupRows < 0 || req.RowGroupRows > parquetw.MaxGroupRows:
		return o, usagef("a row group may have from 1 to %d rows", parquetw.MaxGroupRows)
	case req.Path == "" && req.PartitionBy != nil:
		return o, usagef("partitions go into a folder, and cannot be streamed")
	}
	return o, nil
}

func isURL(location string) bool { return strings.Contains(location, "://") }

// at calls do with a path or URL, as a name in the folder above it.
func (a *Agent) at(ctx context.Context, location string, do func(files.Place) error) (err error) {
	var p files.Place
	if isURL(location) {
		u, err := url.Parse(location)
		if err != nil || strings.Trim(u.Path, "/") == "" || a.Config.folderAt == nil {
			return usagef("the output must be a path, or a URL that ends in a name")
		}
		u.Path, p.Name = path.Split(strings.TrimRight(u.Path, "/"))
		if p.Address, err = a.Config.folderAt(u.String()); err != nil {
			return usagef("%v", err)
		}
	} else {
		if location, err = filepath.Abs(location); err != nil {
			return err
		}
		p.Address, p.Name = folder.Local(filepath.Dir(location)), filepath.Base(location)
	}
	if p.Folder, err = p.Open(ctx); err != nil {
		return err
	}
	defer p.Close()
	return do(p)
}

// write returns the number of rows that it wrote.
func (a *Agent) write(ctx context.Context, req ExportRequest, e *Entity, v *kv.View) (rows int64, err error) {
	out := files.Output{Entity: e.Name, Table: v, Layout: parquetw.Layout{Columns: v.Schema().Visible(), Where: req.Where, GroupRows: req.RowGroupRows}}
	if out.Format, err = req.check(); err != nil {
		return 0, err
	}
	if err := req.Where.Check(v.Schema()); err != nil {
		return 0, usagef("%v", err)
	}
	by, err := choose(out.Layout.Columns, req.PartitionBy)
	if err == nil && req.Columns != nil {
		out.Layout.Columns, err = choose(out.Layout.Columns, req.Columns)
	}
	if err != nil {
		return 0, err
	}
	if err := out.PartitionBy(by); err != nil {
		return 0, usagef("%v", err)
	}
	if req.Path == "" {
		return out.Stream(ctx, req.Stream)
	}
	err = a.at(ctx, req.Path, func(p files.Place) (err error) {
		rows, err = out.Export(ctx, p)
		return err
	})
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
