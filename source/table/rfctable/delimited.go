package rfctable

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record/filter"
)

// delimiters are tried in turn, since ET_DATA escapes nothing. The last are for private use.
var delimiters = []string{"|", "~", "^", "¦", "\uE000", "\uF7F7", "\uEDCB"}

// attempts is how often something is read that others keep changing.
const attempts = 6

// fetchDelimited reads ET_DATA. That has no limit on widths, but spells numbers,
// dates and times as the user's settings say.
func (r *reader) fetchDelimited(ctx context.Context, q request) ([]row, error) {
	for attempt := 1; ; attempt++ {
		rows, err := r.pieces(ctx, q)
		if err != nil {
			return nil, err
		}
		doubtful, err := r.unformat(ctx, q, rows)
		if err != nil || doubtful == nil {
			return rows, err
		}
		if attempt == attempts {
			return nil, &columnError{doubtful, "comes rounded, or in a notation that is not known"}
		}
	}
}

// pieces splits lines. Exactly one piece for each column shows that no text holds the delimiter.
func (r *reader) pieces(ctx context.Context, q request) ([]row, error) {
	// A driver may trim a line, or cut it at a NUL. With the key's first column
	// at the end, a text keeps its blanks and a cut shows.
	last := len(q.columns) - 1
	rotated := last > 0 && !q.columns[0].isString() && q.columns[1].size == nil
	if rotated {
		q.columns = append(slices.Clone(q.columns[1:]), q.columns[0])
	}
	f := q.function
	for range delimiters {
		got, err := r.send(ctx, q, delimiters[f.delimiter])
		if err != nil {
			return nil, err
		}
		rows := split(got.lines, delimiters[f.delimiter], q.columns)
		if slices.ContainsFunc(rows, func(r row) bool { return len(r) < len(q.columns) }) {
			return nil, q.blameTexts("a line of ET_DATA has fewer values than columns, as when a driver cuts it at a NUL")
		}
		if slices.ContainsFunc(rows, func(r row) bool { return len(r) > len(q.columns) }) {
			f.delimiter = (f.delimiter + 1) % len(delimiters)
			continue
		}
		for i := 0; rotated && i < len(rows); i++ {
			rows[i] = slices.Insert(rows[i][:last], 0, rows[i][last])
		}
		return rows, nil
	}
	return nil, q.blameTexts("the lines of ET_DATA hold each delimiter that spile can choose")
}

func split(lines []string, delimiter string, columns []*column) []row {
	rows := make([]row, len(lines))
	for i, line := range lines {
		switch {
		case len(columns) > 1:
			rows[i] = strings.Split(line, delimiter)
		case line == delimiter && columns[0].kind == bytesOf:
			rows[i] = row{""} // a lone empty RAWSTRING comes so
		default:
			rows[i] = row{line}
		}
	}
	return rows
}

func (q request) blameTexts(fault string) error {
	var names []string
	for _, c := range q.columns {
		if c.kind == text || c.kind == chars {
			names = append(names, c.name)
		}
	}
	return fmt.Errorf("%s; the cause is among the columns %s, and `exclude` leaves one out", fault, strings.Join(names, ", "))
}

// unformat turns pieces into cells, up to a column that it cannot be sure of.
func (r *reader) unformat(ctx context.Context, q request, rows []row) (doubtful *column, err error) {
	for _, row := range rows {
		for i, c := range q.columns {
			shape, readings := c.readings(row[i])
			right, known := c.notations[shape]
			if shape != "" && !known {
				if right, err = r.tryReadings(ctx, q, c, row[i], readings); err != nil {
					return nil, err
				}
			}
			if right < 0 || right >= len(readings) {
				return c, nil
			}
			if row[i] = readings[right]; shape != "" {
				c.notations[shape] = right
			}
		}
	}
	return nil, nil
}

// tryReadings asks SAP which value it spells as piece, and returns its position or -1.
func (r *reader) tryReadings(ctx context.Context, q request, c *column, piece string, readings []string) (int, error) {
	for i, reading := range readings {
		test, err := c.test(filter.Eq, reading)
		if err != nil || test.never {
			continue
		}
		probe := q
		probe.columns, probe.where, probe.limit, probe.sorted = []*column{c}, and(q.where, test), 1, false
		rows, err := r.pieces(ctx, probe)
		if err != nil {
			return -1, err
		}
		trim := " "
		if c.kind == decfloat {
			trim = " 0.," // it equals one that has more zeros
		}
		if len(rows) > 0 && strings.TrimRight(rows[0][0], trim) == strings.TrimRight(piece, trim) {
			return i, nil
		}
	}
	return -1, nil
}

// readings returns the cells that a piece may stand for. Pieces of one shape are
// all read in the same way, and one with no shape needs no test.
func (c *column) readings(piece string) (shape string, cells []string) {
	switch c.kind {
	case fixed:
		return c.fixedReadings(signFirst(piece))
	case date, daytime:
		return c.calendarReadings(piece)
	case decfloat:
		return decfloatReadings(signFirst(piece))
	case float:
		// Fewer digits may be rounded, and no test of one value shows that for the others.
		const exactDigits = 17
		if mantissa, _, _ := strings.Cut(piece, "E"); len(onlyDigits(mantissa)) < exactDigits {
			return "", nil
		}
		piece = strings.Replace(piece, ",", ".", 1)
	}
	if cell, ok := c.fromText(piece); ok {
		return "", []string{cell}
	}
	return "", nil
}

func (c *column) fixedReadings(piece string) (shape string, cells []string) {
	magnitude, negative := strings.CutPrefix(piece, "-")
	if strings.Trim(magnitude, "0123456789., ") != "" {
		return "", nil
	}
	cells = []string{spellFixed(negative, onlyDigits(magnitude), c.Decimals)}
	last := strings.LastIndexAny(magnitude, "., ")
	if last < 0 && c.Decimals == 0 {
		return "", cells
	} else if last < 0 {
		return "whole " + strconv.FormatBool(cells[0] == c.initial()), cells
	}
	// A zero is right at any scale, and so shows nothing about other values.
	return fmt.Sprint(magnitude[last:last+1], len(magnitude)-last, cells[0] == c.initial()), cells
}

func (c *column) calendarReadings(piece string) (shape string, cells []string) {
	p := padded(piece, c.Length+2)
	switch {
	case len(piece) == c.Length && allDigits(piece):
		return "", []string{piece}
	case strings.Trim(piece, " ") == "":
		return "blank", []string{"", c.initial()}
	case len(p) != c.Length+2:
		return "", nil
	case c.kind == daytime:
		cells = []string{p[:2] + p[3:5] + p[6:]}
	case p[4] == p[7] && (p[4] == '.' || p[4] == '/' || p[4] == '-'):
		cells = []string{p[:4] + p[5:7] + p[8:]}
	case p[2] == '.':
		cells = []string{p[6:] + p[3:5] + p[:2]}
	default:
		cells = []string{p[6:] + p[:2] + p[3:5]}
	}
	// A day that equals its month shows nothing about their order.
	shape = strconv.FormatBool(c.kind == date && cells[0][4:6] == cells[0][6:]) + strings.Map(func(r rune) rune {
		if isDigit(r) {
			return '9'
		}
		return r
	}, p)
	cells[0] = strings.TrimRight(cells[0], " ")
	return shape, cells
}

var groupedDigits = lazy.Regexp(`^-?[1-9]\d{0,2}([., ]\d{3})+$`)

// decfloatReadings has a shape for each number of digits, so that rounding shows.
func decfloatReadings(piece string) (shape string, cells []string) {
	for _, notation := range []struct{ mark, group string }{{",", "."}, {".", ","}} {
		cell, fraction, marked := strings.Cut(piece, notation.mark)
		if groupedDigits().MatchString(cell) {
			cell = strings.ReplaceAll(strings.ReplaceAll(cell, notation.group, ""), " ", "")
		}
		if marked {
			cell += "." + fraction
		}
		if numberSpelling().MatchString(cell) {
			cells = append(cells, cell)
		}
	}
	mantissa, _, _ := strings.Cut(piece, "E")
	digits := len(strings.Trim(onlyDigits(mantissa), "0"))
	separators := strings.Map(func(r rune) rune {
		if r == '.' || r == ',' {
			return r
		}
		return -1
	}, piece)
	return fmt.Sprint(separators, digits, len(cells)), cells
}
