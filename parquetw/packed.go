package parquetw

import (
	"encoding/binary"
	"sync"

	"github.com/spile-agent/spile/record"
)

// A column has a lexicon only where that stays within these bounds.
const lexiconValues, lexiconBytes = 8 << 10, 2 << 20

// Lexicon holds the usual values of some columns, so that packed rows need only their numbers.
type Lexicon struct {
	Columns []record.Column `json:"columns"`
	// Values holds a vector of no rows for each column.
	Values []record.Vector `json:"values"`
}

// Learn returns the lexicon of the columns in which the given rows mostly repeat their values.
func (e *Encoder) Learn(parts []Part, columns []record.Column, rows []int32) (*Lexicon, error) {
	if stride := len(rows)/(4*lexiconValues) + 1; stride > 1 {
		sample := make([]int32, len(rows)/stride)
		for i := range sample {
			sample[i] = rows[i*stride]
		}
		rows = sample
	}
	l, picks := &Lexicon{columns, make([]record.Vector, len(columns))}, record.PicksOf(rows)
	return l, e.eachColumn(parts, columns, func(c *coder, col int, whole *record.Vector) error {
		var v record.Vector
		new(record.Gatherer).Gather(&v, whole, picks)
		present := len(c.splitNulls(v.Index))
		if v.Index = nil; v.Values() <= min(present/2, lexiconValues) && len(v.Blobs.Data) <= lexiconBytes {
			l.Values[col] = v
		}
		return nil
	})
}

// appendValues adds a column's values to dst. A nil lexicon has none, nor has one
// that was learnt from a wider type, as it may have been before a crash.
func (l *Lexicon) appendValues(dst *record.Vector, col record.Column) {
	if l == nil {
		return
	}
	if i := find(l.Columns, col.ID); i >= 0 {
		if both, ok := l.Columns[i].Type.Union(col.Type); ok && both == col.Type {
			dst.Append(&l.Values[i], l.Columns[i].Type, col.Type)
		}
	}
}

// A packed body starts with a zero. These are the places of a u64 of the bytes that sharing long values has
// saved, and of a u32 for each column that says where its chunk starts. The chunks follow in any order.
const atSaved, atStarts = 1, 9

// Pack appends to each body its list of rows, in a layout for sorting that is no Parquet: chunks of a [record.Packer].
func (e *Encoder) Pack(bodies [][]byte, parts []Part, columns []record.Column, groups [][]int32, lexicon *Lexicon) error {
	starts := make([]int, len(bodies))
	for i, body := range bodies {
		starts[i], bodies[i] = len(body), append(body, make([]byte, atStarts+4*len(columns))...)
	}
	var appending sync.Mutex
	err := e.eachColumn(parts, columns, func(c *coder, col int, whole *record.Vector) error {
		c.group.Reset()
		lexicon.appendValues(&c.group, columns[col])
		c.pages, c.indices = c.packer.Pack(c.pages[:0], append(c.indices[:0], 0), whole, &c.group, groups)
		appending.Lock()
		defer appending.Unlock()
		for i, body := range bodies {
			head, chunk := body[starts[i]:], c.pages[c.indices[i]:c.indices[i+1]]
			binary.LittleEndian.PutUint32(head[atStarts+4*col:], uint32(len(head)))
			if c.packer.HasLong() {
				saved := uint64(max(whole.BlobBytes(groups[i])-len(chunk), 0))
				binary.LittleEndian.PutUint64(head[atSaved:], binary.LittleEndian.Uint64(head[atSaved:])+saved)
			}
			bodies[i] = append(body, chunk...)
		}
		return nil
	})
	for i, body := range bodies {
		bodies[i] = append(body, make([]byte, record.PackPadding)...)
	}
	return err
}

// IsPacked tells a body that [Encoder.Pack] wrote from a row group's.
func IsPacked(body []byte) bool { return len(body) > 0 && body[0] == 0 }

// PackedRawSize is [RowGroup.RawSize] for such a body, about.
func PackedRawSize(body []byte) int {
	return len(body) + int(binary.LittleEndian.Uint64(body[atSaved:]))
}

type packed struct {
	body    []byte
	columns []record.Column
	rows    int
	lexicon *Lexicon
}

// Packed returns as a part what [Encoder.Pack] wrote, with this lexicon or none. The caller vouches
// for the body, by a checksum. All packed parts of one call to an encoder must have the same lexicon.
func Packed(body []byte, columns []record.Column, rows int, lexicon *Lexicon) Part {
	return &packed{body, columns, rows, lexicon}
}

func (p *packed) appendColumn(dst *record.Vector, col record.Column, c *coder) error {
	i := find(p.columns, col.ID)
	if i < 0 {
		dst.AppendNulls(p.rows)
		return nil
	}
	chunk, stored := p.body[binary.LittleEndian.Uint32(p.body[atStarts+4*i:]):], p.columns[i].Type
	if c.lexiconAt < 0 {
		c.lexiconAt = int32(dst.Values())
		p.lexicon.appendValues(dst, col)
	}
	dst.Unpack(chunk, p.rows, stored, col.Type, c.lexiconAt)
	return nil
}
