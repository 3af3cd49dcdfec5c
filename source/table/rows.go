package table

import (
	"bytes"
	"iter"
)

// Rows is rows of cells, in the text form of PostgreSQL's COPY: a tab between
// cells, a line feed after each row, \N for null, and a backslash before the
// letter for a tab, a line feed or a carriage return, and before itself.
type Rows []byte

const escaped, escapes = "\\\t\n\r\b\f\v", `\tnrbfv`

// Add appends a cell to the last row. Nil is null.
func (r Rows) Add(cell []byte) Rows {
	if cell == nil {
		return append(r, '\\', 'N', '\t')
	}
	from := 0
	for i, c := range cell {
		if c == '\\' || c-'\t' <= '\r'-'\t' {
			r, from = append(append(r, cell[from:i]...), '\\', escapes[bytes.IndexByte([]byte(escaped), c)]), i+1
		}
	}
	return append(append(r, cell[from:]...), '\t')
}

// End ends a row that has at least one cell.
func (r Rows) End() Rows {
	r[len(r)-1] = '\n'
	return r
}

// Unescape appends the text of a cell that is not null.
func Unescape(dst, cell []byte) []byte {
	for {
		plain, rest, found := bytes.Cut(cell, []byte{'\\'})
		if dst = append(dst, plain...); !found || len(rest) == 0 {
			return dst
		}
		c := rest[0]
		if i := bytes.IndexByte([]byte(escapes), c); i >= 0 {
			c = escaped[i]
		}
		dst, cell = append(dst, c), rest[1:]
	}
}

// All gives the cells of each row, with nil for null. It is for small numbers of rows.
func (r Rows) All() iter.Seq[[]*string] {
	return func(yield func([]*string) bool) {
		for line := range bytes.Lines(r) {
			var cells []*string
			for cell := range bytes.SplitSeq(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\t'}) {
				if cells = append(cells, nil); string(cell) != `\N` {
					cells[len(cells)-1] = new(string(Unescape(nil, cell)))
				}
			}
			if !yield(cells) {
				return
			}
		}
	}
}
