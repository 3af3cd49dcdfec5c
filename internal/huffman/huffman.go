// Package huffman writes ZSTD frames with no search for repeats, which is most of ZSTD's time.
// Amounts come out about as small without it. The library has no such level.
package huffman

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// Magic starts a frame.
const Magic = "\x28\xB5\x2F\xFD"

// Coder keeps its memory, and serves one goroutine.
type Coder struct{ table huff0.Scratch }

// Append appends data, which is not empty, as a frame whose blocks have only literals. RFC 8878 has the layout.
func (c *Coder) Append(dst, data []byte) []byte {
	const (
		// After its magic number the frame says that its size takes four bytes, and its window 128 KiB.
		frameStart, blockSize     = Magic + "\x80\x38", 128 << 10
		rawBlock, compressedBlock = 0 << 1, 2 << 1
		// These literals are in four streams, behind their table, and two sizes of 18 bits.
		literals, literalsHeader, noSequences = 2 | 3<<2, 5, 0
	)
	dst = binary.LittleEndian.AppendUint32(append(dst, frameStart...), uint32(len(data)))
	put := func(header, size int) {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(header))[:len(dst)+size]
	}
	left := len(data)
	for block := range slices.Chunk(data, len(data)/(len(data)/blockSize+1)+1) {
		left -= len(block)
		last := 1 - min(left, 1)
		c.table.Reuse = huff0.ReusePolicyNone
		// It fails only where the bytes are all alike, or would not shrink.
		coded, _, err := huff0.Compress4X(block, &c.table)
		if size := literalsHeader + len(coded) + 1; err == nil && size < len(block) {
			put(last|compressedBlock|size<<3, 3)
			put(literals|len(block)<<4|len(coded)<<22, literalsHeader)
			dst = append(append(dst, coded...), noSequences)
		} else {
			put(last|rawBlock|len(block)<<3, 3)
			dst = append(dst, block...)
		}
	}
	return dst
}
