package sapsim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const optionWidth = 72

// syntaxError is a condition that ABAP SQL does not accept.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

type whereToken struct {
	text   string
	quoted bool
}

// whereText joins the lines of OPTIONS without their comments. Each is cut or
// padded to its width, so a full line runs into the next. What a literal that
// spans lines holds is not known; here it holds the padding.
func whereText(lines []string) string {
	var text strings.Builder
	quoted := false
	for _, line := range lines {
		if !quoted && strings.HasPrefix(line, "*") {
			continue
		}
		for _, c := range []byte(fit(line, optionWidth)) {
			if c == '"' && !quoted {
				text.WriteByte(' ')
				break
			}
			quoted = quoted != (c == '\'')
			text.WriteByte(c)
		}
	}
	return text.String()
}

// whereTokens splits at blanks and commas only, so that A='1' and (A are errors.
func whereTokens(text string) (tokens []whereToken, err error) {
	for {
		if text = strings.TrimLeft(text, " "); text == "" {
			return tokens, nil
		}
		end, quoted := 0, false
		for ; end < len(text) && (quoted || text[end] != ' ' && text[end] != ','); end++ {
			quoted = quoted != (text[end] == '\'')
		}
		word := text[:max(end, 1)]
		text = text[len(word):]
		if !strings.Contains(word, "'") {
			tokens = append(tokens, whereToken{text: strings.ToUpper(word)})
			continue
		}
		if quoted || word[0] != '\'' || word[len(word)-1] != '\'' || strings.Contains(strings.ReplaceAll(word[1:len(word)-1], "''", ""), "'") {
			return nil, syntaxError("malformed literal")
		}
		tokens = append(tokens, whereToken{strings.ReplaceAll(word[1:len(word)-1], "''", "'"), true})
	}
}

// whereParser keeps its first error, and has no tokens left after one.
type whereParser struct {
	table  *Table
	tokens []whereToken
	err    error
}

// parseWhere fails with a [syntaxError] or a [Dump].
func parseWhere(t *Table, lines []string) (condition, error) {
	tokens, err := whereTokens(whereText(lines))
	if len(tokens) == 0 {
		return constant(true), err
	}
	p := whereParser{table: t, tokens: tokens}
	c := p.disjunction()
	if len(p.tokens) > 0 {
		p.fail(syntaxError("unexpected " + p.tokens[0].text))
	}
	return c, p.err
}

func (p *whereParser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
}

func (p *whereParser) next() (t whereToken) {
	if len(p.tokens) == 0 {
		p.fail(syntaxError("the condition is incomplete"))
		return t
	}
	t, p.tokens = p.tokens[0], p.tokens[1:]
	return t
}

func (p *whereParser) accept(word string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != (whereToken{text: word}) {
		return false
	}
	p.next()
	return true
}

func (p *whereParser) expect(word string) {
	if !p.accept(word) {
		p.fail(syntaxError(word + " is missing"))
	}
}

func (p *whereParser) list(separator string, part func() condition) []condition {
	parts := []condition{part()}
	for p.accept(separator) {
		parts = append(parts, part())
	}
	return parts
}

func (p *whereParser) disjunction() condition {
	return anyOf(p.list("OR", func() condition { return allOf(p.list("AND", p.factor)...) })...)
}

func (p *whereParser) factor() condition {
	switch {
	case p.accept("NOT"):
		return negation{p.factor()}
	case p.accept("("):
		defer p.expect(")")
		return p.disjunction()
	}
	name := p.next()
	position := p.table.position(name.text)
	switch {
	case name.quoted || position < 0:
		p.fail(syntaxError("unknown column " + name.text))
	case position < p.table.first:
		p.fail(syntaxError("the client column cannot be in the condition"))
	case p.table.spec.Columns[position].isString() && p.table.spec.Columns[position].Length == 0:
		p.fail(syntaxError("the long column " + name.text + " cannot be in the condition"))
	case p.accept("IS"):
		// No cell is null here.
		defer p.expect("NULL")
		return constant(p.accept("NOT"))
	case p.accept("NOT"):
		return negation{p.membership(position)}
	default:
		return p.predicate(position)
	}
	return constant(false)
}

func (p *whereParser) predicate(position int) condition {
	for _, operator := range []struct {
		symbol, word string
		accepts      outcomes
	}{
		{"=", "EQ", same}, {"<>", "NE", below | above}, {"<", "LT", below},
		{"<=", "LE", below | same}, {">", "GT", above}, {">=", "GE", above | same},
	} {
		if p.accept(operator.symbol) || p.accept(operator.word) {
			return p.comparison(position, operator.accepts)
		}
	}
	return p.membership(position)
}

func (p *whereParser) membership(position int) condition {
	switch {
	case p.accept("BETWEEN"):
		low := p.comparison(position, above|same)
		p.expect("AND")
		return allOf(low, p.comparison(position, below|same))
	case p.accept("IN"):
		p.expect("(")
		defer p.expect(")")
		return anyOf(p.list(",", func() condition { return p.comparison(position, same) })...)
	}
	p.expect("LIKE")
	return p.like(position)
}

func (p *whereParser) comparison(position int, accepts outcomes) condition {
	literal, c := p.next(), &p.table.spec.Columns[position]
	if !literal.quoted && (!plainNumber.MatchString(literal.text) || strings.Contains(literal.text, ".")) {
		p.fail(syntaxError(literal.text + " is no literal"))
	}
	text := literal.text
	if c.isFixedPoint() || c.isFloating() || c.kind == kindUTCLong {
		text = strings.TrimSpace(text)
		if digits, negative := strings.CutSuffix(text, "-"); negative {
			text = "-" + digits
		}
	}
	// Half a RAW is not padded into a match.
	value, fits := c.store(text)
	if !fits || c.kind == kindRaw && len(text) != len(value) {
		p.fail(Dump{"SAPSQL_DATA_LOSS", "Data was lost while copying a value."})
	}
	return p.table.comparing(position, accepts, value)
}

func (t *Table) comparing(position int, accepts outcomes, value string) condition {
	return &comparison{&t.spec.Columns[position], position, slices.Index(t.key, position), accepts, value}
}

func (p *whereParser) like(position int) condition {
	c, pattern, escape := &p.table.spec.Columns[position], p.next(), whereToken{quoted: true}
	if p.accept("ESCAPE") {
		escape = p.next()
	}
	if !pattern.quoted || !escape.quoted || unitCount(escape.text) > 1 || !strings.ContainsRune("CNDTg", rune(c.kind)) {
		p.fail(syntaxError("LIKE needs a character column and literals"))
	}
	var expression, prefix string
	escaped, wild := false, false
	for _, r := range strings.TrimRight(pattern.text, " ") {
		switch char := string(r); {
		case !escaped && char == escape.text:
			escaped = true
		case !escaped && r == '%':
			expression, wild = expression+".*", true
		case !escaped && r == '_':
			expression, wild = expression+".", true
		default:
			expression, escaped = expression+regexp.QuoteMeta(char), false
			if !wild {
				prefix += char
			}
		}
	}
	if escaped {
		p.fail(syntaxError("the pattern ends in its escape character"))
	}
	matches := resemblance{position, regexp.MustCompile(fmt.Sprintf("(?s)^%s$", expression))}
	// The range lets the key narrow the search.
	return allOf(p.table.comparing(position, above|same, prefix), p.table.comparing(position, below, prefix+cellEnd), matches)
}
