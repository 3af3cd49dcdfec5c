package target

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// The labels in the footer of each file.
const (
	entityLabel   = "spile.entity"
	keyLabel      = "spile.key"
	positionLabel = "spile.position"
	amountsLabel  = "spile.amounts"
	layoutLabel   = "spile.layout"
)

// bufferSize joins small column chunks into one write, and lets large ones pass uncopied.
const bufferSize = 256 << 10

// Output is a table on its way into Parquet.
type Output struct {
	Entity string
	Table  Table
	Layout parquetw.Layout
	// Written, if set, counts the rows.
	Written *int64
}

func (o Output) count(g *parquetw.RowGroup) {
	if o.Written != nil {
		*o.Written += int64(g.Rows)
	}
}

func (o Output) labels() (map[string]string, error) {
	if len(o.Layout.Columns) == 0 {
		return nil, errors.New("there are no columns to write; a source that has sent no rows may not have named them")
	}
	standings, layout := map[string]record.Standing{}, crc32.NewIEEE()
	fmt.Fprintln(layout, o.Layout.Codec, o.Layout.GroupRows, o.Layout.Where.String())
	for _, c := range o.Layout.Columns {
		fmt.Fprintln(layout, c.Name)
		if c.Amount != "" {
			standings[c.Name] = c.Amount
		}
	}
	key, keyErr := json.Marshal(o.Table.Schema().KeyNames())
	amounts, err := json.Marshal(standings)
	return map[string]string{
		entityLabel: o.Entity, keyLabel: string(key), positionLabel: o.Table.Sequence().String(), amountsLabel: string(amounts),
		layoutLabel: fmt.Sprintf("%08x", layout.Sum32()),
	}, errors.Join(keyErr, err)
}

// Stream writes one Parquet file to w.
func (o Output) Stream(ctx context.Context, w io.Writer) error {
	labels, err := o.labels()
	if err != nil {
		return err
	}
	file := parquetw.NewWriter(bufio.NewWriterSize(w, bufferSize), o.Layout.Columns, labels)
	err = o.Table.EachGroup(o.Layout, func(g *parquetw.RowGroup) error {
		o.count(g)
		return errors.Join(context.Cause(ctx), file.Write(g))
	})
	if err != nil {
		return err
	}
	return file.Close()
}

// WriteFile puts one Parquet file at path, whole or not at all. It replaces
// only a file that is empty or that spile wrote.
func (o Output) WriteFile(ctx context.Context, path string) error {
	path, err := disk.Prepare(path)
	if err != nil {
		return err
	}
	if _, err := labelsAt(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.WriteFile(path, 0o666, func(w io.Writer) error { return o.Stream(ctx, w) })
}

// CheckPath fails where a file, or a partitioned folder, could not be put at path.
func CheckPath(path string, folder bool) (err error) {
	if folder {
		err = checkFolder(path)
	} else {
		_, err = labelsAt(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err = disk.Writable(filepath.Dir(filepath.Clean(path)))
	return err
}

// IsAt tells whether the file at path is the one that WriteFile would write.
func (o Output) IsAt(path string) bool {
	found, _ := labelsAt(path)
	labels, err := o.labels()
	return err == nil && maps.Equal(found, labels)
}

// labelsAt reads the footer of a file that spile wrote. An empty file has no labels.
func labelsAt(path string) (map[string]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is in the way, and is not a file", path)
	case info.Size() == 0:
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	labels, err := parquetw.ReadLabels(f, info.Size())
	if errors.Is(err, parquetw.ErrForeign) {
		return nil, inTheWay(path)
	}
	return labels, err
}

func inTheWay(path string) error {
	return fmt.Errorf("%s is in the way, and %w; move it, or choose another path", path, parquetw.ErrForeign)
}
