package target

import (
	"fmt"
	"slices"

	"github.com/spile-agent/spile/record"
)

// The columns that follow the entity's.
const (
	KeyColumn       = "__key"
	OperationColumn = "__operation_type"
	SequenceColumn  = "__sequence_number"
	TimestampColumn = "__timestamp"
)

// Additions says which of those columns a target wants.
type Additions struct {
	// JoinKey, if set, gives every entity with a key a [KeyColumn]. Otherwise that is
	// there only where a key column cannot hold every key: one that cannot be converted is null.
	JoinKey func(cells []string) string
	// StampAt, if set, adds the other three. It gives a counter's moment, in microseconds.
	StampAt func(counter uint64) int64
	Epoch   uint64
}

// Rows adds them to an entity's batches, and leaves out the hidden columns.
type Rows struct {
	Schema *record.Schema
	// SpellsKey tells whether there is a [KeyColumn].
	SpellsKey bool

	from *record.Schema
	add  Additions
}

// NewRows fails where the entity has a column of such a name.
func NewRows(from *record.Schema, a Additions) (*Rows, error) {
	r := &Rows{from: from, add: a, SpellsKey: slices.ContainsFunc(from.KeyOnly().Columns, func(c record.Column) bool {
		return a.JoinKey != nil || c.Type.Kind != record.Char && c.Type.Kind != record.Text
	})}
	if a.JoinKey == nil {
		r.add.JoinKey = JoinKey
	}
	columns := from.Visible()
	add := func(name string, t record.Type) {
		columns = append(columns, record.Column{ID: from.LastID + uint32(len(columns)) + 1, Name: name, Type: t})
	}
	if r.SpellsKey {
		add(KeyColumn, record.Type{Kind: record.Text})
	}
	if a.StampAt != nil {
		add(OperationColumn, record.Type{Kind: record.Text})
		add(SequenceColumn, record.SequenceType())
		add(TimestampColumn, record.Type{Kind: record.Timestamp})
	}
	var err error
	if r.Schema, err = record.NewSchema(columns, from.KeyNames()); err != nil {
		return nil, fmt.Errorf("%w; `rename` the entity's", err)
	}
	return r, nil
}

// Of returns a batch of r.Schema. It may change b.
func (r *Rows) Of(b *record.Batch) *record.Batch {
	out := &record.Batch{Schema: r.Schema, Heads: b.Heads}
	if !r.SpellsKey {
		KeepKeysApart(b)
	}
	for i, c := range r.from.Columns {
		if !c.Hidden {
			out.Vectors = append(out.Vectors, b.Vectors[i])
		}
	}
	if r.SpellsKey {
		var keys record.Vector
		for row := range b.Len() {
			keys.Index = append(keys.Index, int32(row))
			keys.Blobs.Add([]byte(r.add.JoinKey(r.from.SpellKey(b.Keys.At(row)))))
		}
		out.Vectors = append(out.Vectors, keys)
	}
	if r.add.StampAt == nil {
		return out
	}
	var operations, stamps record.Vector
	for row, op := range b.Ops {
		letter := Operation(op)
		if !slices.Contains(operations.Blobs.Data, letter) {
			operations.Blobs.Add([]byte{letter})
		}
		operations.Index = append(operations.Index, int32(slices.Index(operations.Blobs.Data, letter)))
		if row == 0 || b.Counters[row] != b.Counters[row-1] {
			stamps.Ints = append(stamps.Ints, r.add.StampAt(b.Counters[row]))
		}
		stamps.Index = append(stamps.Index, int32(len(stamps.Ints)-1))
	}
	out.Vectors = append(out.Vectors, operations, record.SequenceNumbers(r.add.Epoch, b.Counters), stamps)
	return out
}
