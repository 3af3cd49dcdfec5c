package sqltable

import (
	"strings"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// dialect is all in which the statements for one kind of server differ.
type dialect struct {
	sqlconn.Product

	// maxParams is the most parameters of a statement.
	maxParams int
	// pageBytes is as large as a page need be. One more statement costs little where a key has a B-tree.
	pageBytes int
	// top is set where the limit comes first, as TOP.
	top bool
	// comparesRows is set where (a, b) > (x, y) is a range of an index.
	comparesRows bool

	// objects lists tables and views: schema, name, schema.name, comment, kind.
	objects string
	// version, if set, gives a [table.Table.Version] from a schema and a name.
	version string
	// typed says how a column is read.
	typed func(d declared, timeOfDay record.Kind) column
	// clock gives one moment as the server's local time and as UTC.
	clock string

	logs logDialect
}

var dialects = map[sqlconn.Product]*dialect{sqlconn.Postgres: postgres, sqlconn.HANA: hana, sqlconn.SQLServer: sqlServer}

// declared is what the catalogue says of a column.
type declared struct {
	name string
	// base names the type without its size, and spelt is as a declaration has it.
	base, spelt string
	// size is a length or a precision. It and scale are -1 where there is none.
	size, scale int
	nullable    bool
	// keyPlace counts from 1, and is 0 outside the primary key.
	keyPlace           int
	collation, comment string
}

// form says which Go type a database/sql driver takes for a column, and how its values are spelt.
type form int

const (
	asText form = iota
	asBytes
	asBool
	asInt
	asFloat
	asDecimal
	asDate
	asTime
	asStamp
)

// pattern is SQL around an operand, which is written as {}. The empty one leaves the operand as it is.
type pattern string

func (p pattern) of(operand string) string {
	if p == "" {
		return operand
	}
	return strings.Replace(string(p), "{}", operand, 1)
}

// column is how a column is read and compared.
type column struct {
	declared
	kind record.Type
	form form
	// selected gives the column's cell.
	selected pattern
	// ordered is the column as its index has it, and bound makes a parameter comparable with that.
	ordered, bound pattern
	// bytewise, if set, gives text that compares by its bytes with a parameter of text, whatever the collation.
	bytewise pattern
	// opaque is set on a type that is read as text, and of which not every text is a value.
	opaque bool
	// nearest, if set, adapts bound and a value that the type may be too coarse for.
	nearest func(cell string) (pattern, string)
}

func (c *column) field() source.Field {
	return source.Field{Column: record.Column{Name: c.name, Type: c.kind}, SourceType: c.spelt, Text: c.comment}
}

func kind(k record.Kind) record.Type { return record.Type{Kind: k} }

// decimal is the type that holds every number of a precision and a scale, either of which may exceed the other.
func decimal(precision, scale int) record.Type {
	fraction := max(scale, 0)
	if digits := max(precision-scale, 0) + fraction; precision > 0 && digits <= record.MaxPrecision {
		return record.Type{Kind: record.Decimal, Precision: digits, Scale: fraction}
	}
	return kind(record.DecFloat)
}

// timeType is text where a time has fractions of a second, which no time of day in SAP has.
func timeType(fractionDigits int, timeOfDay record.Kind) record.Type {
	if fractionDigits != 0 {
		return kind(record.Text)
	}
	return kind(timeOfDay)
}
