package sqltable

import (
	"bytes"
	"slices"

	"github.com/spile-agent/spile/source/table"
)

// firstRows are asked for before the width of a row is known.
const firstRows = 2 * matchBatch

// page gathers rows, from one statement or from several, and hands them on.
type page struct {
	maxRows, maxBytes int
	deliver           func(table.Page) error

	rows table.Rows
	// count is the number of rows, and last is where the last one starts.
	count, last int
	through     []string
	// width is the bytes of a row in the page before.
	width int
}

// add is [table.Rows.Add] for a whole row. Few rows need an escape, and looking
// through a row at once is several times as fast as looking through each cell.
func (p *page) add(cells [][]byte) {
	rows, nulls := p.rows, 0
	p.last, p.count = len(rows), p.count+1
	for _, cell := range cells {
		if cell == nil {
			rows, nulls = append(rows, '\\', 'N', '\t'), nulls+1
		} else {
			rows = append(append(rows, cell...), '\t')
		}
	}
	row := rows[p.last:]
	if bytes.Count(row, []byte{'\t'}) != len(cells) || bytes.Count(row, []byte{'\\'}) != nulls ||
		bytes.IndexByte(row, '\n') >= 0 || bytes.IndexByte(row, '\r') >= 0 {
		rows = rows[:p.last]
		for _, cell := range cells {
			rows = rows.Add(cell)
		}
	}
	p.rows = rows.End()
}

// The widths of rows are only guessed, so a page may be an eighth off its size.
func (p *page) full() bool     { return p.count >= p.maxRows || len(p.rows) >= p.maxBytes-p.maxBytes/8 }
func (p *page) overfull() bool { return len(p.rows) > p.maxBytes+p.maxBytes/8 }

// room returns how many rows should fill a page that is not full.
func (p *page) room() int {
	width := p.width
	if p.count > 0 {
		width = len(p.rows)/p.count + 1
	}
	if width == 0 {
		return min(firstRows, p.maxRows)
	}
	rows := min(max((p.maxBytes-len(p.rows))/width, 1), p.maxRows-p.count)
	if p.width > 0 && p.count == 0 {
		p.rows = slices.Grow(p.rows, rows*width+rows*width/32)
	}
	return rows
}

func (p *page) lastRow() []*string { return slices.Collect(p.rows[p.last:].All())[0] }

func (p *page) flush() error {
	if p.count == 0 {
		return nil
	}
	out := table.Page{Rows: p.rows, Through: p.through}
	p.width = len(p.rows)/p.count + 1
	p.rows, p.count, p.through = nil, 0, nil
	return p.deliver(out)
}
