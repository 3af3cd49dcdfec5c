package changefiles

import (
	"fmt"
	"slices"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// The columns that follow the entity's.
const (
	keyColumn       = "__key"
	operationColumn = "__operation_type"
	sequenceColumn  = "__sequence_number"
	timestampColumn = "__timestamp"
)

// rows adds those columns to batches.
type rows struct {
	plan         plan
	from, schema *record.Schema
	// spellsKey is set where a key column cannot hold every key: one that cannot be converted is null.
	spellsKey bool
}

func newRows(from *record.Schema, p plan) (*rows, error) {
	r := &rows{plan: p, from: from, spellsKey: slices.ContainsFunc(from.KeyOnly().Columns, func(c record.Column) bool {
		return c.Type.Kind != record.Char && c.Type.Kind != record.Text
	})}
	columns := from.Visible()
	add := func(name string, t record.Type) {
		columns = append(columns, record.Column{ID: from.LastID + uint32(len(columns)) + 1, Name: name, Type: t})
	}
	if r.spellsKey {
		add(keyColumn, record.Type{Kind: record.Text})
	}
	add(operationColumn, record.Type{Kind: record.Text})
	add(sequenceColumn, record.SequenceType())
	add(timestampColumn, record.Type{Kind: record.Timestamp})
	var err error
	if r.schema, err = record.NewSchema(columns, from.KeyNames()); err != nil {
		return nil, fmt.Errorf("%w; `rename` the entity's", err)
	}
	return r, nil
}

func (r *rows) of(b *record.Batch) *record.Batch {
	out := &record.Batch{Schema: r.schema, Heads: b.Heads}
	if !r.spellsKey {
		target.KeepKeysApart(b)
	}
	for i, c := range r.from.Columns {
		if !c.Hidden {
			out.Vectors = append(out.Vectors, b.Vectors[i])
		}
	}
	var keys, operations, stamps record.Vector
	for row, op := range b.Ops {
		if r.spellsKey {
			keys.Index = append(keys.Index, int32(row))
			keys.Blobs.Add([]byte(target.JoinKey(r.from.SpellKey(b.Keys.At(row)))))
		}
		letter := target.Operation(op)
		if !slices.Contains(operations.Blobs.Data, letter) {
			operations.Blobs.Add([]byte{letter})
		}
		operations.Index = append(operations.Index, int32(slices.Index(operations.Blobs.Data, letter)))
		if row == 0 || b.Counters[row] != b.Counters[row-1] {
			stamps.Ints = append(stamps.Ints, r.plan.stampAt(b.Counters[row]))
		}
		stamps.Index = append(stamps.Index, int32(len(stamps.Ints)-1))
	}
	if r.spellsKey {
		out.Vectors = append(out.Vectors, keys)
	}
	out.Vectors = append(out.Vectors, operations, record.SequenceNumbers(r.plan.To.Epoch, b.Counters), stamps)
	return out
}
