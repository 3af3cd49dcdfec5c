package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// partStem is the name of each file of a partitioned export, without its extension.
const partStem = "part-0"

// Place is a name in an open folder.
type Place struct {
	folder.Address
	folder.Folder
	Name string
}

// InTheWay returns the error for a file that must not be replaced.
func (p Place) InTheWay(name string) error {
	return fmt.Errorf("%s is in the way, and %w; move it, or choose another path", p.Locate(name), parquetw.ErrForeign)
}

// Labels reads the footer of a Parquet file that spile wrote. An empty file, or none, has no labels.
func (p Place) Labels(ctx context.Context, name string) (map[string]string, error) {
	file, err := p.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size() == 0 {
		return nil, nil
	}
	labels, err := parquetw.ReadLabels(file, file.Size())
	if errors.Is(err, parquetw.ErrForeign) {
		return nil, p.InTheWay(name)
	}
	return labels, err
}

// replaceable fails unless a file is empty, is absent, or is spile's. Text does not
// show who wrote it, and passes by the extension of the format that replaces it.
func (p Place) replaceable(ctx context.Context, name string, kind format.Kind) error {
	_, err := p.Labels(ctx, name)
	if errors.Is(err, parquetw.ErrForeign) && kind != format.Parquet && format.KindOf(name) == kind {
		return nil
	}
	return err
}

func isPart(name string) bool {
	return strings.TrimSuffix(name, path.Ext(name)) == partStem && format.KindOf(name) != ""
}

func isLevelOf(level, column string) bool {
	return strings.HasPrefix(strings.ToUpper(level), strings.ToUpper(escape(column))+"=")
}

// CheckExport fails where an export could not be put, and returns the files of the folder that it would replace.
func (p Place) CheckExport(ctx context.Context, kind format.Kind, by []string) (old []string, err error) {
	if by == nil {
		return nil, p.replaceable(ctx, p.Name, kind)
	}
	err = p.List(ctx, p.Name, func(e folder.Entry) error {
		if e.Name == p.Name {
			return fmt.Errorf("%s is in the way, and is not a folder", p.Locate(e.Name))
		}
		within, _ := strings.CutPrefix(path.Dir(e.Name)+"/", p.Name+"/")
		if old = append(old, e.Name); !isPart(path.Base(e.Name)) || strings.Count(within, "=") != strings.Count(within, "/") {
			return p.InTheWay(e.Name)
		}
		// Other programs name their parts alike, so text passes only in the very partitions that replace it.
		if levels := strings.FieldsFunc(within, func(r rune) bool { return r == '/' }); len(levels) > 0 && !slices.EqualFunc(levels, by, isLevelOf) {
			return p.replaceable(ctx, e.Name, format.Parquet)
		}
		return p.replaceable(ctx, e.Name, kind)
	})
	return old, err
}

// Export puts one file at a place, or a Hive-partitioned folder with one file for
// each partition, and returns the rows. It replaces only what spile wrote.
func (o Output) Export(ctx context.Context, p Place) (rows int64, err error) {
	old, err := p.CheckExport(ctx, o.Format.Kind, o.ByNames())
	if err != nil {
		return 0, err
	}
	var written []folder.Written
	if o.By == nil {
		written, err = o.Put(ctx, folder.NewUploads(ctx, p.Folder), p.Name)
	} else {
		err = folder.Replace(p.Folder, p.Name, isPart, func(s folder.Staging) (err error) {
			uploads := folder.NewUploads(ctx, s)
			written, err = uploads.Wait(o.Partition(ctx, s.Scratch(), func(partition string, _ int) (format.File, error) {
				return uploads.Start(p.Name + "/" + partition + partStem + o.Format.Extension())
			}))
			return err
		})
	}
	if err != nil {
		return 0, err
	}
	for _, w := range written {
		rows += w.Rows
	}
	return rows, p.Prune(ctx, old, written)
}

// Prune removes the files that are not among those that were written.
func (p Place) Prune(ctx context.Context, old []string, written []folder.Written) error {
	wanted := map[string]bool{}
	for _, w := range written {
		wanted[w.Name] = true
	}
	for _, name := range old {
		if !wanted[name] {
			if err := p.Remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Each gives those of some files that are there.
func (p Place) Each(ctx context.Context, names []string, do func(location string, content io.Reader) error) error {
	for _, name := range names {
		file, err := p.Get(ctx, name)
		if err == nil {
			err = errors.Join(do(p.Locate(name), file), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
