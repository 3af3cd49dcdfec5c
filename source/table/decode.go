package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/internal/delimited"
)

// Format names packages whose data is [Rows]. One with no context only moves the position.
const Format = "table"

// tileRows keeps a tile in the processor's cache.
const tileRows = 120

// layout is a package's context.
type layout struct {
	Columns []record.Column `json:"columns"`
	Key     []string        `json:"key,omitempty"`
	Omitted []string        `json:"omitted,omitempty"`
	// Op is that of every row.
	Op record.Op `json:"op"`
}

// Decoder decodes packages of [Format].
type Decoder struct{ source.Settings }

// Decode implements [source.Source].
func (d Decoder) Decode(p source.Package, known *record.Schema) (source.Decoded, error) {
	if p.Format != Format {
		return source.Decoded{}, fmt.Errorf("it has the format %q, and is not from a table", p.Format)
	}
	if len(p.Context)+len(p.Data) == 0 {
		return source.Decoded{}, nil
	}
	var l layout
	if err := json.Unmarshal(p.Context, &l); err != nil {
		return source.Decoded{}, fmt.Errorf("its header does not name its columns: %w", err)
	}
	if len(l.Columns) == 0 || !slices.Contains([]record.Op{record.Load, record.Optional, record.Update, record.Delete}, l.Op) {
		return source.Decoded{}, errors.New("its header lacks the columns or the operation")
	}
	for i, c := range l.Columns {
		if !isValid(c.Type) {
			return source.Decoded{}, fmt.Errorf("column %s has the unknown type %v", c.Name, c.Type)
		}
		if known != nil {
			l.Columns[i].Type = known.Widest(c)
		}
	}
	schema, err := d.Schema(l.Columns, l.Key)
	if err != nil {
		return source.Decoded{}, err
	}
	rows, err := Rows(p.Data).batch(schema, l.Op)
	return source.Decoded{Rows: rows, Omitted: l.Omitted}, err
}

func isValid(t record.Type) bool {
	switch t.Kind {
	case record.Decimal:
		return t.Scale >= 0 && t.Precision >= max(t.Scale, 1) && t.Precision <= record.MaxPrecision
	case record.Binary:
		return t.Length >= 0
	case record.Boolean, record.Int32, record.Int64, record.Float, record.Date, record.Timestamp, record.TimeMillis, record.TimeMicros:
		return true
	}
	return t.IsText()
}

// batch converts rows, and leaves them as they are.
func (r Rows) batch(schema *record.Schema, op record.Op) (*record.Batch, error) {
	rows, columns := bytes.Count(r, []byte{'\n'}), len(schema.Columns)
	if len(r) > 0 && r[len(r)-1] != '\n' || rows*columns > len(r) {
		return nil, fmt.Errorf("its rows are cut short, or have fewer than %d cells", columns)
	}
	height := min(rows, tileRows)
	t := tiler{spans: make([]record.Span, columns*height), height: height}
	for i := range columns {
		t.Cells = append(t.Cells, t.spans[i*height:][:height])
	}
	builder, ops := record.NewBuilder(schema, rows, len(r)), slices.Repeat([]record.Op{op}, height)
	for done := 0; done < rows; done += height {
		t.Ops = ops[:min(height, rows-done)]
		used, row, ok := t.split(r)
		if !ok {
			return nil, fmt.Errorf("row %d does not have %d cells", done+row+1, columns)
		}
		t.Data, t.Nulls, r = r[:used], false, r[used:]
		if bytes.IndexByte(t.Data, '\\') >= 0 {
			t.unescape()
		}
		if err := builder.Add(&t.Tile); err != nil {
			return nil, err
		}
	}
	return builder.Batch(), nil
}

// tiler lays tiles over rows.
type tiler struct {
	record.Tile
	spans  []record.Span // height of them for each column
	height int
	ends   []int // of the rows
	tabs   delimited.Marks
	copied []byte
}

// split notes the cells of as many rows as there are Ops, and returns how many
// bytes they take. Otherwise it returns the row with the wrong number of cells.
func (t *tiler) split(text []byte) (used, row int, ok bool) {
	t.ends = t.ends[:0]
	for range t.Ops {
		used += bytes.IndexByte(text[used:], '\n') + 1
		t.ends = append(t.ends, used-1)
	}
	t.tabs.Mark(text[:used], '\t')
	from := 0
	for row, end := range t.ends {
		slot, start := t.tabs.Cut(t.spans, row, t.height, from, end)
		if slot != len(t.spans)-t.height+row {
			return 0, row, false
		}
		t.spans[slot], from = record.Span{Start: uint32(start), End: uint32(end)}, end+1
	}
	return used, 0, true
}

// unescape marks the nulls. Only a tile with other escapes is copied.
func (t *tiler) unescape() {
	data, left := t.Data, bytes.Count(t.Data, []byte{'\\'})
	if t.Nulls = true; t.spans[0].End == 0 {
		t.spans[0] = record.Span{Start: 1, End: 1} // the zero span would be null
	}
	for _, cells := range t.Cells {
		for row, s := range cells[:len(t.Ops)] {
			if s.End-s.Start == 2 && data[s.Start] == '\\' && data[s.Start+1] == 'N' {
				cells[row], left = record.Span{}, left-1
			}
		}
	}
	if left == 0 {
		return
	}
	t.copied = append(t.copied[:0], data...)
	for _, cells := range t.Cells {
		for row, s := range cells[:len(t.Ops)] {
			if cell := data[s.Start:s.End]; bytes.IndexByte(cell, '\\') >= 0 {
				start := len(t.copied)
				// The line feed keeps two broken characters from passing for a whole one.
				t.copied = append(Unescape(t.copied, cell), '\n')
				cells[row] = record.Span{Start: uint32(start), End: uint32(len(t.copied) - 1)}
			}
		}
	}
	t.Data = t.copied
}
