package parquetw

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// compressNumbers is compress for a page of PLAIN numbers. Amounts hold few repeats that are worth the search,
// which is most of ZSTD's time. So where a sample is as small without it, the page gets only ZSTD's Huffman coding.
func (z *compressor) compressNumbers(codec Codec, page []byte) ([]byte, error) {
	const sampleSize = 6 << 10
	if codec == Zstd && len(page) >= 6*sampleSize {
		sample := page[len(page)-sampleSize:]
		searched, err := z.compress(codec, sample)
		if err != nil {
			return nil, err
		}
		if size := len(searched); len(z.huffman(sample)) <= size+size/32 {
			return z.huffman(page), nil
		}
	}
	return z.compress(codec, page)
}

// huffman returns a ZSTD frame whose blocks have only literals, as RFC 8878 lays them out.
func (z *compressor) huffman(page []byte) []byte {
	const (
		// After its magic number the frame says that its size takes four bytes, and its window 128 KiB.
		frameStart, blockSize     = "\x28\xB5\x2F\xFD\x80\x38", 128 << 10
		rawBlock, compressedBlock = 0 << 1, 2 << 1
		// These literals are in four streams, behind their table, and two sizes of 18 bits.
		literals, literalsHeader, noSequences = 2 | 3<<2, 5, 0
	)
	z.buf = binary.LittleEndian.AppendUint32(append(z.buf[:0], frameStart...), uint32(len(page)))
	put := func(header, size int) {
		z.buf = binary.LittleEndian.AppendUint64(z.buf, uint64(header))[:len(z.buf)+size]
	}
	left := len(page)
	for block := range slices.Chunk(page, len(page)/(len(page)/blockSize+1)+1) {
		left -= len(block)
		last := 1 - min(left, 1)
		z.table.Reuse = huff0.ReusePolicyNone
		// It fails only where the bytes are all alike, or would not shrink.
		coded, _, err := huff0.Compress4X(block, &z.table)
		if size := literalsHeader + len(coded) + 1; err == nil && size < len(block) {
			put(last|compressedBlock|size<<3, 3)
			put(literals|len(block)<<4|len(coded)<<22, literalsHeader)
			z.buf = append(append(z.buf, coded...), noSequences)
		} else {
			put(last|rawBlock|len(block)<<3, 3)
			z.buf = append(z.buf, block...)
		}
	}
	return z.buf
}
