package conformance_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/spile-agent/spile/record"
)

// field is a column, and the cells that its rows draw from.
type field struct {
	record.Column
	cells []string
}

func fieldOf(name string, t record.Type, cells ...string) field {
	return field{record.Column{Name: name, Type: t}, cells}
}

func kind(k record.Kind) record.Type { return record.Type{Kind: k} }

func decimal(precision, scale int) record.Type {
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

// texts must stay text in a path, a statement, a command and a cell.
var texts = []string{
	"", "plain", "bolt;M8, \"zinc\"\nnext", "a\r\nb", "\tx", " lead", "=1+1", "-2", "'); DROP TABLE e; --", "$(touch hit) `id`",
	`back\slash \N`, "NULL", "null", "../..", "A/B", "50%_", "größe 日本 🚚", "\u2028",
}

// shape is an entity's columns. The first ones are its key.
type shape struct {
	fields []field
	keys   int
}

// allTypes has every kind of column, and a key of plain text.
func allTypes() shape {
	var ids []string
	for id := range 400 {
		ids = append(ids, fmt.Sprintf("%06d", id))
	}
	return shape{keys: 1, fields: []field{
		fieldOf("Id", kind(record.Text), ids...),
		fieldOf("Plant", kind(record.Char), "1010", "0020", "", "A/B"),
		fieldOf("Note", kind(record.Text), texts...),
		fieldOf("/BIC/ZREGION", kind(record.Char), "north", "south"),
		fieldOf("Order", kind(record.Int32), "0", "-2147483648", "2147483647", ""),
		fieldOf("Large", kind(record.Int64), "0", "-9223372036854775808", "9223372036854775807", ""),
		fieldOf("Rate", decimal(9, 5), "0", "1.23456-", "9999.99999", ""),
		fieldOf("Amount", decimal(18, 3), "0", "250.75-", "999999999999999.999", "0.001", ""),
		fieldOf("Total", decimal(31, 2), "0", "5.00-", "3", "99999999999999999999999999999.99", ""),
		fieldOf("Exact", kind(record.DecFloat), "0", "1.5E+300", "-0.1", ""),
		fieldOf("Ratio", kind(record.Float), "0", "-1.5E-300", "0.1", "1.7976931348623157E+308", ""),
		fieldOf("Flag", kind(record.Boolean), "true", "false", ""),
		fieldOf("Day", kind(record.Date), "20260314", "99991231", "19000101", "00000000", "20260231"),
		fieldOf("Clock", kind(record.TimeText), "000000", "240000", "130509", ""),
		fieldOf("Stamp", kind(record.Timestamp), "20260314093000.1234567", "99991231235959", "19690720201740", ""),
		fieldOf("Raw", kind(record.Binary), "0A00FF00", "00", "5C78"),
	}}
}

// closeKeys has keys that a careless target takes for one.
func closeKeys() shape {
	return shape{keys: 5, fields: []field{
		fieldOf("First", kind(record.Text), "A", "a", "A ", "A_B", "A_", "", `A\`, "A%5FB", "Ä"),
		fieldOf("Second", kind(record.Char), "C", "B_C", "_C", ""),
		fieldOf("Day", kind(record.Date), "20260314", "00000000", "20260231", "20260230"),
		fieldOf("Stamp", kind(record.Timestamp), "20260314093000.1234567", "20260314093000.1234568"),
		fieldOf("Number", decimal(9, 2), "1.5", "15", ""),
		fieldOf("Note", kind(record.Text), texts...),
	}}
}

// brokenKeys has text keys that differ only in what is not valid text.
func brokenKeys() shape {
	return shape{keys: 1, fields: []field{
		fieldOf("Id", kind(record.Text), "A\xFF", "A\xFE", "A\uFFFD", "A\x00", "A", "A\x00B"),
		fieldOf("Note", kind(record.Text), "x", "y\x00z"),
	}}
}

func (s shape) schema() *record.Schema {
	schema := &record.Schema{}
	for i, f := range s.fields {
		if schema.Columns = append(schema.Columns, f.Column); i < s.keys {
			schema.Key = append(schema.Key, i)
		}
	}
	return schema
}

func (s shape) draw(random *rand.Rand) (cells []string) {
	for _, f := range s.fields {
		cells = append(cells, f.cells[random.IntN(len(f.cells))])
	}
	return cells
}

var keyEscape = regexp.MustCompile("\uFFFD(--|[0-9A-F]{2})")

// plainKey returns a key's value from [target.KeyText] as a snapshot has it.
func plainKey(cell string) string {
	return keyEscape.ReplaceAllString(strings.ReplaceAll(cell, "\uFFFD00", "\x00"), "\uFFFD")
}
