package kv

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
)

const (
	// maxOverlays bounds the pieces that a look-up searches.
	maxOverlays = 48
	// foldsPerStep bounds the memory of one transaction.
	foldsPerStep = 6
)

// due tells whether a block needs a fold once it has one more overlay of the
// given rows. The threshold is from 20% to 35%, by the block's name, so that
// evenly spread changes do not make all blocks due at once.
func (b *block) due(name []byte, rows int) bool {
	percent := 20 + int(crc32.Checksum(name, castagnoli)%16)
	return (b.overlayRows+rows)*100 > b.baseRows*percent || len(b.pieces) >= maxOverlays
}

// Fold makes every block clean, so that exports only copy until the next change.
func (s *Store) Fold() error { return s.foldAll(served) }

func (s *Store) foldAll(which tableOf) error {
	var dirty [][]byte
	err := s.inspect(which, func(v *stored) error {
		return v.generation.eachBlock(func(name []byte, b *block) error {
			if !b.clean(v.schema.Version) {
				dirty = append(dirty, bytes.Clone(name))
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return s.fold(which, dirty)
}

func (s *Store) fold(which tableOf, names [][]byte) error {
	m := s.newMerge()
	for step := range slices.Chunk(names, foldsPerStep) {
		err := s.update(func(t *txn) error {
			for _, name := range step {
				if err := s.foldBlock(t, which(&t.state), m, name); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// foldBlock replaces a block with clean ones: several where it has grown, and
// together with neighbours where it has nearly emptied.
func (s *Store) foldBlock(t *txn, table *Table, m *merge, name []byte) error {
	schema, err := t.schema(table.Schema)
	if err != nil {
		return err
	}
	g, err := openGeneration(t.Tx, table.Generation)
	if err != nil || g.Bucket.Bucket(name) == nil {
		return err // an earlier fold took it as a neighbour
	}
	m.reset()
	var rows []int32
	for next := name; next != nil; next = g.neighbour(name) {
		b, err := g.block(next)
		if err != nil {
			return err
		}
		if err := errors.Join(m.addPieces(t.schema, b.pieces...), g.DeleteBucket(next)); err != nil {
			return err
		}
		if rows = m.liveFrom(0); len(rows) == 0 || len(rows) >= m.blockRows(s.options.BlockRows, schema)/4 || m.size > 2*blockBytes {
			break
		}
	}
	pieces, err := m.bases(schema, rows, s.options.BlockRows, table.Sequence)
	if err != nil {
		return err
	}
	releasePages(t.Tx)
	return addBlocks(t.Tx, table.Generation, pieces)
}

// neighbour returns the block after one that has been deleted, or else the one before, or nil.
func (g generation) neighbour(name []byte) []byte {
	other, _ := g.Cursor().Seek(name)
	// bbolt's Last never returns from a tree that this transaction has emptied.
	if first, _ := g.Cursor().First(); other == nil && first != nil {
		other, _ = g.Cursor().Last()
	}
	return bytes.Clone(other)
}
