package kv

import (
	"bytes"
	"encoding/binary"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// generation is a set of blocks: the rows of an entity, or a sorted run.
type generation struct{ *bolt.Bucket }

func openGeneration(tx *bolt.Tx, id uint64) (generation, error) {
	if rows := tx.Bucket(rowsBucket); rows != nil && rows.Bucket(number(id)) != nil {
		return generation{rows.Bucket(number(id))}, nil
	}
	return generation{}, errRowsMissing
}

// newGeneration returns the id of an empty generation.
func newGeneration(tx *bolt.Tx) (uint64, error) {
	rows, err := tx.CreateBucketIfNotExists(rowsBucket)
	if err != nil {
		return 0, err
	}
	id, err := rows.NextSequence()
	if err == nil {
		_, err = rows.CreateBucket(number(id))
	}
	return id, err
}

// blockName is the name of a block that starts at key. bbolt takes no empty name.
func blockName(key []byte) []byte { return append([]byte{'k'}, key...) }

// newPiece is an encoded piece and its first key.
type newPiece struct{ first, data []byte }

// addBlocks makes a block of each piece.
func addBlocks(tx *bolt.Tx, id uint64, pieces []newPiece) error {
	g, err := openGeneration(tx, id)
	for i := 0; err == nil && i < len(pieces); i++ {
		err = g.add(blockName(pieces[i].first), 0, pieces[i].data)
	}
	return err
}

// add puts a piece into a block: its base when counter is 0, and else an overlay.
func (g generation) add(name []byte, counter uint64, data []byte) error {
	b, err := g.CreateBucketIfNotExists(name)
	if err != nil {
		return err
	}
	return putAlone(b, number(counter), data)
}

// block is the pieces for one range of keys, oldest first.
type block struct {
	pieces                []*piece
	baseRows, overlayRows int
}

// block reads a block's heads. One that is not stored is empty.
func (g generation) block(name []byte) (*block, error) {
	b, bucket := &block{}, g.Bucket.Bucket(name)
	if bucket == nil {
		return b, nil
	}
	return b, bucket.ForEachBucket(func(counter []byte) error {
		p, err := parsePiece(getAlone(bucket, counter))
		if err == nil {
			b.add(counter, p)
		}
		return err
	})
}

func (b *block) add(counter []byte, p *piece) {
	if b.pieces = append(b.pieces, p); binary.BigEndian.Uint64(counter) == 0 {
		b.baseRows = p.rows
	} else {
		b.overlayRows += p.rows
	}
}

// timeToRelease tells whether to release the mapped pages at the i-th block that is read: about every eighth piece.
func timeToRelease(i, pieces int) bool { return (i+1)%max(8/max(pieces, 1), 1) == 0 }

// eachBlock reads the blocks in key order.
func (g generation) eachBlock(do func(name []byte, b *block) error) error {
	i := 0
	return g.ForEachBucket(func(name []byte) error {
		b, err := g.block(name)
		if err != nil {
			return err
		}
		if i++; timeToRelease(i, len(b.pieces)) {
			defer releasePages(g.Tx())
		}
		return do(name, b)
	})
}

// clean tells whether the block is one row group that a file can take as it is.
func (b *block) clean(schema uint32) bool {
	return b.overlayRows == 0 && b.pieces[0].schema() == schema
}

// find returns where the row with a key is, or nil when there is none.
func (b *block) find(key []byte) (p *piece, row int) {
	for i := len(b.pieces) - 1; i >= 0; i-- {
		if row, found := b.pieces[i].search(key); found {
			if b.pieces[i].op(row).Removes() {
				break
			}
			return b.pieces[i], row
		}
	}
	return nil, 0
}

// holder returns the name of the block for a key, and of the block after it or nil.
func holder(c *bolt.Cursor, key []byte) (name, next []byte) {
	next, _ = c.Seek(append(blockName(key), 0))
	if next == nil {
		name, _ = c.Last()
	} else if name, _ = c.Prev(); name == nil {
		name, _ = c.First()
		next, _ = c.Next()
	}
	if name == nil {
		return blockName(key), nil
	}
	return bytes.Clone(name), next
}

// route splits n ascending keys among the blocks that hold them, and calls do
// with each block and its range of the keys. do must not change the generation.
func (g generation) route(n int, key func(int) []byte, do func(name []byte, b *block, lo, hi int) error) error {
	c := g.Cursor()
	for i, lo := 0, 0; lo < n; i++ {
		name, next := holder(c, key(lo))
		hi := n
		if next != nil {
			hi = lo + sort.Search(n-lo, func(i int) bool { return bytes.Compare(key(lo+i), next[1:]) >= 0 })
		}
		b, err := g.block(name)
		if err != nil {
			return err
		}
		if err := do(name, b, lo, hi); err != nil {
			return err
		}
		if lo = hi; timeToRelease(i, len(b.pieces)) {
			releasePages(g.Tx())
		}
	}
	return nil
}

// dropGeneration deletes a generation in steps, since bbolt reads what it frees.
func dropGeneration(f *file, id uint64) error {
	const blocksPerStep = 128
	for done := false; !done; {
		err := f.update(func(tx *bolt.Tx) error {
			g, err := openGeneration(tx, id)
			for i := 0; err == nil && i < blocksPerStep; i++ {
				name, _ := g.Cursor().First()
				if done = name == nil; done {
					return tx.Bucket(rowsBucket).DeleteBucket(number(id))
				}
				err = g.DeleteBucket(bytes.Clone(name))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
