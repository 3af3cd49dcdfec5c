package target

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

const (
	partName    = "part-0.parquet"
	scratchName = ".scratch"
	nullName    = "__HIVE_DEFAULT_PARTITION__"
)

// WriteFolder puts a Hive-partitioned folder at path, with one file for each
// partition, whole or not at all. It replaces only a folder that holds nothing
// but what it wrote. The layout must not hold the by columns.
func (o Output) WriteFolder(ctx context.Context, path string, by []record.Column) error {
	ours := func(name string) bool { return name == partName || name == scratchName }
	return disk.WriteFolder(path, 0o777, ours, checkFolder, func(temp string) error { return o.fillFolder(ctx, temp, by) })
}

func checkFolder(root string) error {
	return filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == root && !e.IsDir():
			return fmt.Errorf("%s is in the way, and is not a folder", path)
		case e.IsDir() && (path == root || strings.Contains(e.Name(), "=")):
			return nil
		case e.Type().IsRegular() && e.Name() == partName:
			_, err := labelsAt(path)
			return err
		}
		return inTheWay(path)
	})
}

func (o Output) fillFolder(ctx context.Context, path string, by []record.Column) error {
	labels, err := o.labels()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	w := &partWriter{root: root, columns: o.Layout.Columns, labels: labels, buffer: bufio.NewWriterSize(nil, bufferSize)}
	w.syncs.SetLimit(16)
	err = o.Table.EachPartition(o.Layout, by, filepath.Join(path, scratchName), folderName, func(partition string, g *parquetw.RowGroup) error {
		if w.file == nil || partition != w.partition {
			if err := w.start(partition); err != nil {
				return err
			}
		}
		o.count(g)
		return errors.Join(context.Cause(ctx), w.parquet.Write(g))
	})
	if err == nil && w.file == nil {
		err = w.start("") // readers need a file to learn the columns of an empty table
	}
	return errors.Join(err, w.end(), w.syncs.Wait(), disk.SyncFolder(path))
}

// partWriter writes one partition's file after another, and syncs them in the background.
type partWriter struct {
	root    *os.Root
	columns []record.Column
	labels  map[string]string
	buffer  *bufio.Writer
	syncs   errgroup.Group

	partition string
	file      *disk.File
	parquet   *parquetw.Writer
}

func (w *partWriter) start(partition string) (err error) {
	if err := w.end(); err != nil {
		return err
	}
	if err := w.root.MkdirAll(filepath.Clean(partition), 0o777); err != nil {
		return err
	}
	// Creating fails where the file system takes two partitions for one, as by case.
	if w.file, err = disk.Create(filepath.Join(w.root.Name(), partition, partName), 0o666); err != nil {
		return err
	}
	w.buffer.Reset(w.file)
	w.partition, w.parquet = partition, parquetw.NewWriter(w.buffer, w.columns, w.labels)
	return nil
}

func (w *partWriter) end() error {
	file, partition := w.file, w.partition
	if w.file = nil; file == nil {
		return nil
	}
	err := w.parquet.Close()
	w.syncs.Go(func() error {
		err := file.Close()
		for folder := filepath.Clean(partition); folder != "."; folder = filepath.Dir(folder) {
			err = errors.Join(err, disk.SyncFolder(filepath.Join(w.root.Name(), folder)))
		}
		return err
	})
	return err
}

// folderName spells one level of a partition's path, with its slash.
func folderName(c record.Column, value string, present bool) string {
	text := escape(value)
	switch {
	case !present:
		text = nullName
	case slices.Contains([]string{nullName, "NULL"}, strings.ToUpper(text)):
		// Readers take these words for null, unless a letter is escaped.
		text = fmt.Sprintf("%%%02X%s", text[0], text[1:])
	}
	return escape(c.Name) + "=" + text + "/"
}

// escape writes as %XX what Hive's readers expect so, and what any common file system refuses.
func escape(s string) string {
	var out strings.Builder
	for i, c := range []byte(s) {
		if c <= ' ' || c == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^<>|`, c) >= 0 || c == '.' && i == len(s)-1 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
