package record

// rowsPerTile keeps a tile in the processor's cache.
const rowsPerTile = 120

// RowBuilder is a [Builder] for a source that spells its cells one at a time,
// in any order. A cell that is not set is null.
type RowBuilder struct {
	builder *Builder
	tile    Tile
}

// NewRowBuilder takes what [NewBuilder] does.
func NewRowBuilder(schema *Schema, rows, size int) *RowBuilder {
	b := &RowBuilder{builder: NewBuilder(schema, rows, size), tile: Tile{Data: []byte{0}, Nulls: true}}
	spans := make([]Span, len(schema.Columns)*rowsPerTile)
	for i := range schema.Columns {
		b.tile.Cells = append(b.tile.Cells, spans[i*rowsPerTile:][:rowsPerTile])
	}
	return b
}

// Set copies a cell of the row in hand, in its ABAP spelling.
func (b *RowBuilder) Set(column int, cell []byte) {
	t := &b.tile
	start := len(t.Data)
	// The zero keeps two broken characters from passing for a whole one.
	t.Data = append(AppendShort(t.Data, cell), 0)
	t.Cells[column][len(t.Ops)] = Span{uint32(start), uint32(start + len(cell))}
}

// Skip forgets the row in hand.
func (b *RowBuilder) Skip() {
	for _, cells := range b.tile.Cells {
		cells[len(b.tile.Ops)] = Span{}
	}
}

// End ends the row in hand.
func (b *RowBuilder) End(op Op) error {
	const tileBytes = 256 << 10
	if b.tile.Ops = append(b.tile.Ops, op); len(b.tile.Ops) < rowsPerTile && len(b.tile.Data) < tileBytes {
		return nil
	}
	return b.flush()
}

func (b *RowBuilder) flush() error {
	err := b.builder.Add(&b.tile)
	b.tile.Data, b.tile.Ops = b.tile.Data[:1], b.tile.Ops[:0]
	for _, cells := range b.tile.Cells {
		clear(cells)
	}
	return err
}

// Batch returns the rows that have ended.
func (b *RowBuilder) Batch() (*Batch, error) {
	err := b.flush()
	return b.builder.Batch(), err
}
