package parquetw

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/spile-agent/spile/record"
)

// RowGroup is encoded rows that a file can take as they are.
type RowGroup struct {
	Rows    int
	codec   Codec
	columns []record.Column
	chunks  []chunk
}

// find returns the position of the column with the given id, or -1.
func find(columns []record.Column, id uint32) int {
	// Ids count from 1 in column order until a schema changes.
	if i := int(id) - 1; i >= 0 && i < len(columns) && columns[i].ID == id {
		return i
	}
	return slices.IndexFunc(columns, func(c record.Column) bool { return c.ID == id })
}

// Fits tells whether a file of some columns and a codec can take the row group as it is.
func (g *RowGroup) Fits(columns []record.Column, codec Codec) bool {
	return g.codec == codec && !slices.ContainsFunc(columns, func(c record.Column) bool {
		at := find(g.columns, c.ID)
		return at < 0 || g.columns[at].Type != c.Type
	})
}

// RawSize returns the size of the pages before compression.
func (g *RowGroup) RawSize() int {
	n := 0
	for i := range g.chunks {
		n += g.chunks[i].rawSize
	}
	return n
}

// StoredSize returns a little more than AppendTo adds.
func (g *RowGroup) StoredSize() int {
	size := len(g.codec) + 1
	for i := range g.chunks {
		ch := &g.chunks[i]
		size += len(ch.data) + len(ch.min) + len(ch.max) + 32
	}
	return size
}

// AppendTo appends the row group in its stored layout.
func (g *RowGroup) AppendTo(dst []byte) []byte {
	put := func(s []byte) { dst = append(binary.AppendUvarint(dst, uint64(len(s))), s...) }
	put([]byte(g.codec))
	for i := range g.chunks {
		ch := &g.chunks[i]
		bounded := 0
		if ch.min != nil {
			bounded = 1
		}
		for _, n := range [...]int{ch.nulls, ch.rawSize, ch.dictSize, bounded} {
			dst = binary.AppendUvarint(dst, uint64(n))
		}
		put(ch.min)
		put(ch.max)
		put(ch.data)
	}
	return dst
}

// ParseRowGroup reads what [RowGroup.AppendTo] wrote. The result shares data's
// memory. The caller vouches for the pages, by a checksum.
func ParseRowGroup(data []byte, columns []record.Column, rows int) (*RowGroup, error) {
	ok := true
	number := func() int {
		n, size := binary.Uvarint(data)
		ok = ok && size > 0 && n < 1<<31
		if !ok {
			return 0
		}
		data = data[size:]
		return int(n)
	}
	field := func() []byte {
		n := number()
		ok = ok && n <= len(data)
		s := data[:min(n, len(data))]
		data = data[len(s):]
		return s
	}
	g := &RowGroup{Rows: rows, codec: Codec(field()), columns: columns, chunks: make([]chunk, len(columns))}
	for i := range g.chunks {
		ch := &g.chunks[i]
		ch.nulls, ch.rawSize, ch.dictSize = number(), number(), number()
		bounded := number() == 1
		if least, greatest := field(), field(); bounded {
			ch.min, ch.max = least, greatest
		}
		ch.data = field()
	}
	if !ok || len(data) > 0 {
		return nil, errors.New("a row group does not match its schema")
	}
	return g, nil
}
