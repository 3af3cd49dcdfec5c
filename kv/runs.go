package kv

import (
	"bytes"
	"cmp"
	"math"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// A merge holds one piece of each run. So a run's pieces are this many times smaller
// than blocks, and have at most about pieceBytes.
const piecesPerBlock, pieceBytes = 64, 32 << 10

// run is rows in key order: pieces by their first keys, or a generation of blocks that have only a base.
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
	// lexicon is that of all pieces in the scratch file, once enough rows have come.
	lexicon *parquetw.Lexicon
	// arena holds the last pieces, and packedRow is the size that a row had in them.
	arena     []byte
	packedRow int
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

// pieces packs rows for a run. They are valid until the next call.
func (so *sorter) pieces(m *merge, rows []int32) ([]newPiece, error) {
	if err := so.learn(m, rows); err != nil || len(rows) == 0 {
		return nil, err
	}
	// A packed row is about its values, and a byte for each column in place of an index of four.
	rowBytes := max(m.size/m.Len()-3*len(so.schema.Columns), len(so.schema.Columns), 1)
	groups := so.fenced(m, rows, max(min(so.store.options.BlockRows/piecesPerBlock, pieceBytes/rowBytes), 1))
	// The last rows tell it better, unless they were far longer. A piece that outgrows its room moves out.
	rowBytes = min(cmp.Or(so.packedRow, rowBytes), 2*rowBytes) * 17 / 16
	if size := len(rows) * rowBytes; cap(so.arena) < size || cap(so.arena) > size*5/4 {
		so.arena = make([]byte, size+size/32)
	}
	bodies, room := make([][]byte, len(groups)), so.arena
	for i, rows := range groups {
		size := len(rows) * rowBytes
		bodies[i], room = appendHead(room[:0:size], &m.Heads, rows, so.schema.Version, record.Sequence{}), room[size:]
	}
	err := m.encoder.Pack(bodies, m.parts, so.schema.Stored(), groups, so.lexicon)
	pieces, size, first := make([]newPiece, len(groups)), 0, so.fences == nil
	for i, rows := range groups {
		if pieces[i], size = m.newPiece(rows, bodies[i]), size+len(bodies[i]); first {
			so.fences = append(so.fences, pieces[i].first)
		}
	}
	so.packedRow = size/len(rows) + 1
	return pieces, err
}

// fenced cuts sorted rows into groups of about size rows, at the fences where it can.
func (so *sorter) fenced(m *merge, rows []int32, size int) (groups [][]int32) {
	for _, fence := range so.fences {
		if n := below(m, rows, fence); n > size/2 {
			groups, rows = append(groups, cut(rows[:n], size)...), rows[n:]
		}
	}
	return append(groups, cut(rows, size)...)
}

// add stores small pieces that follow all of the run's.
func (r run) add(pieces []newPiece) error {
	return r.file.update(func(tx *bolt.Tx) error {
		g, err := openGeneration(tx, r.id)
		for i := 0; err == nil && i < len(pieces); i++ {
			err = g.Put(blockName(pieces[i].first), pieces[i].data)
		}
		return err
	})
}

// addBlocks stores large pieces, in any order.
func (r run) addBlocks(pieces []newPiece) error {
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
