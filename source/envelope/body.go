package envelope

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source/internal/delimited"
	"github.com/spile-agent/spile/source/internal/jsonstring"
)

const (
	// The Body is unescaped a window at a time, and converted a tile at a time,
	// so that it is read from memory once.
	windowSize = 96 << 10
	tileRows   = 120
	// The window is followed by line feeds, so that a search for one ends inside it.
	padding = "\n\n"
)

var (
	errOpenQuote  = errors.New("opens a quote that is never closed")
	errAfterQuote = errors.New("goes on after its closing quote")
)

// bodyReader splits CSV into tiles.
type bodyReader struct {
	*layout
	plain   bool
	tile    record.Tile
	spans   []record.Span   // tileRows for each cell of a row
	commas  delimited.Marks // of the window
	quote   int             // where its next quote is, if that is not behind
	doubled []int           // the spans of the row in hand that hold doubled quotes
	rows    int
}

func readBody(body []byte, l *layout, plain bool) (*record.Batch, error) {
	r := &bodyReader{layout: l, plain: plain, spans: make([]record.Span, l.cells*tileRows)}
	for cell := range l.cells {
		if cell != l.operation {
			r.tile.Cells = append(r.tile.Cells, r.spans[cell*tileRows:][:tileRows])
		}
	}
	var builder *record.Builder
	var window []byte
	for rest := body; len(rest) > 0; {
		var err error
		// A row that is longer than the window doubles it.
		if window, rest, err = jsonstring.Unescape(window, rest, max(windowSize, len(window))); err != nil {
			return nil, err
		}
		window = append(window, padding...)
		r.commas.Mark(window, ',')
		r.quote = -1
		used := 0
		for {
			if used, err = r.fill(window, used, len(rest) == 0); err != nil {
				return nil, err
			}
			if len(r.tile.Ops) == 0 {
				break
			}
			if builder == nil {
				expected := len(body) / max(used/len(r.tile.Ops), 2*l.cells) * 17 / 16
				builder = record.NewBuilder(l.schema, max(expected, len(r.tile.Ops)), len(body))
			}
			if err := builder.Add(&r.tile); err != nil {
				return nil, err
			}
		}
		window = append(window[:0], window[used:len(window)-len(padding)]...)
	}
	if builder == nil {
		builder = record.NewBuilder(l.schema, 0, 0)
	}
	return builder.Batch(), nil
}

// fill makes a tile of the whole rows from a place in padded text, and returns
// where they end. Where the text is final, its last row needs no line feed.
func (r *bodyReader) fill(text []byte, from int, final bool) (used int, err error) {
	used, end := from, len(text)-len(padding)
	r.tile.Ops = r.tile.Ops[:0]
	for used < end && len(r.tile.Ops) < tileRows {
		row := len(r.tile.Ops)
		lineEnd, cells, err := r.split(text, used, row)
		if lineEnd >= end && !final {
			r.quote = -1 // the row will be split again
			break
		}
		blank := cells == 1 && r.cells > 1 && len(bytes.TrimRight(text[used:lineEnd], "\r")) == 0
		used = min(lineEnd+1, end)
		if blank {
			continue
		}
		r.rows++
		if err == nil && cells != r.cells {
			err = fmt.Errorf("it has %d cells, but the package has %d Fields", cells, r.cells)
		}
		if err == nil {
			err = r.finish(text, row)
		}
		if err != nil {
			return 0, fmt.Errorf("row %d: %w", r.rows, err)
		}
	}
	r.tile.Data, r.tile.From = text[:used], from
	return used, nil
}

// split notes the cells of the row that starts at a place in text, and returns
// where its line ends. It changes nothing in text, since the row may be cut.
func (r *bodyReader) split(text []byte, at, row int) (lineEnd, cells int, err error) {
	r.doubled = r.doubled[:0]
	lineEnd = -1
	for slot, from := row, at; ; {
		if lineEnd < from {
			lineEnd = from + bytes.IndexByte(text[from:], '\n')
		}
		if r.quote < from {
			r.quote = len(text)
			if n := bytes.IndexByte(text[from:], '"'); n >= 0 {
				r.quote = from + n
			}
		}
		slot, at = r.commas.Cut(r.spans, slot, tileRows, at, min(lineEnd, r.quote))
		start, stop, separator := at, lineEnd, lineEnd
		switch {
		case r.quote == at:
			if start, stop, separator, err = r.quoted(text, at, slot); err != nil {
				return separator, slot/tileRows + 1, fmt.Errorf("cell %d %w", slot/tileRows+1, err)
			}
		case r.quote < lineEnd:
			from = r.quote + bytes.IndexAny(text[r.quote:], ",\n") // within a cell it is text
			continue
		case stop > start && text[stop-1] == '\r':
			stop--
		}
		if slot < len(r.spans) {
			r.spans[slot] = record.Span{Start: uint32(start), End: uint32(stop)}
		}
		if text[separator] == '\n' {
			return separator, slot/tileRows + 1, nil
		}
		slot, at, from = slot+tileRows, separator+1, separator+1
	}
}

// quoted returns the text of the quoted cell at a place, and the place of its separator.
func (r *bodyReader) quoted(text []byte, at, slot int) (start, stop, separator int, err error) {
	start = at + 1
	for stop = start; ; stop += 2 {
		n := bytes.IndexByte(text[stop:], '"')
		if n < 0 {
			return 0, 0, len(text) - len(padding), errOpenQuote
		}
		if stop += n; text[stop+1] != '"' {
			break
		}
		if len(r.doubled) == 0 || r.doubled[len(r.doubled)-1] != slot {
			r.doubled = append(r.doubled, slot)
		}
	}
	separator = stop + 1
	if text[separator] == '\r' && text[separator+1] == '\n' {
		separator++
	}
	if text[separator] != ',' && text[separator] != '\n' {
		return 0, 0, separator, errAfterQuote
	}
	return start, stop, separator, nil
}

// finish undoubles the quotes of a whole row, and reads its operation.
func (r *bodyReader) finish(text []byte, row int) error {
	for _, slot := range r.doubled {
		s := &r.spans[slot]
		cell := text[s.Start:s.End]
		n := copy(cell, bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`)))
		clear(cell[n:]) // what is left over must not pass for part of a character
		s.End = s.Start + uint32(n)
	}
	op := record.Load
	if r.operation >= 0 {
		s := r.spans[r.operation*tileRows+row]
		switch mark := bytes.Trim(text[s.Start:s.End], " "); string(mark) {
		case "":
		case "U", "I":
			if !r.plain {
				op = record.Update
			}
		case "D":
			op = record.Delete
		case "A":
			op = record.Archive
		default:
			return fmt.Errorf("unknown operation %.20q in %s; known are blank, I, U, D and A", mark, operationField)
		}
	}
	r.tile.Ops = append(r.tile.Ops, op)
	return nil
}
