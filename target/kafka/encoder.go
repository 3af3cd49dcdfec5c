package kafka

import (
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target/format"
)

// encoder makes the values of messages from the rows of one schema.
type encoder struct {
	schema  *record.Schema
	speller *format.Speller
	// frame appends a spelt row with what goes around it.
	frame func(dst, row []byte) []byte
	row   []byte
}

func newEncoder(f Format, schema *record.Schema) (*encoder, error) {
	if f == JSON {
		return &encoder{schema: schema, speller: format.NewJSON(schema.Visible()), frame: func(dst, row []byte) []byte { return append(dst, row...) }}, nil
	}
	speller, described, err := format.NewAvro(schema.Visible())
	return &encoder{schema: schema, speller: speller, frame: format.AvroContainer(described)}, err
}

func (e *encoder) take(b *record.Batch) {
	var visible []record.Vector
	for i, c := range e.schema.Columns {
		if !c.Hidden {
			visible = append(visible, b.Vectors[i])
		}
	}
	e.speller.Take(visible)
}

func (e *encoder) appendValue(dst []byte, row int) []byte {
	e.row = e.speller.AppendRow(e.row[:0], row)
	return e.frame(dst, e.row)
}
