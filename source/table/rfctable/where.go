package rfctable

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spile-agent/spile/record/filter"
)

const (
	optionLine = 72
	// longestLiteral leaves room in a line for a blank and two quotes.
	longestLiteral = optionLine - 3
)

var errNoLiteral = errors.New("a value that it is compared with cannot be written in SAP's WHERE condition")

// condition is ABAP SQL. All rows pass the zero value.
type condition struct {
	tokens []string
	// joint is AND or OR, where one of them is outermost.
	joint string
	// never is set where no row passes, so that SAP need not be asked.
	never bool
}

var never = condition{never: true}

func (c condition) always() bool { return !c.never && c.tokens == nil }

func and(terms ...condition) condition {
	if slices.ContainsFunc(terms, func(c condition) bool { return c.never }) {
		return never
	}
	return joined("AND", slices.DeleteFunc(slices.Clone(terms), condition.always))
}

func or(terms ...condition) condition {
	if slices.ContainsFunc(terms, condition.always) {
		return condition{}
	}
	if terms = slices.DeleteFunc(slices.Clone(terms), func(c condition) bool { return c.never }); len(terms) == 0 {
		return never
	}
	return joined("OR", terms)
}

func joined(joint string, terms []condition) condition {
	if len(terms) == 1 {
		return terms[0]
	}
	all := condition{joint: joint}
	for i, term := range terms {
		if i > 0 {
			all.tokens = append(all.tokens, joint)
		}
		if term.joint == "" || term.joint == joint {
			all.tokens = append(all.tokens, term.tokens...)
		} else {
			all.tokens = append(append(append(all.tokens, "("), term.tokens...), ")")
		}
	}
	return all
}

func words(tokens ...string) condition { return condition{tokens: tokens} }

// lines breaks only between tokens. Each line starts with a blank, so that none
// is a comment or runs into the one before.
func (c condition) lines() (lines []string) {
	var line strings.Builder
	width := 0
	for _, token := range c.tokens {
		n := 1 + units(token)
		if width+n > optionLine {
			lines, width = append(lines, line.String()), 0
			line.Reset()
		}
		line.WriteByte(' ')
		line.WriteString(token)
		width += n
	}
	if width > 0 {
		lines = append(lines, line.String())
	}
	return lines
}

// writable returns the start of s that a literal of so many characters holds.
// It ends before a control character, at which a driver may cut the line, and
// before a broken one, which is not what SAP stores.
func writable(s string, room int) string {
	for i, r := range s {
		if room -= units(string(r)); r == '\'' {
			room--
		}
		if room < 0 || unicode.IsControl(r) || r == utf8.RuneError {
			return s[:i]
		}
	}
	return s
}

func quoted(s string) string {
	if s == "" {
		return "' '"
	}
	return "'" + strings.ReplaceAll(s, "'", "''") + "'"
}

// testable tells whether SAP allows the column in a condition.
func (c *column) testable() bool {
	return c.kind != unknown && !c.isLong() && (!c.isString() || c.DataType == "SSTR")
}

// canWrite tells whether a literal stands for exactly this cell. ABAP would drop
// all but the digits of a NUMC, and a string's trailing blanks.
func (c *column) canWrite(cell string) bool {
	return c.testable() && writable(cell, longestLiteral) == cell && !strings.HasSuffix(cell, " ") && (c.kind != numeral || allDigits(cell))
}

var operators = map[filter.Op]string{filter.Eq: "=", filter.Ne: "<>", filter.Lt: "<", filter.Le: "<=", filter.Gt: ">", filter.Ge: ">="}

func holds(op filter.Op, order int) bool {
	switch {
	case order < 0:
		return op == filter.Lt || op == filter.Le || op == filter.Ne
	case order > 0:
		return op == filter.Gt || op == filter.Ge || op == filter.Ne
	}
	return op == filter.Eq || op == filter.Le || op == filter.Ge
}

// is compares with a cell that c.canWrite. A NULL counts as the initial value,
// since that is what it reads as.
func (c *column) is(op filter.Op, cell string) condition {
	test := words(c.name, operators[op], quoted(cell))
	if c.nullable && holds(op, c.compare(c.initial(), cell)) {
		return or(test, words(c.name, "IS", "NULL"))
	}
	return test
}

// among tests for cells that c.canWrite.
func (c *column) among(cells []string) condition {
	if len(cells) == 1 {
		return c.is(filter.Eq, cells[0])
	}
	list, null := words(c.name, "IN", "("), never
	initial := c.initial()
	for i, cell := range cells {
		if i > 0 {
			list.tokens = append(list.tokens, ",")
		}
		if list.tokens = append(list.tokens, quoted(cell)); c.nullable && c.compare(initial, cell) == 0 {
			null = words(c.name, "IS", "NULL")
		}
	}
	list.tokens = append(list.tokens, ")")
	return or(list, null)
}

// at compares with a value that the column may be unable to hold, which as a
// literal would end in a dump.
func (c *column) at(op filter.Op, p place) condition {
	switch {
	case p.side == 0:
		return c.is(op, p.stored)
	case op == filter.Eq:
		return never
	case op == filter.Ne:
		return condition{}
	case holds(op, -1) && p.side > 0:
		return c.is(filter.Le, p.stored)
	case holds(op, -1):
		return c.is(filter.Lt, p.stored)
	case p.side > 0:
		return c.is(filter.Gt, p.stored)
	}
	return c.is(filter.Ge, p.stored)
}

// like lets more rows pass where the pattern is too long or cannot be written.
func (c *column) like(pattern string) condition {
	start := writable(pattern, min(c.Length, longestLiteral)-1)
	if start != pattern || strings.HasSuffix(start, " ") {
		start = strings.TrimRight(start, " ") + "%"
	}
	if !c.testable() || c.kind != chars && c.kind != numeral && c.kind != text || strings.Trim(start, "%") == "" {
		return condition{}
	}
	return words(c.name, "LIKE", quoted(start))
}

// test spells one comparison or null test exactly.
func (c *column) test(op filter.Op, value string) (condition, error) {
	if op == filter.Null || op == filter.NotNull {
		return c.nullTest(op == filter.Null), nil
	}
	if operators[op] == "" {
		return never, fmt.Errorf("SAP cannot be asked for `%s`", op)
	}
	p, err := c.place(value)
	if err != nil {
		return never, err
	}
	test := c.at(op, p)
	if test.tokens != nil && !c.canWrite(p.stored) {
		return never, errNoLiteral
	}
	return test, nil
}

// nullTest asks for the cells that become null, or for the others.
func (c *column) nullTest(null bool) condition {
	var cells []string
	switch {
	case c.DataType == "DATS":
		cells = []string{c.initial(), ""}
	case c.DataType == "TIMS":
		cells = []string{""}
	case c.kind == date || c.isStamp():
		cells = []string{c.initial()}
	}
	is, isNot := never, condition{}
	for _, cell := range cells {
		is, isNot = or(is, c.is(filter.Eq, cell)), and(isNot, c.is(filter.Ne, cell))
	}
	if null {
		return is
	}
	return isNot
}

// spell joins what leaf makes of each test.
func (o *object) spell(e *filter.Expr, leaf func(*column, *filter.Expr) (condition, error)) (condition, error) {
	if e == nil {
		return condition{}, nil
	}
	if e.Op != filter.And && e.Op != filter.Or {
		return leaf(o.find(e.Column), e)
	}
	terms := make([]condition, len(e.Terms))
	for i, term := range e.Terms {
		var err error
		if terms[i], err = o.spell(term, leaf); err != nil {
			return never, err
		}
	}
	if e.Op == filter.And {
		return and(terms...), nil
	}
	return or(terms...), nil
}

// exactly returns the condition that the rows of e pass, and no others.
func (o *object) exactly(e *filter.Expr) (condition, error) {
	return o.spell(e, func(c *column, e *filter.Expr) (condition, error) {
		if c == nil {
			return never, fmt.Errorf("%s has no column %s", o.name, e.Column)
		}
		test, err := c.test(e.Op, e.Value)
		if err != nil {
			return never, fmt.Errorf("column %s: %w", c.name, err)
		}
		return test, nil
	})
}

// roughly returns a condition that at least the rows of e pass.
func (o *object) roughly(e *filter.Expr) condition {
	rough, _ := o.spell(e, func(c *column, e *filter.Expr) (condition, error) {
		if c != nil && e.Op == filter.Like && e.Escape == "" {
			return c.like(e.Value), nil
		} else if c != nil {
			if test, err := c.test(e.Op, e.Value); err == nil {
				return test, nil
			}
		}
		return condition{}, nil
	})
	return rough
}
