package kv

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

const (
	// A run's pieces are this many times smaller than blocks, since a merge
	// holds one of each run beyond the rows that it is working on.
	piecesPerBlock = 8
	// A merge works on a slab of at most this many blocks' rows, or this many stored bytes.
	slabBlocks = 8
	slabBytes  = 8 << 20
)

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
	size := max(m.blockRows(so.store.options.BlockRows, so.schema)/piecesPerBlock, 1)
	return m.encode(so.schema, cut(rows, size), parquetw.Snappy, record.Sequence{})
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

// merge calls emit with the last row of each key, in key order, a slab at a
// time. The runs are in arrival order and stay as they are.
func (so *sorter) merge(runs []run, emit func(m *merge, rows []int32) error) error {
	fanIn := so.store.options.FanIn
	for at := 0; len(runs) > fanIn; at++ {
		// Join no more neighbours than it takes to reach the fan-in.
		n := min(fanIn, len(runs)-fanIn+1)
		if at+n > len(runs) {
			at = 0
		}
		joined, err := newRun(so.scratch)
		if err != nil {
			return err
		}
		err = so.mergeOnce(runs[at:at+n], slabBlocks, func(m *merge, rows []int32) error { return so.extend(joined, m, rows) })
		if err != nil {
			return err
		}
		runs = slices.Concat(runs[:at], []run{joined}, runs[at+n:])
	}
	return so.mergeOnce(runs, slabBlocks, emit)
}

// runReader copies a run's pieces out of its file, so that no transaction
// stays open while the merge writes.
type runReader struct {
	run
	next []byte // the name of the next block; nil at the end
}

// read returns the next piece. With no next block named, it only finds the first.
func (r *runReader) read() (p *piece, err error) {
	err = r.file.view(func(tx *bolt.Tx) error {
		g, err := openGeneration(tx, r.id)
		if err != nil {
			return err
		}
		if r.next != nil {
			data := getAlone(g.Bucket.Bucket(r.next), number(0))
			willRead(data)
			if p, err = parsePiece(bytes.Clone(data)); err != nil {
				return err
			}
		}
		next, _ := g.Cursor().Seek(append(r.next, 0))
		r.next = bytes.Clone(next)
		return nil
	})
	return p, err
}

// heldPiece is a piece whose rows from done on have not been emitted.
type heldPiece struct {
	*piece
	run, done int
}

// mergeOnce takes pieces in the order of their first keys until it has a slab of
// so many blocks' rows. All keys below the first key of the next piece are then
// in hand, and go out.
func (so *sorter) mergeOnce(runs []run, blocks int, emit func(m *merge, rows []int32) error) error {
	readers := make([]runReader, len(runs))
	for i, r := range runs {
		readers[i].run = r
		if _, err := readers[i].read(); err != nil {
			return err
		}
	}
	var held []heldPiece
	var rows []int32
	m := so.store.newMerge()
	for next := earliest(readers); next >= 0; {
		m.reset()
		rows = rows[:0]
		for count, size := 0, 0; next >= 0 && count < blocks*so.store.options.BlockRows && size < slabBytes; next = earliest(readers) {
			p, err := readers[next].read()
			if err != nil {
				return err
			}
			held = append(held, heldPiece{piece: p, run: next})
			count, size = count+p.rows, size+len(p.data)
		}
		slices.SortStableFunc(held, func(a, b heldPiece) int { return cmp.Compare(a.run, b.run) })
		for i := range held {
			h, end := &held[i], held[i].rows
			if next >= 0 {
				end, _ = h.search(readers[next].next[1:])
			}
			if end == h.done {
				continue
			}
			rows = appendRange(rows, m.Len()+h.done, m.Len()+end)
			h.done = end
			if err := runs[h.run].file.guard(func() error { return m.addPieces(so.schemas, h.piece) }); err != nil {
				return err
			}
		}
		held = slices.DeleteFunc(held, func(h heldPiece) bool { return h.done == h.rows })
		winners, err := m.loadWinners(rows, so.schema)
		if err != nil {
			return err
		}
		if err := emit(m, winners); err != nil {
			return err
		}
	}
	return nil
}

// earliest returns the reader whose next piece starts lowest, or -1 when all have ended.
func earliest(readers []runReader) int {
	best := -1
	for i := range readers {
		if next := readers[i].next; next != nil && (best < 0 || bytes.Compare(next, readers[best].next) < 0) {
			best = i
		}
	}
	return best
}
