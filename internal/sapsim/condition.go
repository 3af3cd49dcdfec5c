package sapsim

import (
	"regexp"
	"slices"
)

// condition is a parsed WHERE.
type condition interface {
	holds(storedRow) bool
	// within returns what is left to test for the rows of a key range, and whether
	// a narrower range could leave less.
	within(keyRange) (rest condition, keyed bool)
}

// keyRange is a run of rows in key order. They agree in the first shared key
// columns, and so the next lies between that of the first row and of the last.
type keyRange struct {
	first, last storedRow
	shared      int
}

type constant bool

func (c constant) holds(storedRow) bool { return bool(c) }

func (c constant) within(keyRange) (condition, bool) { return c, false }

type negation struct{ of condition }

func (n negation) holds(r storedRow) bool { return !n.of.holds(r) }

func (n negation) within(k keyRange) (condition, bool) {
	rest, keyed := n.of.within(k)
	if c, decided := rest.(constant); decided {
		return !c, false
	}
	return negation{rest}, keyed
}

// junction is an OR if a true part decides it, and an AND if a false one does.
type junction struct {
	decidedBy constant
	parts     []condition
}

func anyOf(parts ...condition) condition { return joinConditions(true, parts) }

func allOf(parts ...condition) condition { return joinConditions(false, parts) }

func joinConditions(decidedBy constant, parts []condition) condition {
	switch len(parts) {
	case 0:
		return !decidedBy
	case 1:
		return parts[0]
	}
	return &junction{decidedBy, parts}
}

func (j *junction) holds(r storedRow) bool {
	decisive := bool(j.decidedBy)
	return slices.ContainsFunc(j.parts, func(part condition) bool { return part.holds(r) == decisive }) == decisive
}

func (j *junction) within(k keyRange) (condition, bool) {
	var open []condition
	anyKeyed := false
	for _, part := range j.parts {
		rest, keyed := part.within(k)
		if c, decided := rest.(constant); !decided {
			open, anyKeyed = append(open, rest), anyKeyed || keyed
		} else if c == j.decidedBy {
			return c, false
		}
	}
	return joinConditions(j.decidedBy, open), anyKeyed
}

// outcomes is a set of the ways in which a cell can compare with a value.
type outcomes byte

const (
	below outcomes = 1 << iota
	same
	above
)

type comparison struct {
	column   *Column
	position int
	// rank is the column's place in the key, or -1.
	rank    int
	accepts outcomes
	value   string
}

func (c *comparison) outcome(r storedRow) outcomes {
	return below << (1 + c.column.compare(r.cell(c.position), c.value))
}

func (c *comparison) holds(r storedRow) bool { return c.accepts&c.outcome(r) != 0 }

func (c *comparison) within(k keyRange) (condition, bool) {
	if c.rank < 0 || c.rank > k.shared {
		return c, c.rank >= 0
	}
	possible := c.outcome(k.first) | c.outcome(k.last)
	if possible == below|above {
		possible |= same
	}
	switch possible & c.accepts {
	case 0:
		return constant(false), false
	case possible:
		return constant(true), false
	}
	return c, true
}

// resemblance is a LIKE.
type resemblance struct {
	position int
	pattern  *regexp.Regexp
}

func (l resemblance) holds(r storedRow) bool { return l.pattern.MatchString(r.cell(l.position)) }

func (l resemblance) within(keyRange) (condition, bool) { return l, false }
