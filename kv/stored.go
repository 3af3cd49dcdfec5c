package kv

import "github.com/spile-agent/spile/record"

// stored is a table within a transaction, for the store's own merges.
type stored struct {
	store      *Store
	txn        *txn
	table      *Table
	schema     *record.Schema
	generation generation
}

// inspect calls do with a table. It fails with [ErrNotLoaded] where that has no generation yet.
func (s *Store) inspect(which tableOf, do func(*stored) error) error {
	return s.view(func(t *txn) (err error) {
		v := &stored{store: s, txn: t, table: which(&t.state)}
		if v.table.Generation == 0 {
			return ErrNotLoaded
		}
		if v.schema, err = t.schema(v.table.Schema); err != nil {
			return err
		}
		if v.generation, err = openGeneration(t.Tx, v.table.Generation); err != nil {
			return err
		}
		return do(v)
	})
}
