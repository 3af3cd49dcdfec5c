package record

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"
)

// builderValues is the most different values that a column shares among the
// rows of one batch.
const builderValues = 4<<10 - 1

// Span is where a cell lies in a tile's Data.
type Span struct{ Start, End uint32 }

// Tile is a few rows of cells in their ABAP spelling, small enough to stay in
// the processor's cache while they are converted one column at a time.
type Tile struct {
	Data []byte
	// From is where the cells start in Data.
	From int
	// Cells holds, for each column of the schema, at least one span a row.
	Cells [][]Span
	Ops   []Op
	// Nulls makes the zero span stand for null, which text has no spelling for.
	Nulls bool
}

// Builder converts tiles to a batch. No cell stops it: one that cannot be
// converted becomes a reject, and a decimal that does not fit widens its column.
type Builder struct {
	batch    *Batch
	dicts    []dictionary
	spare    *[]dictionary // where they go back to
	rejects  [][]byte      // of each row of the tile in hand
	scratch  []byte
	expected int // rows
	room     int // bytes that may still be set aside for them
}

// NewBuilder starts a batch of about the given number of rows, whose cells take
// at most size bytes in all.
func NewBuilder(schema *Schema, rows, size int) *Builder {
	own := *schema
	own.Columns = slices.Clone(schema.Columns)
	b := &Builder{batch: emptyBatch(&own, rows), scratch: make([]byte, 0, 64), expected: rows, room: size}
	b.spare = spareDictionaries.get(func(*[]dictionary) bool { return true })
	b.dicts = slices.Grow(*b.spare, len(own.Columns))[:len(own.Columns)]
	for i := range b.dicts {
		b.dicts[i].reset(min(rows/2+1, builderValues))
	}
	return b
}

// Batch returns the rows, and ends the use of b.
func (b *Builder) Batch() *Batch {
	if b.spare != nil {
		*b.spare = b.dicts[:0]
		spareDictionaries.put(b.spare)
		b.batch.noteMemory()
	}
	b.spare, b.dicts = nil, nil
	return b.batch
}

// Add converts a tile, whose spans it may change.
func (b *Builder) Add(t *Tile) error {
	first, rows := b.batch.Len(), len(t.Ops)
	b.batch.Ops = append(b.batch.Ops, t.Ops...)
	b.batch.Rejected = append(b.batch.Rejected, make([]uint16, rows)...)
	b.rejects = append(b.rejects[:0], make([][]byte, rows)...)
	if err := b.addKeys(t); err != nil {
		return err
	}
	if first == 0 {
		b.reserve(&b.batch.Keys)
	}
	wellFormed := utf8.Valid(t.Data[t.From:])
	for i := range b.batch.Schema.Columns {
		v := &b.batch.Vectors[i]
		c := columnTile{
			Builder: b, column: &b.batch.Schema.Columns[i], vector: v, dict: &b.dicts[i],
			data: t.Data, cells: t.Cells[i][:rows], out: v.Grow(rows), first: first,
		}
		shared := !c.dict.off
		c.convert(wellFormed)
		for row := 0; t.Nulls && row < rows; row++ {
			if c.cells[row].End == 0 {
				c.out[row] = Null
			}
		}
		// From here on each row adds a value.
		if alone := shared && c.dict.off; alone && v.Blobs.Len() > 0 {
			b.reserve(&v.Blobs)
		} else if alone && len(v.Ints) > 0 {
			v.Ints = slices.Grow(v.Ints, max(b.expected-b.batch.Len(), 0))
		}
	}
	rejects := &b.batch.Vectors[len(b.dicts)]
	rejects.AppendNulls(rows)
	for i, list := range b.rejects {
		if list != nil {
			rejects.Index[first+i] = int32(rejects.Values())
			rejects.Blobs.Add(list)
		}
	}
	return nil
}

// reserve makes room for one more string like these for each row that is still expected.
func (b *Builder) reserve(blobs *Blobs) {
	rows := max(b.expected-b.batch.Len(), 0)
	size := min(rows*(len(blobs.Data)/max(blobs.Len(), 1)+1), b.room)
	b.room -= size
	blobs.Grow(rows, size)
}

// addKeys encodes each row's key, and blanks the other cells of a removed row.
func (b *Builder) addKeys(t *Tile) error {
	schema, keys := b.batch.Schema, &b.batch.Keys
	for row, op := range t.Ops {
		start := len(keys.Data)
		for i, k := range schema.Key {
			s := t.Cells[k][row]
			cell := t.Data[s.Start:s.End]
			if kind := schema.Columns[k].Type.Kind; t.Nulls && s == (Span{}) && (kind == Char || kind == Text) {
				cell = []byte(nullText)
			}
			keys.Data = appendKey(keys.Data, schema.Columns[k].Type, cell, i == len(schema.Key)-1)
		}
		if keys.End(); len(keys.Data)-start > MaxKeySize {
			return fmt.Errorf("the key of row %d is longer than %d bytes", keys.Len(), MaxKeySize)
		}
		if op.Removes() {
			for i, cells := range t.Cells {
				if !slices.Contains(schema.Key, i) {
					cells[row] = Span{}
				}
			}
		}
	}
	return nil
}

// columnTile is one column of a tile on its way into a vector.
type columnTile struct {
	*Builder
	column *Column
	vector *Vector
	dict   *dictionary
	data   []byte
	cells  []Span
	out    []int32
	first  int // the batch's row number of cells[0]
}

func (c *columnTile) convert(wellFormed bool) {
	switch c.column.Type.Kind {
	case Char, Text:
		c.texts(wellFormed)
	case Decimal:
		c.decimals()
	case Boolean:
		c.ints(parseBoolean)
	case Int32:
		c.ints(parseInt32)
	case Int64:
		c.ints(parseInt64)
	case Float:
		c.ints(parseFloat)
	case Date:
		c.ints(parseDate)
	case Timestamp:
		c.ints(parseMicros)
	case TimeMillis:
		c.ints(parseTimeMillis)
	case TimeMicros:
		c.ints(parseTimeMicros)
	case TimeText:
		c.blobs(func(cell []byte) ([]byte, outcome) {
			seconds, how := parseTime(cell)
			return appendTime(c.scratch, seconds), how
		})
	case DecFloat:
		c.blobs(func(cell []byte) ([]byte, outcome) { return spellDecFloat(c.scratch, cell) })
	case Binary:
		c.blobs(func(cell []byte) ([]byte, outcome) { return parseHex(c.scratch, cell, c.column.Type.Length) })
	}
}

func (c *columnTile) reject(row int) {
	s := c.cells[row]
	c.rejects[row] = appendReject(c.rejects[row], c.column.Name, c.data[s.Start:s.End])
	c.batch.Rejected[c.first+row]++
}

// isNull settles a cell that was not read exactly, and tells whether it has no value.
func (c *columnTile) isNull(row int, how outcome) bool {
	if how != initial {
		c.reject(row)
	}
	c.out[row] = Null
	return how != inexact
}

// unknown settles the cells from one on that the dictionary knows, and returns the first that it does not.
func (c *columnTile) unknown(from int) int {
	if c.dict.off {
		return from
	}
	return from + c.dict.recall(c.data[:cap(c.data)], c.cells[from:], c.out[from:])
}

// learn lets later cells that are spelt like this one share its value, unless it is a reject.
func (c *columnTile) learn(row int, cell []byte, how outcome) {
	if !c.dict.off && how <= initial {
		c.dict.learn(cell, c.out[row], c.first+row)
	}
}

func (c *columnTile) texts(wellFormed bool) {
	trim := c.column.Type.Kind == Char
	for i := c.unknown(0); i < len(c.cells); i = c.unknown(i + 1) {
		cell := c.data[c.cells[i].Start:c.cells[i].End]
		if trim {
			cell = trimTrailingBlanks(cell)
		}
		if !wellFormed && !utf8.Valid(cell) {
			c.reject(i)
			cell = bytes.ToValidUTF8(cell, []byte(string(utf8.RuneError)))
		}
		// Text that needs no mending is its own spelling.
		c.out[i] = c.dict.addBlob(c.vector, cell, c.first+i)
	}
}

func (c *columnTile) blobs(parse func(cell []byte) ([]byte, outcome)) {
	for i, s := range c.cells {
		if value, how := parse(c.data[s.Start:s.End]); how == exact || !c.isNull(i, how) {
			c.out[i] = c.dict.addBlob(c.vector, value, c.first+i)
		}
	}
}

func (c *columnTile) ints(parse func(cell []byte) (int64, outcome)) {
	values := c.vector.Ints
	for i := c.unknown(0); i < len(c.cells); i = c.unknown(i + 1) {
		cell := c.data[c.cells[i].Start:c.cells[i].End]
		x, how := parse(cell)
		if how == exact || !c.isNull(i, how) {
			c.out[i] = int32(len(values))
			values = append(values, x)
		}
		c.learn(i, cell, how)
	}
	c.vector.Ints = values
}

func (c *columnTile) decimals() {
	t := &c.column.Type
	for i := c.unknown(0); i < len(c.cells); i = c.unknown(i + 1) {
		if c.dict.off && c.vector.Blobs.Len() == 0 {
			if i += c.vector.addUsual(c.data, c.cells[i:], c.out[i:], *t); i == len(c.cells) {
				break
			}
		}
		cell := c.data[c.cells[i].Start:c.cells[i].End]
		if x, ok := parseFixed(cell, t.Precision-t.Scale, t.Scale); ok {
			c.out[i] = c.vector.addDecimal(int128Of(x), *t)
			c.learn(i, cell, exact)
			continue
		}
		n, how := parsePacked(cell, c.scratch)
		if how == exact && !c.widen(n) {
			how = invalid
		}
		if how == exact || !c.isNull(i, how) {
			c.out[i] = c.vector.addDecimal(n.scaled(t.Scale), *t)
		}
		c.learn(i, cell, how)
	}
}

// widen makes the column hold n, unless no DECIMAL can.
func (c *columnTile) widen(n number) bool {
	was := c.column.Type
	is, ok := decimalOf(max(was.Precision-was.Scale, n.whole()), max(was.Scale, n.fraction()))
	if ok && is != was {
		values := Vector{Ints: c.vector.Ints, Blobs: c.vector.Blobs}
		c.vector.Ints, c.vector.Blobs = nil, Blobs{}
		c.vector.Append(&values, was, is)
		c.column.Type = is
	}
	return ok
}

// spellDecFloat keeps a number's spelling, but for blanks and the place of its sign.
func spellDecFloat(dst, cell []byte) ([]byte, outcome) {
	if _, how := parseNumber(cell, dst); how != exact {
		return nil, how
	}
	magnitude, negative, _ := cutSign(cell)
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, magnitude...), exact
}

// parseHex reads RAW. Where length is not 0, a value must have that many bytes.
func parseHex(dst, cell []byte, length int) ([]byte, outcome) {
	cell = trimBlanks(cell)
	if len(cell) == 0 && length > 0 {
		return nil, initial
	}
	dst, err := hex.AppendDecode(dst, cell)
	if err != nil || length > 0 && len(cell) != 2*length {
		return nil, invalid
	}
	return dst, exact
}
