package parquetw

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

// maxBoundSize keeps long texts out of the footer. A chunk with a longer bound has none.
const maxBoundSize = 128

// bounds returns the least and the greatest of some of v's values as statistics hold
// them, or nil twice.
func bounds(v *record.Vector, t record.Type, indices []int32) (least, greatest []byte) {
	if len(indices) == 0 {
		return nil, nil
	}
	switch physical(t) {
	case format.ByteArray:
		return blobBounds(&v.Blobs, indices, 0)
	case format.FixedLenByteArray:
		if len(v.Ints) == 0 {
			return blobBounds(&v.Blobs, indices, 1<<63)
		}
		lo, hi := intBounds(v.Ints, indices)
		both := record.Vector{Ints: []int64{lo, hi}}
		return both.AppendWide(nil, t, 0), both.AppendWide(nil, t, 1)
	case format.Double:
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, x := range indices {
			f := math.Float64frombits(uint64(v.Ints[x]))
			lo, hi = min(lo, f), max(hi, f)
		}
		if lo == 0 {
			// Parquet wants a zero minimum written as negative.
			lo = math.Copysign(0, -1)
		}
		return littleEndian(math.Float64bits(lo), 8), littleEndian(math.Float64bits(hi), 8)
	}
	lo, hi := intBounds(v.Ints, indices)
	size := 8
	switch physical(t) {
	case format.Int32:
		size = 4
	case format.Boolean:
		size = 1
	}
	return littleEndian(uint64(lo), size), littleEndian(uint64(hi), size)
}

func intBounds(values []int64, indices []int32) (least, greatest int64) {
	least, greatest = values[indices[0]], values[indices[0]]
	for _, x := range indices {
		least, greatest = min(least, values[x]), max(greatest, values[x])
	}
	return least, greatest
}

func littleEndian(x uint64, size int) []byte { return binary.LittleEndian.AppendUint64(nil, x)[:size] }

// blobBounds compares strings by their first words, with some bits flipped, and only where those tie as a whole.
func blobBounds(values *record.Blobs, indices []int32, flip uint64) (least, greatest []byte) {
	least, greatest = values.At(int(indices[0])), values.At(int(indices[0]))
	lo := record.FirstWord(least) ^ flip
	hi := lo
	// Values mostly ascend, so that going backward finds the greatest at once.
	for i := len(indices) - 1; i > 0; i-- {
		s := values.At(int(indices[i]))
		if word := record.FirstWord(s) ^ flip; word > hi || word == hi && bytes.Compare(s, greatest) > 0 {
			greatest, hi = s, word
		} else if word < lo || word == lo && bytes.Compare(s, least) < 0 {
			least, lo = s, word
		}
	}
	if len(least) > maxBoundSize || len(greatest) > maxBoundSize {
		return nil, nil
	}
	return append([]byte{}, least...), append([]byte{}, greatest...)
}
