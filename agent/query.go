package agent

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

// Cell is one value of a row.
type Cell struct {
	Column string
	Type   record.Type
	// Text is nil for null.
	Text *string
}

// ErrNoRow means that no row has the key.
var ErrNoRow = errors.New("there is no row with the key")

// Get returns the row whose key columns have the given values.
func (a *Agent) Get(entity string, key []string) (row []Cell, err error) {
	err = a.viewing(entity, func(_ *Entity, v *kv.View) error {
		encoded, err := v.Schema().EncodeKey(key)
		if err != nil {
			return usagef("%v", err)
		}
		b, err := v.Get(encoded)
		if err != nil {
			return err
		}
		if b == nil {
			return fmt.Errorf("%w %q", ErrNoRow, key)
		}
		row = cellsOf(b, 0)
		return nil
	})
	return row, err
}

func cellsOf(b *record.Batch, row int) (cells []Cell) {
	for i, c := range b.Schema.Columns {
		cell := Cell{Column: c.Name, Type: c.Type}
		if text, present := b.Vectors[i].Format(row, c.Type); present {
			cell.Text = &text
		}
		if !c.Hidden {
			cells = append(cells, cell)
		}
	}
	return cells
}

// Reject is a value of a stored row that could not be converted.
type Reject struct {
	Entity string   `json:"entity"`
	Key    []string `json:"key"`
	Column string   `json:"column"`
	Raw    string   `json:"raw"`
	// RawHex is set where Raw is not valid UTF-8, which JSON cannot hold.
	RawHex string `json:"raw_hex,omitempty"`
}

// Rejects calls do with each of an entity's rejects, in key order.
func (a *Agent) Rejects(entity string, do func(Reject) error) error {
	return a.viewing(entity, func(e *Entity, v *kv.View) error { return eachReject(e, v, do) })
}

func eachReject(e *Entity, v *kv.View, do func(Reject) error) error {
	return v.EachRejected(func(b *record.Batch) error {
		for row := range b.Len() {
			for _, r := range b.Rejects(row) {
				out := Reject{Entity: e.Name, Key: b.KeyCells(row), Column: r.Column, Raw: r.Raw}
				if !utf8.ValidString(r.Raw) {
					out.RawHex = fmt.Sprintf("%X", r.Raw)
				}
				if err := do(out); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
