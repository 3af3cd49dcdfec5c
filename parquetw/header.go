package parquetw

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// pageHeader is what differs between the headers of our pages. It is spelt out here, since
// encoding a [format.PageHeader] by reflection takes longer than all else about a small chunk.
type pageHeader struct {
	dictionary    bool
	values, nulls int
	encoding      format.Encoding
}

// The marks of fields in Thrift's compact protocol: how far the id is from the last, and the type.
const (
	nextInt32                                = 1<<4 | 5
	nextStruct, dataStruct, dictionaryStruct = 1<<4 | 12, 2<<4 | 12, 4<<4 | 12
	nullCountInt64                           = 3<<4 | 6
	endOfStruct                              = 0
)

func appendInt32s(dst []byte, values ...int) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(append(dst, nextInt32), int64(v))
	}
	return dst
}

func (h pageHeader) appendTo(dst []byte, rawSize, size int) []byte {
	if h.dictionary {
		dst = append(appendInt32s(dst, int(format.DictionaryPage), rawSize, size), dictionaryStruct)
		return append(appendInt32s(dst, h.values, int(format.Plain)), endOfStruct, endOfStruct)
	}
	dst = append(appendInt32s(dst, int(format.DataPage), rawSize, size), dataStruct)
	dst = appendInt32s(dst, h.values, int(h.encoding), int(format.RLE), int(format.RLE))
	dst = binary.AppendVarint(append(dst, nextStruct, nullCountInt64), int64(h.nulls))
	return append(dst, endOfStruct, endOfStruct, endOfStruct)
}
