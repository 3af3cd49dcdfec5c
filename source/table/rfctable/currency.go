package rfctable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	storedRemedy = "set `amounts: stored`, or leave the column out with `exclude`"
	// usualDecimals are those of a currency that TCURX does not list.
	usualDecimals = 2
	// cachedHeaders is how many currencies of one table outlast a page.
	cachedHeaders = 4096
)

// shift is an amount and its currency, by their positions in a read's rows.
type shift struct{ amount, currency int }

// header is another table that holds a currency, and whose key is in the row.
type header struct {
	object   *object
	currency *column
	// key holds the positions of its key in a read's rows, and amounts those of what needs it.
	key, amounts []int
	// known holds currencies by the identity of their keys. It serves one read,
	// since a document's currency can change.
	known map[string]string
}

// planShifts has the columns read that lead to each amount's currency.
func (rd *read) planShifts(ctx context.Context) error {
	if len(rd.shifted) == 0 {
		return nil
	}
	for _, c := range rd.shifted {
		amount := slices.Index(rd.columns, c)
		if currency := rd.object.referenced(c); currency != nil {
			rd.shifts = append(rd.shifts, shift{amount, rd.include(currency)[0]})
			continue
		}
		h, err := rd.headerOf(ctx, c)
		if err != nil {
			return err
		}
		h.amounts = append(h.amounts, amount)
	}
	for i, h := range rd.headers {
		for _, amount := range h.amounts {
			rd.shifts = append(rd.shifts, shift{amount, len(rd.columns) + i})
		}
	}
	return rd.reader.readDecimals(ctx)
}

func (rd *read) headerOf(ctx context.Context, c *column) (*header, error) {
	for _, h := range rd.headers {
		if h.object.name == c.refTable && h.currency.name == c.refField {
			return h, nil
		}
	}
	lost := fmt.Errorf("the currency of column %s is %s-%s, to which the row has no key; %s", c.name, c.refTable, c.refField, storedRemedy)
	o, err := rd.reader.object(ctx, c.refTable)
	if err != nil && raised(err) == "" {
		return nil, err
	} else if err != nil || len(o.key) == 0 || o.find(c.refField) == nil {
		return nil, lost
	}
	h := &header{object: o, currency: o.find(c.refField), known: map[string]string{}}
	for _, k := range o.key {
		own := rd.object.find(k.name)
		if own == nil || own.kind != k.kind || own.Length != k.Length || own.Decimals != k.Decimals {
			return nil, lost
		}
		h.key = append(h.key, rd.include(own)...)
	}
	rd.headers = append(rd.headers, h)
	return h, nil
}

func (r *reader) readDecimals(ctx context.Context) error {
	if r.decimals != nil {
		return nil
	}
	rows, err := r.catalogue(ctx, "TCURX", []string{"CURRKEY", "CURRDEC"})
	if err == nil && len(rows) == 0 {
		err = errors.New("TCURX is empty, although SAP ships it filled")
	}
	decimals := map[string]int{}
	for _, row := range rows {
		n, bad := strconv.ParseUint(row[1], 10, 8)
		decimals[row[0]], err = int(n), errors.Join(err, bad)
	}
	if err != nil {
		return fmt.Errorf("amounts cannot be shifted: %w; otherwise set `amounts: stored`", err)
	}
	r.decimals = decimals
	return nil
}

// findCurrencies fills in those from other tables. A row whose header is missing
// is in doubt, since both may just have been deleted.
func (p *page) findCurrencies(ctx context.Context) error {
	for i, h := range p.headers {
		if len(h.known) > cachedHeaders {
			clear(h.known)
		}
		unknown, ids := &match{columns: h.object.key}, map[int]string{}
		for n, r := range p.rows {
			// Zero is zero in any currency.
			if p.doubts[n] != nil || !slices.ContainsFunc(h.amounts, func(at int) bool { return strings.ContainsAny(r[at], "123456789") }) {
				continue
			}
			key := r.pick(h.key)
			ids[n] = identity(key)
			if _, ok := h.known[ids[n]]; !ok {
				unknown.tuples = append(unknown.tuples, key)
			}
		}
		if err := h.read(ctx, p.reader, unknown); err != nil {
			return err
		}
		for n, id := range ids {
			currency, found := h.known[id]
			if p.rows[n][len(p.columns)+i] = currency; !found {
				p.doubts[n] = fmt.Errorf("column %s has an amount whose currency is unknown, since %s has no row for it; %s",
					p.columns[h.amounts[0]].name, h.object.name, storedRemedy)
			}
		}
	}
	return nil
}

func (h *header) read(ctx context.Context, r *reader, keys *match) error {
	if len(keys.tuples) == 0 {
		return nil
	}
	o := h.object
	err := r.eachRow(ctx, selection{object: o, key: o.key, wanted: append(slices.Clone(o.key), h.currency), match: keys}, func(r row) error {
		h.known[strings.Clone(identity(r[:len(o.key)]))] = strings.Clone(r[len(o.key)])
		return nil
	})
	if raised(err) != "" {
		return fmt.Errorf("amounts cannot be shifted: %w; otherwise set `amounts: stored`", err)
	}
	return err
}

// business returns a row's wanted cells, with amounts shifted. The stored digits
// count a currency's smallest unit.
func (rd *read) business(r row) row {
	cells := r.pick(rd.out)
	for _, s := range rd.shifts {
		decimals, listed := rd.reader.decimals[r[s.currency]]
		if !listed {
			decimals = usualDecimals
		}
		for i, at := range rd.out {
			if at == s.amount && decimals != rd.columns[at].Decimals {
				cells[i] = spellFixed(strings.HasPrefix(r[at], "-"), onlyDigits(r[at]), decimals)
			}
		}
	}
	return cells
}
