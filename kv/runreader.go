package kv

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// runReader copies a run's pieces out of its file, so that no transaction
// stays open while the merge writes.
type runReader struct {
	run
	next   []byte // the name of the next piece; nil at the end
	copied int
}

// read returns the next piece. With no next one named, it only finds the first.
func (r *runReader) read() (p *piece, err error) {
	err = r.file.view(func(tx *bolt.Tx) error {
		p, err = r.readIn(tx)
		return err
	})
	return p, err
}

func (r *runReader) readIn(tx *bolt.Tx) (p *piece, err error) {
	g, err := openGeneration(tx, r.id)
	if err != nil {
		return nil, err
	}
	c := g.Cursor()
	name, data := c.Seek(r.next)
	if r.next != nil {
		if !bytes.Equal(name, r.next) {
			return nil, errRowsMissing
		}
		if data == nil {
			data = getAlone(g.Bucket.Bucket(name), number(0))
		}
		// A run's small pieces mostly lie one behind the other.
		const atOnce = 8
		if len(data) > 2*pieceBytes {
			willRead(data)
		} else if r.copied%atOnce == 0 {
			willReadOn(data, atOnce*pieceBytes)
		}
		if p, err = parsePiece(bytes.Clone(data)); err != nil {
			return nil, err
		}
		name, _ = c.Next()
		r.copied++
	}
	r.next = bytes.Clone(name)
	return p, nil
}
