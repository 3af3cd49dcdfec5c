package target

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/spile-agent/spile/record"
)

// Part is a run of blocks that goes into a file of its own.
type Part struct {
	// ID is the same for as long as the rows are. It is fit for a file's name.
	ID     string
	Blocks record.KeyRange
	Rows   int64
}

func partOf(blocks []record.Block, lo, hi int) Part {
	p, digest := Part{Blocks: record.KeyRange{From: blocks[lo].First}}, sha256.New()
	if hi < len(blocks) {
		p.Blocks.Until = blocks[hi].First
	}
	for _, b := range blocks[lo:hi] {
		p.Rows += int64(b.Rows)
		digest.Write(binary.BigEndian.AppendUint64(nil, b.Digest))
	}
	p.ID = fmt.Sprintf("%016x-%x-%x", blocks[lo].Digest, hi-lo, digest.Sum(nil)[:8])
	return p
}

// Cut divides a table's blocks into parts, in key order. Each earlier part whose
// rows have not changed is among them with its ID. The others have at most about
// size bytes as Parquet, or one block.
func Cut(blocks []record.Block, earlier []string, size int64) (parts []Part) {
	known, lengths := map[string]bool{}, map[uint64]int{}
	for _, id := range earlier {
		var first, digest uint64
		var n int
		if _, err := fmt.Sscanf(id, "%x-%x-%x", &first, &n, &digest); err == nil {
			known[id], lengths[first] = true, n
		}
	}
	changed := 0
	for at := 0; at < len(blocks); {
		if end := at + lengths[blocks[at].Digest]; end > at && end <= len(blocks) && known[partOf(blocks, at, end).ID] {
			parts = append(append(parts, cutEvenly(blocks, changed, at, size)...), partOf(blocks, at, end))
			changed, at = end, end
		} else {
			at++
		}
	}
	return append(parts, cutEvenly(blocks, changed, len(blocks), size)...)
}

func cutEvenly(blocks []record.Block, lo, hi int, size int64) (parts []Part) {
	var left int64
	for _, b := range blocks[lo:hi] {
		left += int64(b.Bytes)
	}
	for lo < hi {
		share, taken, end := left/(left/size+1), int64(blocks[lo].Bytes), lo+1
		for ; end < hi && taken < share && taken+int64(blocks[end].Bytes) <= size; end++ {
			taken += int64(blocks[end].Bytes)
		}
		parts, lo, left = append(parts, partOf(blocks, lo, end)), end, left-taken
	}
	return parts
}
