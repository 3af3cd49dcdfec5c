package sapsim

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Null stands for a null in the rows of [Entity.Rows].
const Null = "<null>"

// Rows returns the entity as it is now, in key order (without a key, oldest
// first), with each cell as a faithful copy must hold it:
//
//	text, NUMC, DECFLOAT  as sent, with U+FFFD for a broken character
//	date                  2026-03-14
//	time                  08:15:00
//	timestamp             2026-03-14T09:30:00.123456Z, the seventh digit cut
//	decimal, D16D, D34D   1500, -7.25, 0: business amounts, no trailing zeros
//	float                 as strconv's format 'g' with precision -1
//	RAW                   upper-case hex
//
// Initial dates and timestamps, blank times and unconvertible values are [Null].
func (e *Entity) Rows() iter.Seq[[]string] { return e.spell(e.scan(true, 1024)) }

// FormerRows returns, in no order and spelt as [Entity.Rows] does, each version
// of a row that an update has replaced or a delete has removed.
func (e *Entity) FormerRows() iter.Seq[[]string] {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	var former []change
	for index, count := range e.versions {
		if count == gone {
			count = e.lastVersions[index] + 1
		}
		for version := range count {
			former = append(former, change{index, version, loaded})
		}
	}
	return e.spell(slices.Values([][]change{former}))
}

func (e *Entity) spell(portions iter.Seq[[]change]) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		r := e.newRow(e.columns())
		for rows := range portions {
			for _, ch := range rows {
				r.fill(ch)
				cells := make([]string, len(r.columns))
				for i := range cells {
					cells[i] = r.columns[i].truth(r.cells[i], r.currency(i))
				}
				if !yield(cells) {
					return
				}
			}
		}
	}
}

func (c *Column) truth(stored, currency []byte) string {
	text := string(stored)
	switch {
	case c.kind == kindDate:
		return reformat(text, "20060102", time.DateOnly)
	case c.kind == kindUTCLong || c.isPackedTimestamp():
		return reformat(text, "20060102150405", "2006-01-02T15:04:05.000000Z")
	case c.kind == kindTime && text == "240000":
		return "24:00:00"
	case c.kind == kindTime:
		return reformat(text, "150405", time.TimeOnly)
	case currency != nil:
		return trimFraction(string(appendBusinessAmount(nil, stored, currency)))
	case c.kind == kindPacked || c.Type == "D16D" || c.Type == "D34D":
		return trimFraction(text)
	case c.kind == kindFloat:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return Null
		}
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func reformat(text, from, to string) string {
	t, err := time.Parse(from, text)
	if err != nil {
		return Null
	}
	return t.Format(to)
}

func trimFraction(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}
