package parquetw

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

// ReadText returns a text column of a file, with "" for null. The caller vouches that a [Writer]
// wrote the file with that codec. A reader for any file would add 7 MB to the program.
func ReadText(file []byte, codec Codec, column string) (cells []string, err error) {
	var footer format.FileMetaData
	end := len(file) - 8
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), file[end-int(binary.LittleEndian.Uint32(file[end:])):end], &footer); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(footer.Schema[1:], func(e format.SchemaElement) bool { return e.Name == column })
	if at < 0 {
		return nil, fmt.Errorf("the file has no column %s", column)
	}
	c, text := newCoder(), record.Type{Kind: record.Text}
	for _, g := range footer.RowGroups {
		meta := &g.Columns[at].MetaData
		start := cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset)
		ch := chunk{data: file[start:][:meta.TotalCompressedSize], dictSize: int(meta.DataPageOffset - start), nulls: int(meta.Statistics.NullCount)}
		var v record.Vector
		if err := c.decode(&v, &ch, text, int(g.NumRows), codec); err != nil {
			return nil, err
		}
		for row := range int(g.NumRows) {
			cell, _ := v.Format(row, text)
			cells = append(cells, cell)
		}
	}
	return cells, nil
}
