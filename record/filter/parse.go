package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/lazy"
)

const (
	maxLength = 256 << 10
	maxDepth  = 64
)

// tokenForm matches a quoted text or name, a number, date or time, a word, or a sign.
var tokenForm = lazy.Regexp(`^\s*(?:(?:(?i:datetimeoffset|datetime|date))?'(?:[^']|'')*'|"(?:[^"]|"")+"|[-+]?\d[\w.:+-]*|[\pL_/$][\pL\pN_/$#]*|<=|>=|<>|!=|==|[<>=(),])`)

// Parse reads a filter.
func Parse(text string) (*Expr, error) {
	if len(text) > maxLength || !utf8.ValidString(text) {
		return nil, fmt.Errorf("a filter must be UTF-8, and have at most %d KiB", maxLength>>10)
	}
	var p parser
	for rest := strings.TrimSpace(text); rest != ""; {
		token := tokenForm().FindString(rest)
		if token == "" {
			return nil, fmt.Errorf("%.20q cannot be read; text goes in straight single quotes", strings.TrimSpace(rest))
		}
		p.tokens, rest = append(p.tokens, strings.TrimSpace(token)), rest[len(token):]
	}
	e := p.list(false, 0)
	if len(p.tokens) > 0 {
		p.expected("and, or, or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

// parser keeps its first error, and then finds no more tokens.
type parser struct {
	tokens []string
	err    error
}

func (p *parser) expected(what string) {
	switch {
	case p.err != nil:
	case len(p.tokens) == 0:
		p.err = fmt.Errorf("it ends where %s belongs", what)
	default:
		p.err = fmt.Errorf("it has %.40s where %s belongs", p.tokens[0], what)
	}
	p.tokens = nil
}

// accept passes the next token if it is one of the words.
func (p *parser) accept(words ...string) bool {
	if len(p.tokens) == 0 || !slices.Contains(words, strings.ToLower(p.tokens[0])) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *parser) require(word string) {
	if !p.accept(word) {
		p.expected(word)
	}
}

// list reads terms that are joined by and, or else lists of those joined by or.
func (p *parser) list(and bool, depth int) *Expr {
	e := &Expr{Op: Or}
	if and {
		e.Op = And
	}
	for more := true; more; more = p.accept(string(e.Op)) {
		if and {
			e.Terms = append(e.Terms, p.term(depth))
		} else {
			e.Terms = append(e.Terms, p.list(true, depth))
		}
	}
	return e.simplest()
}

func (p *parser) term(depth int) *Expr {
	switch {
	case depth > maxDepth:
		p.err, p.tokens = fmt.Errorf("it is nested more than %d deep", maxDepth), nil
		return &Expr{}
	case p.accept("not"):
		return p.term(depth + 1).not()
	case p.accept("("):
		defer p.require(")")
		return p.list(false, depth+1)
	}
	column := p.column()
	if p.accept("is") {
		negated := p.accept("not")
		p.require("null")
		return (&Expr{Op: Null, Column: column}).notIf(negated)
	}
	for op, signs := range map[Op][]string{Eq: {"=", "=="}, Ne: {"<>", "!="}, Lt: {"<"}, Le: {"<="}, Gt: {">"}, Ge: {">="}} {
		if !p.accept(append(signs, string(op))...) {
			continue
		}
		if (op == Eq || op == Ne) && p.accept("null") {
			return (&Expr{Op: Null, Column: column}).notIf(op == Ne)
		}
		return p.test(column, op)
	}
	negated := p.accept("not")
	return p.set(column).notIf(negated)
}

// set reads a test that may follow not.
func (p *parser) set(column string) *Expr {
	switch {
	case p.accept("between"):
		low := p.test(column, Ge)
		p.require("and")
		return &Expr{Op: And, Terms: []*Expr{low, p.test(column, Le)}}
	case p.accept("like"):
		e := p.test(column, Like)
		if p.accept("escape") {
			if e.Escape = p.test(column, Like).Value; utf8.RuneCountInString(e.Escape) != 1 && p.err == nil {
				p.err = errors.New("escape takes one character")
			}
		}
		return e
	case p.accept("in"):
		p.require("(")
		defer p.require(")")
		e := &Expr{Op: Or}
		for more := true; more; more = p.accept(",") {
			e.Terms = append(e.Terms, p.test(column, Eq))
		}
		return e.simplest()
	}
	p.expected("a comparison such as eq, in, between, like or is null")
	return &Expr{}
}

func unquote(token string) string {
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}

func (p *parser) column() (name string) {
	if len(p.tokens) == 0 || !strings.HasPrefix(p.tokens[0], `"`) && (strings.ContainsAny(p.tokens[0][:1], "0123456789+-<>!=(),") || strings.Contains(p.tokens[0], "'")) {
		p.expected("a column")
		return ""
	}
	if name, p.tokens = p.tokens[0], p.tokens[1:]; name[0] == '"' {
		return unquote(name)
	}
	return name
}

// test reads a value.
func (p *parser) test(column string, op Op) *Expr {
	e := &Expr{Op: op, Column: column}
	var token string
	if len(p.tokens) > 0 {
		token = p.tokens[0]
	}
	switch quote := strings.IndexByte(token, '\''); {
	case quote >= 0 && token[0] != '"':
		e.Value, e.Quoted = unquote(token[quote:]), quote == 0
	case strings.EqualFold(token, "true"), strings.EqualFold(token, "false"):
		e.Value = strings.ToLower(token)
	case strings.IndexAny(token, "0123456789+-") == 0:
		e.Value = token
	default:
		p.expected("a value, such as 'text', 12.5 or 2024-01-31,")
		return e
	}
	p.tokens = p.tokens[1:]
	return e
}
