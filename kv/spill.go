package kv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Receipt names a spilled package for the transaction that takes it out.
type Receipt struct {
	ID uint64
	// Position is where the source stands after the package.
	Position string
	// Rereads is set where rows that equal the stored ones are no changes.
	Rereads bool
}

// Spilled describes a package in the spill.
type Spilled struct {
	ID     uint64
	Header []byte
	// Aside is set on a package that is kept but will not be applied.
	Aside bool
}

// Spill stores a package and its header durably, and returns its id.
func (s *Store) Spill(header, data []byte) (id uint64, err error) {
	values, err := s.packer.pack(header, data)
	if err != nil {
		return 0, err
	}
	err = s.file.update(func(tx *bolt.Tx) error {
		spill := tx.Bucket(spillBucket)
		if id, err = spill.NextSequence(); err != nil {
			return err
		}
		b, err := spill.CreateBucket(number(id))
		for i := 0; err == nil && i < len(values); i++ {
			err = b.Put(number(uint64(i)), values[i])
		}
		return err
	})
	return id, err
}

// Spilled lists the packages that were set aside, and then those that wait,
// oldest first.
func (s *Store) Spilled() (list []Spilled, err error) {
	err = s.read(func(t tree) error {
		for _, parent := range [][]byte{asideBucket, spillBucket} {
			packages, err := t.list(parent)
			for i := 0; err == nil && i < len(packages.Buckets); i++ {
				var header []byte
				header, err = unsealed(t, parent, packages.Buckets[i], number(0))
				list = append(list, Spilled{binary.BigEndian.Uint64(packages.Buckets[i]), bytes.Clone(header), bytes.Equal(parent, asideBucket)})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return list, err
}

// Package returns a spilled package as it was received.
func (s *Store) Package(p Spilled) (data []byte, err error) {
	parent := spillBucket
	if p.Aside {
		parent = asideBucket
	}
	err = s.read(func(t tree) error {
		l, err := t.list(parent, number(p.ID))
		if err != nil || len(l.Values) == 0 {
			return cmp.Or(err, fmt.Errorf("package %d is not in the spill", p.ID))
		}
		for _, key := range l.Values[1:] {
			packed, err := unsealed(t, parent, number(p.ID), key)
			if err != nil {
				return err
			}
			if data, err = appendUnpacked(data, packed); err != nil {
				return err
			}
		}
		return nil
	})
	return data, err
}

// Discard takes a package that holds nothing to apply out of the spill.
func (s *Store) Discard(r Receipt) error {
	return s.update(func(t *txn) error { return t.settle(r) })
}

// settle takes a package out of the spill and moves the position past it.
func (t *txn) settle(r Receipt) error {
	if r.ID == 0 {
		return nil // the rows are from no package
	}
	t.state.Position = r.Position
	return t.Bucket(spillBucket).DeleteBucket(number(r.ID))
}

// Restart sets the waiting packages aside, drops a staged full read and the
// position, and owes a new full read for the given reason, which may have other
// keys and types. The rows stay.
func (s *Store) Restart(reason string) error {
	err := s.update(func(t *txn) error {
		t.state.Reload, t.state.Failures = true, Failures{}
		return t.restart(reason)
	})
	if err != nil {
		return err
	}
	return s.sweep()
}

func (t *txn) restart(reason string) error {
	t.state.Load, t.state.Position, t.state.Owed = nil, "", reason
	spill := t.Bucket(spillBucket)
	for _, id := range keysOf(spill) {
		if err := spill.MoveBucket(id, t.Bucket(asideBucket)); err != nil {
			return err
		}
	}
	return nil
}

// keysOf copies a bucket's keys, so that the bucket can change while they are used.
func keysOf(b *bolt.Bucket) (keys [][]byte) {
	c := b.Cursor()
	for key, _ := c.First(); key != nil; key, _ = c.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}
