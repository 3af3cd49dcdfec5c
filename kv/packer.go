package kv

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/minio/minlz"
	"golang.org/x/sync/errgroup"

	"github.com/spile-agent/spile/internal/huffman"
)

const spillChunk = 512 << 10

// packer compresses and seals packages, and keeps its memory.
type packer struct {
	values  [][]byte
	workers [2]struct {
		huffman huffman.Coder
		packed  []byte
	}
}

// pack returns a package's values, which are valid until the next call. The source waits meanwhile, so two cores share the work.
func (p *packer) pack(header, data []byte) ([][]byte, error) {
	chunks := slices.Collect(slices.Chunk(data, spillChunk))
	for len(p.values) <= len(chunks) {
		p.values = append(p.values, nil)
	}
	clear(p.values[len(chunks)+1:])
	p.values[0] = seal(header)
	var workers errgroup.Group
	for first := range min(len(p.workers), len(chunks)) {
		workers.Go(func() (err error) {
			w, repeats := &p.workers[first], true
			for i := first; err == nil && i < len(chunks); i += len(p.workers) {
				if repeats {
					w.packed, err = minlz.Encode(w.packed[:cap(w.packed)], chunks[i], minlz.LevelSuperFast)
					// Huffman coding about halves ASCII, in the same time.
					repeats = len(w.packed) < spillChunk/2
				} else {
					w.packed = w.huffman.Append(w.packed[:0], chunks[i])
				}
				p.values[i+1] = appendSealed(p.values[i+1][:0], w.packed)
			}
			return err
		})
	}
	return p.values[:len(chunks)+1], workers.Wait()
}

var zstdReader = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) })

// appendUnpacked appends what a value holds behind its seal.
func appendUnpacked(dst, packed []byte) ([]byte, error) {
	if !bytes.HasPrefix(packed, []byte(huffman.Magic)) {
		return minlz.AppendDecoded(dst, packed)
	}
	reader, err := zstdReader()
	if err != nil {
		return nil, err
	}
	chunk, err := reader.DecodeAll(packed, nil)
	return append(dst, chunk...), err
}
