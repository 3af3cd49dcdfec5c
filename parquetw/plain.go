package parquetw

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

var errPage = errors.New("a Parquet page does not match its header")

// appendPlain appends the values of v at the given indices in PLAIN encoding.
func appendPlain(dst []byte, v *record.Vector, t record.Type, indices []int32) []byte {
	at := len(dst)
	switch physical(t) {
	case format.ByteArray:
		for _, x := range indices {
			value := v.Blobs.At(int(x))
			dst = record.AppendShort(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value)
		}
	case format.FixedLenByteArray:
		return v.AppendWide(dst, t, indices...)
	case format.Boolean:
		dst = append(dst, make([]byte, (len(indices)+7)/8)...)
		for i, x := range indices {
			dst[at+i/8] |= byte(v.Ints[x]) << (i % 8)
		}
	case format.Int32:
		dst = slices.Grow(dst, 4*len(indices))[:at+4*len(indices)]
		for i, x := range indices {
			binary.LittleEndian.PutUint32(dst[at+4*i:], uint32(v.Ints[x]))
		}
	default:
		dst = slices.Grow(dst, 8*len(indices))[:at+8*len(indices)]
		for i, x := range indices {
			binary.LittleEndian.PutUint64(dst[at+8*i:], uint64(v.Ints[x]))
		}
	}
	return dst
}

// readPlain adds the n values of a PLAIN page to v's list of values.
func readPlain(v *record.Vector, t record.Type, page []byte, n int) error {
	before := v.Values()
	switch physical(t) {
	case format.ByteArray:
		v.Blobs.Grow(n, len(page))
		data, offsets := v.Blobs.Data, v.Blobs.Offsets
		for len(page) >= 4 {
			end := 4 + int(binary.LittleEndian.Uint32(page))
			if end > len(page) {
				return errPage
			}
			data = record.AppendShort(data, page[4:end])
			offsets, page = append(offsets, uint32(len(data))), page[end:]
		}
		v.Blobs = record.Blobs{Offsets: offsets, Data: data}
	case format.FixedLenByteArray:
		v.AddWide(page, t)
	case format.Boolean:
		values := v.GrowInts(min(n, 8*len(page)))
		for i := range values {
			values[i] = int64(page[i/8] >> (i % 8) & 1)
		}
	case format.Int32:
		values := v.GrowInts(len(page) / 4)
		for i := range values {
			values[i] = int64(int32(binary.LittleEndian.Uint32(page[4*i:])))
		}
	default:
		values := v.GrowInts(len(page) / 8)
		for i := range values {
			values[i] = int64(binary.LittleEndian.Uint64(page[8*i:]))
		}
	}
	if v.Values()-before != n {
		return errPage
	}
	return nil
}
