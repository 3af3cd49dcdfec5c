package kv

import (
	"bytes"
	"slices"
	"sort"

	"github.com/spile-agent/spile/record"
)

// eachFound calls do with where each of the keys is that a row has.
func (o *View) eachFound(keys *record.Blobs, do func(i int32, p *piece, row int) error) error {
	order := appendRange(nil, 0, keys.Len())
	new(record.Sorter).Sort(keys, order)
	return o.step(func(t tree) (err error) {
		var b *block
		for i, held := 0, -1; err == nil && len(o.names) > 0 && i < len(order); i++ {
			key := keys.At(int(order[i]))
			if at := max(sort.Search(len(o.names), func(n int) bool { return bytes.Compare(o.names[n][1:], key) > 0 })-1, 0); at != held {
				if b, err = o.block(t, at, asItIs); err != nil {
					return err
				}
				held = at
			}
			if p, row := b.find(key); p != nil {
				err = do(order[i], p, row)
			}
		}
		return err
	})
}

// Has tells for each key whether a row has it.
func (o *View) Has(keys *record.Blobs) ([]bool, error) {
	has := make([]bool, keys.Len())
	return has, o.eachFound(keys, func(i int32, _ *piece, _ int) error { has[i] = true; return nil })
}

// Get returns the row with a key as a batch of one, or nil.
func (o *View) Get(key []byte) (out *record.Batch, err error) {
	var keys record.Blobs
	keys.Add(key)
	err = o.eachFound(&keys, func(_ int32, p *piece, row int) error {
		m := o.store.newMerge()
		if err := m.addPieces(o.find, p); err != nil {
			return err
		}
		out, err = m.decode(o.schema, []int32{int32(row)})
		return err
	})
	return out, err
}

// EachRejected calls do with the rows that have rejects, in key order.
func (o *View) EachRejected(do func(*record.Batch) error) error {
	m := o.store.newMerge()
	return o.eachBlock(record.KeyRange{}, func(b *block) error {
		if !slices.ContainsFunc(b.pieces, func(p *piece) bool { return p.rejected != nil }) {
			return nil
		}
		m.reset()
		if err := m.addPieces(o.find, b.pieces...); err != nil {
			return err
		}
		batch, err := m.decode(o.schema, slices.DeleteFunc(m.liveFrom(0), func(row int32) bool { return m.Rejected[row] == 0 }))
		if err != nil {
			return err
		}
		return do(batch)
	})
}
