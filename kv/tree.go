package kv

import (
	"bytes"
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/record"
)

// tree is the buckets of a state file at one point in time, in this process or in another.
// All that a read-only store does goes through it.
type tree interface {
	// list describes a bucket. One that is not there is empty, and not Found.
	list(path ...[]byte) (listing, error)
	// value returns a value, which may be valid only as long as the tree, or nil.
	value(path ...[]byte) ([]byte, error)
	// release says that the values so far need not stay in resident memory.
	release()
}

type listing struct {
	Found           bool
	Sequence        uint64
	Buckets, Values [][]byte
}

// mapped is the tree of a transaction.
type mapped struct{ tx *bolt.Tx }

func (m mapped) bucket(path [][]byte) *bolt.Bucket {
	b := m.tx.Cursor().Bucket()
	for i := 0; b != nil && i < len(path); i++ {
		b = b.Bucket(path[i])
	}
	return b
}

func (m mapped) list(path ...[]byte) (l listing, err error) {
	b := m.bucket(path)
	if b == nil {
		return l, nil
	}
	l.Found, l.Sequence = true, b.Sequence()
	err = b.ForEach(func(key, value []byte) error {
		if value == nil {
			l.Buckets = append(l.Buckets, bytes.Clone(key))
		} else {
			l.Values = append(l.Values, bytes.Clone(key))
		}
		return nil
	})
	return l, err
}

func (m mapped) value(path ...[]byte) ([]byte, error) {
	if b := m.bucket(path[:len(path)-1]); b != nil {
		return b.Get(path[len(path)-1]), nil
	}
	return nil, nil
}

func (m mapped) release() { releasePages(m.tx) }

// read calls do with the store's tree.
func (s *Store) read(do func(tree) error) error {
	if s.remote != nil {
		return s.file.named(do(s.remote))
	}
	return s.file.view(func(tx *bolt.Tx) error { return do(mapped{tx}) })
}

// unsealed returns a sealed value, which must be there.
func unsealed(t tree, path ...[]byte) ([]byte, error) {
	sealed, err := t.value(path...)
	if err != nil {
		return nil, err
	}
	willRead(sealed)
	return unseal(sealed)
}

func readState(t tree) (state State, data []byte, err error) {
	if data, err = unsealed(t, metaBucket, stateKey); err == nil {
		err = json.Unmarshal(data, &state)
	}
	return state, data, err
}

// readSchema returns a stored schema. Version 0 has no columns.
func readSchema(t tree, version uint32) (*record.Schema, error) {
	schema := new(record.Schema)
	if version == 0 {
		return schema, nil
	}
	data, err := unsealed(t, schemasBucket, number(uint64(version)))
	if err != nil {
		return nil, err
	}
	return schema, json.Unmarshal(data, schema)
}

// readPiece returns a piece that sits alone, after its bytes have passed through keep.
func readPiece(t tree, keep func([]byte) []byte, path ...[]byte) (*piece, error) {
	data, err := t.value(append(path, aloneKey)...)
	if err != nil {
		return nil, err
	}
	return parsePiece(keep(data))
}

func asItIs(data []byte) []byte { return data }

var errRowsMissing = fmt.Errorf("%w (some of its rows are missing)", ErrDamaged)
