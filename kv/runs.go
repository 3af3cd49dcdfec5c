package kv

import (
	"bytes"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// A run's pieces are this many times smaller than blocks, since a merge holds one of each run.
const piecesPerBlock = 8

// pieceBytes bounds the values of such a piece, where rows are long.
const pieceBytes = 320 << 10

// run is rows in key order, as a generation of blocks that have only a base.
type run struct {
	file *file
	id   uint64
}

// sorter sorts more rows than fit in memory, through runs in a scratch file.
type sorter struct {
	store   *Store
	scratch *file
	schema  *record.Schema
	// known holds the schemas of its pieces, as far as it has needed them.
	known map[uint32]*record.Schema
	// tail is the last key of the newest run, while that may be added to.
	tail []byte
	// fences are the keys at which its first pieces start. Later runs are cut there too, where they can be.
	fences [][]byte
}

func (s *Store) newSorter() sorter { return sorter{store: s, known: map[uint32]*record.Schema{}} }

// schemas finds a schema outside a transaction.
func (so *sorter) schemas(version uint32) (schema *record.Schema, err error) {
	if schema = so.known[version]; schema == nil {
		err = so.store.view(func(t *txn) error {
			schema, err = t.schema(version)
			return err
		})
		so.known[version] = schema
	}
	return schema, err
}

// own returns a schema under a version that only this sorter knows, for runs
// that need not outlast it.
func (so *sorter) own(schema *record.Schema) *record.Schema {
	own := *schema
	own.Version = math.MaxUint32 - uint32(len(so.known))
	so.known[own.Version] = &own
	return &own
}

// continuesRun tells whether sorted rows follow all of the newest run, so that
// a read in key order is one run.
func (so *sorter) continuesRun(m *merge, rows []int32) bool {
	follows := so.tail != nil && bytes.Compare(m.Keys.At(int(rows[0])), so.tail) > 0
	so.tail = append([]byte{}, m.Keys.At(int(rows[len(rows)-1]))...)
	return follows
}

func newRun(f *file) (r run, err error) {
	r.file = f
	err = f.update(func(tx *bolt.Tx) error {
		r.id, err = newGeneration(tx)
		return err
	})
	return r, err
}

// pieces encodes rows for a run.
func (so *sorter) pieces(m *merge, rows []int32) ([]newPiece, error) {
	const indexBytes = 4
	valueBytes := max(m.size/max(m.Len(), 1)-indexBytes*len(so.schema.Columns), 1)
	size := max(min(m.blockRows(so.store.options.BlockRows, so.schema)/piecesPerBlock, pieceBytes/valueBytes), 1)
	var groups [][]int32
	for _, fence := range so.fences {
		if n := below(m, rows, fence); n > size/2 {
			groups, rows = append(groups, cut(rows[:n], size)...), rows[n:]
		}
	}
	pieces, err := m.encode(so.schema, slices.Concat(groups, cut(rows, size)), parquetw.Snappy, record.Sequence{})
	if so.fences == nil {
		for _, p := range pieces {
			so.fences = append(so.fences, p.first)
		}
	}
	return pieces, err
}

// add stores pieces that follow all of the run's.
func (r run) add(pieces []newPiece) error {
	return r.file.update(func(tx *bolt.Tx) error { return addBlocks(tx, r.id, pieces) })
}

// extend encodes and stores rows that follow all of the run's.
func (so *sorter) extend(r run, m *merge, rows []int32) error {
	pieces, err := so.pieces(m, rows)
	if err != nil {
		return err
	}
	return r.add(pieces)
}
