// Package readback lets tests read spile's output through other programs' code.
package readback

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/internal/sapsim"
)

// Null is how a cell with no value is spelt.
const Null = sapsim.Null

// Table is the content of a Parquet file, with cells spelt as [sapsim.Entity.Rows] spells them.
type Table struct {
	File    *parquet.File
	Columns []string
	Rows    [][]string
}

// File reads the Parquet file at path.
func File(t testing.TB, path string) Table {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	table, err := Parse(data)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return table
}

// Parse reads a Parquet file with parquet-go's reader. It fails unless each
// column chunk's statistics are exactly those of its values.
func Parse(data []byte) (out Table, err error) {
	if out.File, err = parquet.OpenFile(bytes.NewReader(data), int64(len(data))); err != nil {
		return out, err
	}
	elements := out.File.Metadata().Schema[1:]
	for _, e := range elements {
		out.Columns = append(out.Columns, e.Name)
	}
	for g, group := range out.File.RowGroups() {
		rows := make([][]string, group.NumRows())
		for c, chunk := range group.ColumnChunks() {
			values, err := readChunk(chunk)
			if err == nil && len(values) != len(rows) {
				err = fmt.Errorf("%d values for %d rows", len(values), len(rows))
			}
			if err == nil {
				err = checkStatistics(chunk.Type(), values, out.File.Metadata().RowGroups[g].Columns[c].MetaData.Statistics)
			}
			if err != nil {
				return out, fmt.Errorf("row group %d, column %s: %w", g, out.Columns[c], err)
			}
			for i, v := range values {
				rows[i] = append(rows[i], spell(v, elements[c]))
			}
		}
		out.Rows = append(out.Rows, rows...)
	}
	if out.File.NumRows() != int64(len(out.Rows)) {
		return out, fmt.Errorf("the footer says %d rows, and there are %d", out.File.NumRows(), len(out.Rows))
	}
	return out, nil
}

func readChunk(chunk parquet.ColumnChunk) (all []parquet.Value, err error) {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	buffer := make([]parquet.Value, 256)
	for err == nil {
		var n int
		n, err = reader.ReadValues(buffer)
		for _, v := range buffer[:n] {
			all = append(all, v.Clone())
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}

func checkStatistics(t parquet.Type, values []parquet.Value, got format.Statistics) error {
	var least, greatest parquet.Value
	var nulls int64
	for _, v := range values {
		if v.IsNull() {
			nulls++
			continue
		}
		if least.IsNull() || t.Compare(v, least) < 0 {
			least = v
		}
		if greatest.IsNull() || t.Compare(v, greatest) > 0 {
			greatest = v
		}
	}
	const longestBound = 128
	bounded := !least.IsNull() && max(len(least.Bytes()), len(greatest.Bytes())) <= longestBound
	switch {
	case got.NullCount != nulls:
		return fmt.Errorf("the statistics count %d nulls, and there are %d", got.NullCount, nulls)
	case !bounded && got.MinValue == nil && got.MaxValue == nil:
		return nil
	case !bounded || t.Compare(t.Kind().Value(got.MinValue), least) != 0 || t.Compare(t.Kind().Value(got.MaxValue), greatest) != 0:
		return fmt.Errorf("the statistics say %x to %x, and the values are from %v to %v", got.MinValue, got.MaxValue, least, greatest)
	}
	return nil
}

func spell(v parquet.Value, e format.SchemaElement) string {
	if v.IsNull() {
		return sapsim.Null
	}
	switch logical := e.LogicalType.Value.(type) {
	case *format.StringType:
		return string(v.ByteArray())
	case *format.DateType:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())).Format(time.DateOnly)
	case *format.TimestampType:
		return time.UnixMicro(v.Int64()).UTC().Format("2006-01-02T15:04:05.000000Z")
	case *format.DecimalType:
		return spellDecimal(v, int64(logical.Scale))
	}
	switch v.Kind() {
	case parquet.ByteArray:
		return fmt.Sprintf("%X", v.ByteArray())
	case parquet.Double:
		return strconv.FormatFloat(v.Double(), 'g', -1, 64)
	}
	return v.String()
}

func spellDecimal(v parquet.Value, scale int64) string {
	digits := new(big.Int)
	if v.Kind() != parquet.FixedLenByteArray {
		digits.SetString(v.String(), 10)
	} else if b := v.ByteArray(); digits.SetBytes(b).Bit(8*len(b)-1) == 1 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	value := new(big.Rat).SetFrac(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(scale), nil))
	return strings.TrimSuffix(strings.TrimRight(value.FloatString(int(scale)+1), "0"), ".")
}
