package rfctable

import (
	"context"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record/filter"
)

// century is the digits that a TIMESTAMPL most likely lost.
const century = 20

// overflowed deals with asterisks in the ith cell of some rows. Where there is a
// roomier way to ask, that is taken. Otherwise restoreDigits finds the values,
// for which it needs a key that is whole.
func (rd *read) overflowed(ctx context.Context, c *column, rows []row, i int) error {
	c.overflows = true
	if rd.function.delimits {
		return errReplan
	}
	if !rd.function.variant {
		if variant, err := rd.reader.variant(ctx, rd.object); err != nil {
			return err
		} else if variant != nil {
			return errReplan
		}
	}
	switch {
	case slices.Contains(rd.assumed(), c):
		for _, r := range rows {
			if strings.HasPrefix(r[i], lostDigits) {
				r[i] = formOf(c, r[i], false).value(century, r[i])
			}
		}
	case len(rd.key) == 0 || slices.Contains(rd.key, c):
		return &columnError{c, "loses its first digits in " + rd.function.name + ", and only a key of other columns could put that right"}
	}
	return nil
}

// assumed returns the timestamps that lose their century, and that no key can
// restore. Only rows of this century are asked for, once it is known that there are no others.
func (rd *read) assumed() (stamps []*column) {
	if rd.function.delimits || rd.function.variant {
		return nil
	}
	for _, c := range rd.columns {
		if c.overflows && c.losesCentury() && (len(rd.key) == 0 || slices.Contains(rd.key, c)) {
			stamps = append(stamps, c)
		}
	}
	return stamps
}

// stampForm is that of a TIMESTAMPL in a classic slot.
func stampForm(c *column) form { return form{column: c, kept: c.Length - len("20")} }

func (rd *read) thisCentury() (all condition) {
	for _, c := range rd.assumed() {
		all = and(all, or(c.is(filter.Eq, c.initial()), stampForm(c).span(century, century+1)))
	}
	return all
}

func (rd *read) checkCentury(ctx context.Context, scope condition) error {
	for _, c := range rd.assumed() {
		f := stampForm(c)
		others := and(c.is(filter.Ne, c.initial()), or(f.compare(filter.Lt, century), f.compare(filter.Ge, century+1)))
		rows, err := rd.reader.fetch(ctx, request{function: rd.function, object: rd.object, columns: []*column{c}, where: and(scope, others), limit: 1})
		if err != nil {
			return err
		} else if len(rows) > 0 {
			return &columnError{c, "loses its century in " + rd.function.name + ", and holds a time outside the years 2000 to 2099"}
		}
	}
	return nil
}

// form is how a slot with an asterisk shows a number: a sign, and its last
// digits. The digits before those are its lead.
type form struct {
	column   *column
	negative bool
	kept     int
}

func formOf(c *column, slot string, negative bool) form {
	return form{c, negative, len(onlyDigits(slot))}
}

// fits tells whether a slot may be of this form. One of a single character has no room for a sign.
func (f form) fits(slot string) bool {
	return strings.HasPrefix(slot, lostDigits) && f == formOf(f.column, slot, f.negative) && (slot == lostDigits || strings.HasSuffix(slot, "-") == f.negative)
}

func (f form) value(lead int64, slot string) string {
	return spellFixed(f.negative, big.NewInt(lead).String()+onlyDigits(slot), f.column.Decimals)
}

// compare tests the column against the first number that has a lead.
func (f form) compare(op filter.Op, lead int64) condition {
	n := powerOfTen(f.kept)
	if n.Mul(n, big.NewInt(lead)); f.negative {
		n.Neg(n)
	}
	return f.column.at(op, f.column.placeUnits(n))
}

// span asks for the numbers with leads from one up to another.
func (f form) span(from, until int64) condition {
	if f.negative {
		return and(f.compare(filter.Le, from), f.compare(filter.Gt, until))
	}
	return and(f.compare(filter.Ge, from), f.compare(filter.Lt, until))
}

// restoration finds the whole values of one column of a page. A value counts
// only once a single call has both tested it and shown its slot, so a row that
// changes meanwhile is left in doubt, and never made up.
type restoration struct {
	*page
	at int
	// slots holds, by position, the cells that are not yet sure.
	slots map[int]string
}

func (p *page) restoreDigits(ctx context.Context) error {
	for _, g := range p.groups {
		for _, at := range g.at {
			c := p.columns[at]
			if g.delimited || c.kind != fixed && !c.isRounded() {
				continue
			}
			r := restoration{p, at, map[int]string{}}
			for n, row := range p.rows {
				if p.doubts[n] == nil && (c.isRounded() || strings.HasPrefix(row[at], lostDigits)) {
					r.slots[n] = row[at]
				}
			}
			if err := r.run(ctx, c); err != nil {
				return err
			}
			why := "holds a value with more digits than " + p.function.name + " gives"
			if c.kind == fixed {
				why += ", in a row that kept changing while they were sought"
			}
			for n := range r.slots {
				p.doubts[n] = &columnError{c, why}
			}
		}
	}
	return nil
}

func (r restoration) run(ctx context.Context, c *column) error {
	if c.isRounded() {
		// Most such values are short, and then equal to their slots.
		guesses := map[guess]bool{}
		for _, slot := range r.slots {
			guesses[guess{slot, slot}] = true
		}
		return r.confirm(ctx, guesses)
	}
	tried := map[form]bool{}
	for _, n := range slices.Sorted(maps.Keys(r.slots)) {
		for _, negative := range []bool{true, false} {
			if f := formOf(c, r.slots[n], negative); !tried[f] && f.fits(r.slots[n]) {
				tried[f] = true
				if err := r.restore(ctx, f); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// probe shows each unsure row that passes a test, with its slot as it is now.
func (r restoration) probe(ctx context.Context, test condition, each func(n int, slot string)) error {
	g := group{at: append(slices.Clone(r.groups[0].at[:len(r.key)]), r.at)}
	return r.revisit(ctx, g, test, func(n int, cells row) {
		if _, unsure := r.slots[n]; unsure {
			each(n, cells[len(r.key)])
		}
	})
}

func (r restoration) accept(n int, value string) {
	r.rows[n][r.at] = value
	delete(r.slots, n)
}

func (r restoration) restore(ctx context.Context, f form) error {
	if f == stampForm(f.column) && f.column.losesCentury() {
		if err := r.confirmLead(ctx, f, century); err != nil {
			return err
		}
	}
	leads, err := r.bisect(ctx, f)
	if err != nil {
		return err
	}
	rows := map[int64][]int{}
	for n, lead := range leads {
		rows[lead] = append(rows[lead], n)
	}
	// A call for one lead serves any number of rows, and a list serves about this many.
	const listRows = 100
	guesses := map[guess]bool{}
	for lead, sharing := range rows {
		if len(sharing) >= listRows {
			if err := r.confirmLead(ctx, f, lead); err != nil {
				return err
			}
			continue
		}
		for _, n := range sharing {
			guesses[guess{r.slots[n], f.value(lead, r.slots[n])}] = true
		}
	}
	return r.confirm(ctx, guesses)
}

// bisect finds the likely lead of each row of a form, one bit in each round.
func (r restoration) bisect(ctx context.Context, f form) (map[int]int64, error) {
	leads := map[int]int64{}
	for n, slot := range r.slots {
		if f.fits(slot) {
			leads[n] = 0
		}
	}
	_, high := f.column.limits()
	for bit := min(high.Div(high, powerOfTen(f.kept)).BitLen(), 60) - 1; bit >= 0; bit-- {
		step := int64(1) << bit
		upperHalves := func(leads []int64) condition {
			halves := make([]condition, len(leads))
			for i, lead := range leads {
				halves[i] = f.span(lead+step, lead+2*step)
			}
			return or(halves...)
		}
		for _, test := range batches(slices.Compact(slices.Sorted(maps.Values(leads))), r.where, upperHalves) {
			err := r.probe(ctx, test, func(n int, _ string) {
				if _, sought := leads[n]; sought {
					leads[n] |= step
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return leads, nil
}

func (r restoration) confirmLead(ctx context.Context, f form, lead int64) error {
	return r.probe(ctx, f.span(lead, lead+1), func(n int, slot string) {
		if f.fits(slot) {
			r.accept(n, f.value(lead, slot))
		}
	})
}

// guess is a value that a slot may stand for.
type guess struct{ slot, value string }

// confirm asks for the rows that hold guessed values. No two in one call share
// a slot, so the slot of a row that comes back tells which it holds.
func (r restoration) confirm(ctx context.Context, guesses map[guess]bool) error {
	c := r.columns[r.at]
	for len(guesses) > 0 {
		var round []guess
		taken := map[string]bool{}
		for g := range guesses {
			if taken[g.slot] {
				continue
			}
			delete(guesses, g)
			if p, err := c.place(g.value); err == nil && p.side == 0 && c.canWrite(p.stored) {
				round, taken[g.slot] = append(round, guess{g.slot, p.stored}), true
			}
		}
		list := func(run []guess) condition {
			values := make([]string, len(run))
			for i, g := range run {
				values[i] = g.value
			}
			return c.among(values)
		}
		for run, test := range batches(round, r.where, list) {
			values := map[string]string{}
			for _, g := range run {
				values[g.slot] = g.value
			}
			err := r.probe(ctx, test, func(n int, slot string) {
				if value, ok := values[slot]; ok {
					r.accept(n, value)
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
