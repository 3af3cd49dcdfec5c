package filter

import (
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/record"
)

// Weaken returns a condition that all rows of e pass, made of the tests that
// rewrite returns; nil leaves a test out. The result is nil where none is left.
func (e *Expr) Weaken(rewrite func(test Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	if !e.joins() {
		return rewrite(*e)
	}
	weak := &Expr{Op: e.Op}
	for _, term := range e.Terms {
		if term = term.Weaken(rewrite); term != nil {
			weak.Terms = append(weak.Terms, term)
		} else if e.Op == Or {
			return nil
		}
	}
	if weak.Terms == nil {
		return nil
	}
	return weak.simplest()
}

// Pushable returns what of e any source can test without losing a row, whatever
// its collation and however it stores an initial value or an amount: comparisons
// of numbers, dates and timestamps, and equality of text. Columns are spelt as in
// the schema, and values as [record.Vector.Format] spells them.
func (e *Expr) Pushable(schema *record.Schema) *Expr {
	return e.Weaken(func(test Expr) *Expr {
		at := schema.Find(test.Column)
		if at < 0 {
			return nil
		}
		c := schema.Columns[at]
		ordered := test.Op == Lt || test.Op == Gt || test.Op == Ge
		switch c.Type.Kind {
		case record.Char, record.Text:
			ordered = test.Op == Eq && !strings.ContainsAny(test.Value, "\x00"+string(utf8.RuneError))
		case record.Timestamp: // the source may have a digit more, so it is equal to less
		case record.Date, record.Int32, record.Int64, record.Decimal:
			ordered = (ordered || test.Op == Le || test.Op == Eq) && c.Amount != record.Shifted
		default:
			return nil
		}
		value, exact := test.spelt(c)
		if !ordered || !exact {
			return nil
		}
		test.Column, test.Value = c.Name, value
		return &test
	})
}

// spelt returns the value as one of the column, unless the column cannot hold it.
func (e *Expr) spelt(c record.Column) (string, bool) {
	cell := e.cell(c.Type)
	compare, ok := record.Comparer(c.Type, cell)
	switch day := len("2024-01-31"); {
	case c.Type.Kind == record.Date && len(cell) > day:
		cell = cell[:day]
	case c.Type.Kind == record.Timestamp && len(cell) == day:
		cell += "T00:00:00"
	}
	builder := record.NewRowBuilder(&record.Schema{Columns: []record.Column{c}}, 1, len(cell))
	builder.Set(0, []byte(cell))
	endErr := builder.End(record.Load)
	b, err := builder.Batch()
	if !ok || endErr != nil || err != nil || b.Schema.Columns[0].Type != c.Type {
		return "", false
	}
	text, present := b.Vectors[0].Format(0, c.Type)
	return text, present && compare(&b.Vectors[0], int(b.Vectors[0].Index[0])) == 0
}
