package record

import "bytes"

// KeyRange is the keys from one up to another. An empty From is the start, and a nil Until the end.
type KeyRange struct{ From, Until []byte }

// Contains tells whether a key is in the range.
func (r KeyRange) Contains(key []byte) bool {
	return bytes.Compare(key, r.From) >= 0 && (r.Until == nil || bytes.Compare(key, r.Until) < 0)
}

// Block describes stored rows of neighbouring keys.
type Block struct {
	// First names the block, and puts it in order.
	First []byte
	// Bytes is about what the rows take in a Parquet file.
	Rows, Bytes int
	// Digest is another once any of its rows has changed.
	Digest uint64
}
