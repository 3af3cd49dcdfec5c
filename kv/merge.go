package kv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

const (
	// A block has fewer rows than Options.BlockRows where it would pass either of these.
	blockCells = 2 << 20
	blockBytes = 8 << 20
)

// merge is rows from batches and pieces, numbered in arrival order. Loads,
// changes, folds and exports are all one: add rows, pick the winners, encode them.
type merge struct {
	record.Heads
	encoder *parquetw.Encoder
	parts   []parquetw.Part
	size    int // bytes before compression
	batches []*record.Batch
	head    []byte
	sorter  record.Sorter
}

func (s *Store) newMerge() *merge { return &merge{encoder: s.encoder} }

// mark is how much a merge holds.
type mark struct{ rows, parts, size int }

func (m *merge) mark() mark { return mark{m.Len(), len(m.parts), m.size} }

// truncate forgets what was added since a mark, and keeps its memory.
func (m *merge) truncate(to mark) {
	m.Keys.Truncate(to.rows)
	clear(m.parts[to.parts:])
	m.Ops, m.Rejected, m.parts, m.size = m.Ops[:to.rows], m.Rejected[:to.rows], m.parts[:to.parts], to.size
}

func (m *merge) reset() {
	m.truncate(mark{})
	for _, b := range m.batches {
		b.Release()
	}
	m.batches = nil
}

// takeBatch adds a batch that the next reset releases.
func (m *merge) takeBatch(b *record.Batch) {
	m.addBatch(b)
	m.batches = append(m.batches, b)
}

// addBatch adds a batch whose columns have their ids.
func (m *merge) addBatch(b *record.Batch) {
	m.Append(&b.Heads)
	m.parts = append(m.parts, parquetw.InMemory(b))
	m.size += b.Size()
}

func (m *merge) addPieces(find schemas, pieces ...*piece) error {
	for _, p := range pieces {
		g, err := p.rowGroup(find)
		if err != nil {
			return err
		}
		p.appendHeads(&m.Heads)
		m.parts = append(m.parts, g)
		m.size += g.RawSize()
	}
	return nil
}

// appendRange appends the numbers from lo up to hi.
func appendRange(rows []int32, lo, hi int) []int32 {
	rows = slices.Grow(rows, hi-lo)
	for row := lo; row < hi; row++ {
		rows = append(rows, int32(row))
	}
	return rows
}

func (m *merge) sort(rows []int32) (distinct bool) { return m.sorter.Sort(&m.Keys, rows) }

// winners sorts rows by key and keeps the last of each key, in rows' memory.
// twins are the pairs of rows of a full read that share a key.
func (m *merge) winners(rows []int32) (winners []int32, twins [][2]int32) {
	if m.sort(rows) {
		return rows, nil
	}
	winners = rows[:0]
	for i, row := range rows {
		if i+1 == len(rows) || !bytes.Equal(m.Keys.At(int(row)), m.Keys.At(int(rows[i+1]))) {
			winners = append(winners, row)
		} else if next := rows[i+1]; m.Ops[row] == record.Load && m.Ops[next] == record.Load {
			twins = append(twins, [2]int32{row, next})
		}
	}
	return winners, twins
}

// present drops the removed rows, in rows' memory.
func (m *merge) present(rows []int32) []int32 {
	return slices.DeleteFunc(rows, func(row int32) bool { return m.Ops[row].Removes() })
}

// liveFrom returns, in key order, the rows that stand among those numbered first or later.
func (m *merge) liveFrom(first int) []int32 {
	rows, _ := m.winners(appendRange(nil, first, m.Len()))
	return m.present(rows)
}

// differing returns the pairs whose rows differ, but for the time of their last
// change. An absent row differs from any, and so does one that is only kept.
func (m *merge) differing(schema *record.Schema, pairs [][2]int32) ([][2]int32, error) {
	columns := slices.DeleteFunc(schema.Stored(), func(c record.Column) bool { return c.Stamp })
	return m.encoder.Differing(m.parts, columns, pairs, func(p [2]int32) bool { return p[0]|p[1] < 0 || m.Ops[p[1]] == record.Kept })
}

// passing returns the rows that pass a filter, in rows' memory. Nil passes all.
func (m *merge) passing(where *filter.Expr, schema *record.Schema, rows []int32) ([]int32, error) {
	if where == nil {
		return rows, nil
	}
	tested := &record.Schema{}
	for _, name := range where.Columns() {
		if at := schema.Find(name); at >= 0 && tested.Find(name) < 0 {
			tested.Columns = append(tested.Columns, schema.Columns[at])
		}
	}
	b, err := m.decode(tested, rows)
	if err != nil {
		return nil, err
	}
	passed, err := where.Match(b)
	kept := rows[:0]
	for i, p := range passed {
		if p {
			kept = append(kept, rows[i])
		}
	}
	return kept, err
}

// DuplicateKeyError reports two different rows with one key in a full read.
type DuplicateKeyError struct{ Columns, Values []string }

func (e *DuplicateKeyError) Error() string {
	return fmt.Sprintf("two different rows have the key %q, so (%s) is not unique", e.Values, strings.Join(e.Columns, ", "))
}

// loadWinners is winners for a full read, in which twins must be equal.
func (m *merge) loadWinners(rows []int32, schema *record.Schema) ([]int32, error) {
	rows, twins := m.winners(rows)
	if len(twins) == 0 {
		return rows, nil
	}
	twins, err := m.differing(schema, twins)
	if err != nil || len(twins) == 0 {
		return rows, err
	}
	b, err := m.decode(schema, twins[0][:1])
	if err != nil {
		return nil, err
	}
	return nil, &DuplicateKeyError{schema.KeyNames(), b.KeyCells(0)}
}

// blockRows returns how many of m's rows make a block, given the usual number.
func (m *merge) blockRows(usual int, schema *record.Schema) int {
	rowBytes := m.size/max(m.Len(), 1) + 1
	return max(min(usual, blockCells/(len(schema.Columns)+1), blockBytes/rowBytes), 1)
}

// cut splits rows evenly into groups of about size rows.
func cut(rows []int32, size int) (groups [][]int32) {
	for n := max((len(rows)+size/2)/size, 1); len(rows) > 0; n-- {
		end := (len(rows) + n - 1) / n
		groups, rows = append(groups, rows[:end]), rows[end:]
	}
	return groups
}

// encode makes a piece of each group of rows.
func (m *merge) encode(schema *record.Schema, groups [][]int32, codec parquetw.Codec, last record.Sequence) ([]newPiece, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	pieces := make([]newPiece, len(groups))
	var heading sync.WaitGroup
	heading.Go(func() {
		for i, rows := range groups {
			m.head = appendHead(m.head[:0], &m.Heads, rows, schema.Version, last)
			pieces[i].data = bytes.Clone(m.head)
		}
	})
	encoded, err := m.encoder.Encode(m.parts, schema.Stored(), groups, codec)
	if heading.Wait(); err != nil {
		return nil, err
	}
	for i, rows := range groups {
		data := append(make([]byte, 0, len(pieces[i].data)+encoded[i].StoredSize()), pieces[i].data...)
		pieces[i], encoded[i] = m.newPiece(rows, encoded[i].AppendTo(data)), nil
	}
	return pieces, nil
}

func (m *merge) newPiece(rows []int32, data []byte) newPiece {
	return newPiece{bytes.Clone(m.Keys.At(int(rows[0]))), sealPiece(data)}
}

// bases makes the base pieces of blocks that hold the given rows.
func (m *merge) bases(schema *record.Schema, rows []int32, usual int, last record.Sequence) ([]newPiece, error) {
	return m.encode(schema, cut(rows, m.blockRows(usual, schema)), parquetw.Zstd, last)
}

// decode returns the given rows as a batch.
func (m *merge) decode(schema *record.Schema, rows []int32) (b *record.Batch, err error) {
	b = &record.Batch{Schema: schema, Heads: m.Pick(rows)}
	b.Vectors, err = m.encoder.Decode(m.parts, schema.Stored(), rows)
	return b, err
}
