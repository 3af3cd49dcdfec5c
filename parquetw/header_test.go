package parquetw

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

func TestPageHeadersAreThoseOfTheLibrary(t *testing.T) {
	for _, n := range []int{0, 1, 63, 64, 1 << 20} {
		for ours, theirs := range map[pageHeader]format.PageHeader{
			{dictionary: true, values: n}: {
				Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(n), Encoding: format.Plain}),
			},
			{values: n + 1, nulls: n, encoding: format.RLEDictionary}: {Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
				NumValues: int32(n + 1), Encoding: format.RLEDictionary, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
				Statistics: format.Statistics{NullCount: int64(n)},
			})},
		} {
			theirs.UncompressedPageSize, theirs.CompressedPageSize = int32(8*n), int32(n)
			want, err := thrift.Marshal(new(thrift.CompactProtocol), &theirs)
			if got := ours.appendTo(nil, 8*n, n); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%+v is %x, want %x (%v)", ours, got, want, err)
			}
		}
	}
}
