package parquetw

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

const (
	magic     = "PAR1"
	createdBy = "spile version 1"
	// Spark 3 refuses dates before 1582 and timestamps before 1900, unless this
	// label names a version whose calendar is Gregorian throughout, as ours is.
	calendarLabel, calendar = "org.apache.spark.version", "3.0.0"
)

// Writer writes one Parquet file.
type Writer struct {
	w       *bufio.Writer
	columns []record.Column
	offset  int64
	footer  format.FileMetaData
	// Each row group's metadata is encoded at once, at a sixth of its size in Go.
	groups     bytes.Buffer
	groupCount int
	chunks     []format.ColumnChunk
}

// NewWriter starts a file with the given columns, and labels for its footer.
func NewWriter(w *bufio.Writer, columns []record.Column, labels map[string]string) *Writer {
	out := &Writer{
		w: w, columns: columns, chunks: make([]format.ColumnChunk, len(columns)),
		footer: format.FileMetaData{Version: 1, CreatedBy: createdBy},
	}
	f := &out.footer
	f.Schema = append(f.Schema, format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(columns)))})
	for _, c := range columns {
		f.Schema = append(f.Schema, schemaElement(c))
		f.ColumnOrders = append(f.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		f.KeyValueMetadata = append(f.KeyValueMetadata, format.KeyValue{Key: key, Value: labels[key]})
	}
	f.KeyValueMetadata = append(f.KeyValueMetadata, format.KeyValue{Key: calendarLabel, Value: calendar})
	_ = out.put([]byte(magic)) // a bufio.Writer repeats its error
	return out
}

func (w *Writer) put(data []byte) error {
	n, err := w.w.Write(data)
	w.offset += int64(n)
	return err
}

// Write copies a row group that holds the file's columns, and maybe others. It
// keeps none of g's memory.
func (w *Writer) Write(g *RowGroup) error {
	group := format.RowGroup{NumRows: int64(g.Rows), FileOffset: w.offset, Ordinal: int16(w.groupCount), Columns: w.chunks}
	for i, col := range w.columns {
		at := find(g.columns, col.ID)
		if at < 0 || g.columns[at].Type != col.Type {
			return fmt.Errorf("a row group does not hold column %s as %v", col.Name, col.Type)
		}
		ch := &g.chunks[at]
		meta := &group.Columns[i].MetaData
		*meta = format.ColumnMetaData{
			Type: physical(col.Type), Encoding: []format.Encoding{format.Plain, format.RLE},
			PathInSchema: []string{col.Name}, Codec: g.codec.format(), NumValues: int64(g.Rows),
			TotalUncompressedSize: int64(ch.rawSize), TotalCompressedSize: int64(len(ch.data)),
			DataPageOffset: w.offset + int64(ch.dictSize),
			Statistics:     format.Statistics{NullCount: int64(ch.nulls), MinValue: ch.min, MaxValue: ch.max},
		}
		if ch.dictSize > 0 {
			meta.DictionaryPageOffset, meta.Encoding = w.offset, append(meta.Encoding, format.RLEDictionary)
		}
		group.TotalByteSize += meta.TotalUncompressedSize
		if err := w.put(ch.data); err != nil {
			return err
		}
	}
	group.TotalCompressedSize = w.offset - group.FileOffset
	w.footer.NumRows += group.NumRows
	w.groupCount++
	return thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&w.groups)).Encode(&group)
}

// Close writes the footer and flushes.
func (w *Writer) Close() error {
	protocol := new(thrift.CompactProtocol)
	footer, err := thrift.Marshal(protocol, &w.footer)
	if err != nil {
		return err
	}
	// The row groups take the place of the empty list that follows these fields.
	before, err := thrift.Marshal(protocol, &struct {
		Version int32                  `thrift:"1,required"`
		Schema  []format.SchemaElement `thrift:"2,required"`
		NumRows int64                  `thrift:"3,required"`
	}{w.footer.Version, w.footer.Schema, w.footer.NumRows})
	if err != nil {
		return err
	}
	list := len(before)
	var head bytes.Buffer
	head.Write(footer[:list])
	if err := protocol.NewWriter(&head).WriteList(thrift.List{Size: int32(w.groupCount), Type: thrift.STRUCT}); err != nil {
		return err
	}
	size := binary.LittleEndian.AppendUint32(nil, uint32(head.Len()+w.groups.Len()+len(footer[list+1:])))
	for _, part := range [][]byte{head.Bytes(), w.groups.Bytes(), footer[list+1:], size, []byte(magic)} {
		if err := w.put(part); err != nil {
			return err
		}
	}
	return w.w.Flush()
}

// ErrForeign marks a file that is not a whole Parquet file from a [Writer].
var ErrForeign = errors.New("spile did not write it")

// ReadLabels returns the labels in the footer of a file from a [Writer].
func ReadLabels(file io.ReaderAt, size int64) (map[string]string, error) {
	var tail [8]byte
	if size < int64(len(magic)+len(tail)) {
		return nil, ErrForeign
	}
	if _, err := file.ReadAt(tail[:], size-8); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != magic || length > size-8 {
		return nil, ErrForeign
	}
	var footer struct {
		Labels    []format.KeyValue `thrift:"5,optional"`
		CreatedBy string            `thrift:"6,optional"`
	}
	in := new(thrift.CompactProtocol).NewReader(bufio.NewReader(io.NewSectionReader(file, size-8-length, length)))
	if err := thrift.NewDecoder(in).Decode(&footer); err != nil || footer.CreatedBy != createdBy {
		return nil, ErrForeign
	}
	labels := make(map[string]string, len(footer.Labels))
	for _, l := range footer.Labels {
		labels[l.Key] = l.Value
	}
	delete(labels, calendarLabel)
	return labels, nil
}
