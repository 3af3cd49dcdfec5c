// Package filter is the language of `filter` and --where: it parses a condition,
// tests rows against it, and says what of it a source may be asked to test.
package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
)

// Op is what an [Expr] does.
type Op string

// The operations.
const (
	And     Op = "and"
	Or      Op = "or"
	Eq      Op = "eq"
	Ne      Op = "ne"
	Lt      Op = "lt"
	Le      Op = "le"
	Gt      Op = "gt"
	Ge      Op = "ge"
	Like    Op = "like"
	NotLike Op = "not like"
	Null    Op = "is null"
	NotNull Op = "is not null"
)

// Expr is a condition, in which not, in and between have been spelt out. As in
// SQL, a null passes no test but for [Null].
type Expr struct {
	Op Op
	// Terms are what And and Or join. Any other operation tests Column.
	Terms  []*Expr
	Column string
	// Value is data, and never syntax. Quoted is set where it was written as text.
	Value  string
	Quoted bool
	Escape string
}

func (e *Expr) joins() bool { return e.Op == And || e.Op == Or }

func (e *Expr) simplest() *Expr {
	if len(e.Terms) == 1 {
		return e.Terms[0]
	}
	return e
}

func (e *Expr) notIf(negated bool) *Expr {
	if negated {
		return e.not()
	}
	return e
}

func (e *Expr) not() *Expr {
	opposites := []Op{And, Or, Eq, Ne, Lt, Ge, Le, Gt, Like, NotLike, Null, NotNull}
	if i := slices.Index(opposites, e.Op); i >= 0 {
		e.Op = opposites[i^1]
	}
	for _, term := range e.Terms {
		term.not()
	}
	return e
}

// String spells e so that it parses to itself. Nil is empty.
func (e *Expr) String() string {
	if e == nil {
		return ""
	}
	if e.joins() {
		terms := make([]string, len(e.Terms))
		for i, term := range e.Terms {
			terms[i] = term.String()
		}
		return "(" + strings.Join(terms, " "+string(e.Op)+" ") + ")"
	}
	quote := func(q, s string) string { return q + strings.ReplaceAll(s, q, q+q) + q }
	text := quote(`"`, e.Column) + " " + string(e.Op)
	switch {
	case e.Op == Null || e.Op == NotNull:
	case e.Quoted:
		text += " " + quote("'", e.Value)
	default:
		text += " datetime" + quote("'", e.Value) // which holds any value that is no text
	}
	if e.Escape != "" {
		text += " escape " + quote("'", e.Escape)
	}
	return text
}

// Columns returns the names that e tests. Nil has none.
func (e *Expr) Columns() (names []string) {
	if e != nil && !e.joins() {
		return []string{e.Column}
	}
	for i := 0; e != nil && i < len(e.Terms); i++ {
		names = append(names, e.Terms[i].Columns()...)
	}
	return names
}

// Match tells which rows pass. It fails where a column is not there or a value
// does not suit it, also for a batch with no rows.
func (e *Expr) Match(b *record.Batch) ([]bool, error) {
	if !e.joins() {
		return e.matchColumn(b)
	}
	all := slices.Repeat([]bool{e.Op == And}, b.Len())
	for _, term := range e.Terms {
		passed, err := term.Match(b)
		if err != nil {
			return nil, err
		}
		for row, p := range passed {
			if p != (e.Op == And) {
				all[row] = p
			}
		}
	}
	return all, nil
}

// Check fails where Match would on rows of a schema. Nil suits any.
func (e *Expr) Check(schema *record.Schema) (err error) {
	if e != nil {
		_, err = e.Match(record.NewBuilder(schema, 0, 0).Batch())
	}
	return err
}

func (e *Expr) matchColumn(b *record.Batch) ([]bool, error) {
	at := b.Schema.Find(e.Column)
	if at < 0 {
		return nil, fmt.Errorf("the filter names %q, and there is no such column", e.Column)
	}
	test, err := e.tester(b.Schema.Columns[at])
	if err != nil {
		return nil, err
	}
	// Rows share values, so each is tested once. The first place is for null.
	v := &b.Vectors[at]
	values, rows := make([]bool, v.Values()+1), make([]bool, b.Len())
	values[0] = e.Op == Null
	for i := range v.Values() {
		values[i+1] = test(v, i)
	}
	for row, i := range v.Index {
		rows[row] = values[i+1]
	}
	return rows, nil
}

func isText(t record.Type) bool { return t.Kind == record.Char || t.Kind == record.Text }

func (e *Expr) tester(c record.Column) (func(v *record.Vector, value int) bool, error) {
	switch like := e.Op == Like || e.Op == NotLike; {
	case e.Op == Null || e.Op == NotNull:
		return func(*record.Vector, int) bool { return e.Op == NotNull }, nil
	case isText(c.Type) && !e.Quoted:
		return nil, fmt.Errorf("%s is text, so the filter must put %s in quotes, with any leading zeros", c.Name, e.Value)
	case like && !isText(c.Type):
		return nil, fmt.Errorf("%s is no text, so the filter cannot test it with like", c.Name)
	case like:
		pattern, err := e.pattern()
		return func(v *record.Vector, i int) bool { return pattern.Match(v.Blobs.At(i)) == (e.Op == Like) }, err
	}
	compare, ok := record.Comparer(c.Type, e.cell(c.Type))
	if !ok {
		return nil, fmt.Errorf("the filter compares %s, which is a %v, with %q", c.Name, c.Type, e.Value)
	}
	passes := [3]bool{e.Op == Lt || e.Op == Le || e.Op == Ne, e.Op == Eq || e.Op == Le || e.Op == Ge, e.Op == Gt || e.Op == Ge || e.Op == Ne}
	return func(v *record.Vector, i int) bool { return passes[compare(v, i)+1] }, nil
}

// cell returns the value in ABAP spelling. OData lets a time leave its seconds out.
func (e *Expr) cell(t record.Type) string {
	if (t.Kind == record.Date || t.Kind == record.Timestamp) && len(e.Value) == len("2024-01-31T00:00") {
		return e.Value + ":00"
	}
	return e.Value
}

func (e *Expr) pattern() (*regexp.Regexp, error) {
	var pattern strings.Builder
	escaped := false
	for _, r := range e.Value {
		c := string(r)
		switch {
		case !escaped && c == e.Escape:
			escaped = true
			continue
		case !escaped && c == "%":
			pattern.WriteString(".*")
		case !escaped && c == "_":
			pattern.WriteString(".")
		default:
			pattern.WriteString(regexp.QuoteMeta(c))
		}
		escaped = false
	}
	return regexp.Compile("(?s)^" + pattern.String() + "$")
}
