package kv

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

var lexiconBucket = []byte("lexicon")

// learn makes and stores the lexicon, unless there is one or the rows are too few to tell.
func (so *sorter) learn(m *merge, rows []int32) error {
	if so.lexicon != nil || len(rows) <= so.store.options.BlockRows/16 {
		return nil
	}
	lexicon, err := m.encoder.Learn(m.parts, so.schema.Stored(), rows)
	if err != nil {
		return err
	}
	data, err := json.Marshal(lexicon)
	if err != nil {
		return err
	}
	so.lexicon = lexicon
	return so.scratch.update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(lexiconBucket)
		if err != nil {
			return err
		}
		return b.Put(aloneKey, seal(data))
	})
}

// recall reads the lexicon that the scratch file may hold.
func (so *sorter) recall() error {
	return so.scratch.view(func(tx *bolt.Tx) error {
		if tx.Bucket(lexiconBucket) == nil {
			return nil
		}
		data, err := unsealed(mapped{tx}, lexiconBucket, aloneKey)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &so.lexicon)
	})
}
