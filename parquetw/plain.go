package parquetw

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/plain"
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
			dst = plain.AppendByteArray(dst, v.Blobs.At(int(x)))
		}
	case format.FixedLenByteArray:
		for _, x := range indices {
			dst = append(dst, v.Blobs.At(int(x))...)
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
		for len(page) > 0 {
			value, rest, err := plain.NextByteArray(page)
			if err != nil {
				return err
			}
			v.Blobs.Add(value)
			page = rest
		}
	case format.FixedLenByteArray:
		for value := range slices.Chunk(page, t.DecimalSize()) {
			v.Blobs.Add(value)
		}
	case format.Int32:
		values := growInts(v, len(page)/4)
		for i := range values {
			values[i] = int64(int32(binary.LittleEndian.Uint32(page[4*i:])))
		}
	default:
		values := growInts(v, len(page)/8)
		for i := range values {
			values[i] = int64(binary.LittleEndian.Uint64(page[8*i:]))
		}
	}
	if v.Values()-before != n {
		return errPage
	}
	return nil
}

func growInts(v *record.Vector, n int) []int64 {
	at := len(v.Ints)
	v.Ints = slices.Grow(v.Ints, n)[:at+n]
	return v.Ints[at:]
}
