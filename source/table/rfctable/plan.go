package rfctable

import (
	"context"
	"slices"
)

// group is the columns of one call, by their positions in a read's rows. The key comes first.
type group struct {
	at        []int
	delimited bool
	// width is the characters of its slots.
	width int
}

// plan is how a read asks for its columns.
type plan struct {
	function *readFunction
	// groups starts with the one that finds the rows.
	groups []group
}

// slotWidth is at least what a function gives the column, with a delimiter.
func (c *column) slotWidth(f *readFunction) int {
	switch {
	case f.variant && c.kind == raw:
		return 2*c.Length + 1
	case f.variant:
		return c.Length + 3
	}
	return c.Length + 1
}

// slotFault says what a slot does to the column, where there is no repair for it.
func (c *column) slotFault(f *readFunction) string {
	switch {
	case c.isString():
		// Slots are padded, so neither a cut nor a trailing blank would show.
		return "is a string, which only ET_DATA gives whole, and " + f.name + " has none"
	case c.kind == raw && !f.variant:
		return "loses half of its bytes in " + f.name
	}
	return ""
}

func (c *column) isRounded() bool { return c.kind == float || c.kind == decfloat }

// makePlan uses the chosen function, unless a variant does better.
func (rd *read) makePlan(ctx context.Context) error {
	f, err := rd.reader.function(ctx)
	if err != nil {
		return err
	}
	rd.plan, err = rd.planFor(f)
	troubled := err != nil || slices.ContainsFunc(rd.object.columns, (*column).isString) ||
		slices.ContainsFunc(rd.columns, func(c *column) bool { return c.overflows || c.kind == float })
	if f.delimits || f.variant || !troubled {
		return err
	}
	variant, variantErr := rd.reader.variant(ctx, rd.object)
	if variantErr != nil {
		return variantErr
	}
	if variant != nil {
		rd.plan, err = rd.planFor(variant)
	}
	return err
}

// planFor prefers slots, which are not formatted and hold any character.
func (rd *read) planFor(f *readFunction) (plan, error) {
	// core is the columns that every call has. Without a key, calls cannot be joined.
	core := len(rd.key)
	if core == 0 {
		core = len(rd.columns)
	}
	p := plan{function: f}
	base, allDelimited := group{}, f.onlyDelimits
	for at, c := range rd.columns[:core] {
		base.at, base.width = append(base.at, at), base.width+c.slotWidth(f)
		fault := c.slotFault(f)
		if c.isRounded() {
			fault = "is rounded by " + f.name + ", and only a key of other columns could put that right"
		} else if fault == "" && base.width > f.line()+1 {
			fault = "does not fit one line of " + f.name + " with the columns before it, and calls can be joined only by a shorter `key`"
		}
		if fault != "" && !f.delimits {
			return plan{}, &columnError{c, fault}
		}
		allDelimited = allDelimited || f.delimits && (fault != "" || c.overflows)
	}
	for at := core; at < len(rd.columns); at++ {
		c, unit := rd.columns[at], group{at: []int{at}, width: rd.columns[at].slotWidth(f)}
		if size := slices.Index(rd.columns, c.size); size >= core {
			unit.at, unit.width = []int{size, at}, unit.width+c.size.slotWidth(f)
		} else if slices.ContainsFunc(rd.columns, func(long *column) bool { return long.size == c }) {
			continue
		}
		fault := c.slotFault(f)
		if fault == "" && base.width+unit.width > f.line()+1 {
			fault = "does not fit one line of " + f.name + " with the key"
		}
		if fault != "" && !f.delimits {
			return plan{}, &columnError{c, fault}
		}
		lossy := c.isRounded() || c.overflows || c.size != nil && c.size.overflows
		unit.delimited = allDelimited || f.delimits && (fault != "" || lossy)
		p.add(base, unit)
	}
	if p.groups == nil {
		base.delimited = allDelimited
		p.groups = []group{base}
	}
	return p, nil
}

// add puts columns in the first group that has room.
func (p *plan) add(base, unit group) {
	i := slices.IndexFunc(p.groups, func(g group) bool {
		return g.delimited == unit.delimited && len(g.at)+len(unit.at) <= mostFields && (g.delimited || g.width+unit.width <= p.function.line()+1)
	})
	if i < 0 {
		i, p.groups = len(p.groups), append(p.groups, group{slices.Clone(base.at), unit.delimited, base.width})
	}
	p.groups[i].at = append(p.groups[i].at, unit.at...)
	p.groups[i].width += unit.width
}

// rowBytes is about what a row costs in the largest reply. Lines travel padded, in UTF-16.
func (p plan) rowBytes() int {
	line := classicLine
	for _, g := range p.groups {
		for line < g.width && line < variantLine {
			line *= 4 // as a variant's tables grow
		}
	}
	return 2 * line
}
