package kv

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

const (
	// A merge works on a slab of at most this many blocks' rows, pieces, or stored bytes.
	slabBlocks = 8
	slabPieces = slabBlocks * piecesPerBlock
	slabBytes  = 14 << 20
)

// emitter takes a slab's rows. The next slab's call may start once it has returned, or has called endTurn.
type emitter func(m *merge, rows []int32, endTurn func()) error

// merge calls emit with the last row of each key, in key order, a slab at a
// time. The runs are in arrival order and stay as they are.
func (so *sorter) merge(runs []run, emit emitter) error {
	so.arena = nil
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
		err = so.mergeOnce(runs[at:at+n], slabBlocks, func(m *merge, rows []int32, _ func()) error { return so.extend(joined, m, rows) })
		if err != nil {
			return err
		}
		runs = slices.Concat(runs[:at], []run{joined}, runs[at+n:])
	}
	return so.mergeOnce(runs, slabBlocks, emit)
}

// heldPiece is a piece whose rows from done on have not been emitted.
type heldPiece struct {
	*piece
	run, done int
}

// slab is the last row of each key in a range, in key order.
type slab struct {
	*merge
	rows []int32
}

// mergeOnce gives emit one slab of up to so many blocks' rows while it prepares the next.
func (so *sorter) mergeOnce(runs []run, blocks int, emit emitter) error {
	r := slabReader{
		sorter: so, readers: make([]runReader, len(runs)), most: blocks * so.store.options.BlockRows,
		columns: map[uint32][]record.Column{}, lexicon: so.lexicon,
	}
	for i := range runs {
		r.readers[i].run = runs[i]
		if _, err := r.readers[i].read(); err != nil {
			return err
		}
	}
	var filling, turn sync.Mutex
	var failed atomic.Bool
	step := func(s *slab) (more bool, err error) {
		filling.Lock()
		if more = !failed.Load() && earliest(r.readers) >= 0; more {
			err = r.fill(s)
		}
		turn.Lock()
		endTurn := sync.OnceFunc(turn.Unlock)
		defer endTurn()
		if err != nil {
			failed.Store(true)
		}
		if filling.Unlock(); more && !failed.Load() {
			if err = emit(s.merge, s.rows, endTurn); err != nil {
				failed.Store(true)
			}
		}
		s.reset()
		return more, err
	}
	var workers errgroup.Group
	for range 2 {
		workers.Go(func() (err error) {
			for s, more := (&slab{merge: so.store.newMerge()}), true; more && err == nil; {
				more, err = step(s)
			}
			return err
		})
	}
	return workers.Wait()
}

type slabReader struct {
	*sorter
	readers []runReader
	most    int // rows in a slab
	held    []heldPiece
	columns map[uint32][]record.Column // by schema version
	lexicon *parquetw.Lexicon          // the sorter's at the start, since emit may give it one
}

// take holds pieces in the order of their first keys, and returns the first key of the next, or nil.
// It stops early where no piece reaches past that, since such a piece is decoded again for the next slab.
func (r *slabReader) take(scratch *bolt.Tx) (end []byte, err error) {
	var last []byte
	for _, h := range r.held {
		last = h.higher(last)
	}
	for pieces, count, size := 0, 0, 0; ; pieces++ {
		next := earliest(r.readers)
		if next < 0 {
			return nil, nil
		}
		end = r.readers[next].next[1:]
		thirds := max(3*count/r.most, 3*pieces/slabPieces, 3*size/slabBytes)
		if thirds >= 3 || thirds >= 1 && bytes.Compare(last, end) < 0 {
			return end, nil
		}
		var p *piece
		if from := &r.readers[next]; from.file == r.scratch {
			p, err = from.readIn(scratch)
		} else {
			p, err = from.read()
		}
		if err != nil {
			return nil, err
		}
		if pieces%32 == 31 {
			releasePages(scratch)
		}
		r.held = append(r.held, heldPiece{piece: p, run: next})
		count, size, last = count+p.rows, size+len(p.data), p.higher(last)
	}
}

// fill makes an empty slab the next one.
func (r *slabReader) fill(s *slab) error {
	var until []byte
	err := r.scratch.view(func(tx *bolt.Tx) (err error) {
		until, err = r.take(tx)
		return err
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(r.held, func(a, b heldPiece) int { return cmp.Compare(a.run, b.run) })
	s.rows = s.rows[:0]
	for i := range r.held {
		h, end := &r.held[i], r.held[i].rows
		if until != nil {
			end, _ = h.search(until)
		}
		if end == h.done {
			continue
		}
		s.rows = appendRange(s.rows, s.Len()+h.done, s.Len()+end)
		h.done = end
		if err := r.readers[h.run].file.guard(func() error { return r.addPiece(s.merge, h.piece) }); err != nil {
			return err
		}
	}
	r.held = slices.DeleteFunc(r.held, func(h heldPiece) bool { return h.done == h.rows })
	s.rows, err = s.loadWinners(s.rows, r.schema)
	return err
}

// addPiece adds a piece of a run, or a block that a read began with.
func (r *slabReader) addPiece(m *merge, p *piece) error {
	if !parquetw.IsPacked(p.body) {
		return m.addPieces(r.schemas, p)
	}
	if err := p.checkBody(); err != nil {
		return err
	}
	if r.columns[p.schema()] == nil {
		schema, err := r.schemas(p.schema())
		if err != nil {
			return err
		}
		r.columns[p.schema()] = schema.Stored()
	}
	columns := r.columns[p.schema()]
	p.appendHeads(&m.Heads)
	m.parts, m.size = append(m.parts, parquetw.Packed(p.body, columns, p.rows, r.lexicon)), m.size+parquetw.PackedRawSize(p.body)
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
