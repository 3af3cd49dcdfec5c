package rfctable

import (
	"errors"
	"math"
	"strings"
	"unicode/utf8"
)

// slotDelimiter never cuts a line. It shows that the offsets still hold, and keeps
// half a surrogate pair apart from one in the next slot.
const slotDelimiter = '|'

// lostDigits starts a number whose first digits did not fit its slot.
const lostDigits = "*"

// advance returns the bytes of s that hold n UTF-16 units, and how many units that
// is: fewer at the end of s, and one more where n falls within a pair.
func advance(s string, n int) (end, taken int) {
	for ; taken < n && end < len(s); taken++ {
		if s[end] < utf8.RuneSelf {
			end++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[end:])
		if r > 0xFFFF {
			taken++
		} else if size == 1 && s[end] == 0xED && end+3 <= len(s) {
			size = 3 // half a pair, as the sdk driver keeps it
		}
		end += size
	}
	return end, taken
}

// units counts characters as ABAP does.
func units(s string) int {
	_, n := advance(s, math.MaxInt)
	return n
}

func padded(s string, n int) string { return s + strings.Repeat(" ", max(n-units(s), 0)) }

var errMisaligned = errors.New("SAP's lines do not fit the offsets that it gives for them; a system that is not Unicode needs a logon language of the data's code page")

// cutSlots reads lines of DATA.
func cutSlots(columns []*column, got reply) ([]row, error) {
	if len(got.lines) == 0 {
		return nil, nil
	}
	widths, offset := make([]int, len(columns)), 0
	for i, c := range columns {
		if widths[i] = number(got.fields[i]["LENGTH"]); number(got.fields[i]["OFFSET"]) != offset {
			return nil, errMisaligned
		}
		if widths[i] < c.Length || c.kind == raw && widths[i] < 2*c.Length {
			return nil, &columnError{c, "has a slot that is shorter than the dictionary says"}
		}
		offset += widths[i] + 1
	}
	rows, cells := make([]row, len(got.lines)), make([]string, len(got.lines)*len(columns))
	for n, line := range got.lines {
		rows[n], cells = cells[:len(columns):len(columns)], cells[len(columns):]
		for i, c := range columns {
			end, taken := advance(line, widths[i])
			slot, rest := line[:end], line[end:]
			if last := i == len(columns)-1; taken > widths[i] || last && strings.Trim(rest, " |") != "" || !last && (rest == "" || rest[0] != slotDelimiter) {
				return nil, errMisaligned
			} else if !last {
				line = rest[1:]
			}
			var ok bool
			if rows[n][i], ok = c.fromSlot(slot); !ok {
				return nil, &columnError{c, "comes cut, or in a spelling that is not known"}
			}
		}
	}
	return rows, nil
}

// fromSlot makes a cell of a slot, whose trailing blanks may be gone.
func (c *column) fromSlot(slot string) (cell string, ok bool) {
	if c.kind != fixed {
		return c.fromText(strings.TrimRight(slot, " "))
	}
	slot = strings.Trim(slot, " ")
	if tail, lost := strings.CutPrefix(slot, lostDigits); lost {
		return slot, strings.Trim(strings.TrimSuffix(tail, "-"), "0123456789.") == ""
	}
	slot = signFirst(slot)
	magnitude, negative := strings.CutPrefix(slot, "-")
	whole, fraction, _ := strings.Cut(magnitude, ".")
	if !allDigits(whole) || len(fraction) != c.Decimals || fraction != "" && !allDigits(fraction) {
		return "", false
	}
	if whole[0] != '0' || whole == "0" && !negative {
		return slot, true
	}
	return spellFixed(negative, whole+fraction, c.Decimals), true
}

// fromText makes a cell of a value that is spelt as ABAP stores it.
func (c *column) fromText(s string) (cell string, ok bool) {
	switch c.kind {
	case chars, date, daytime:
		return strings.TrimRight(s, " "), true
	case numeral:
		return padded(s, c.Length), true
	case text:
		return s, true
	case raw, bytesOf:
		return s, isHex(s) && (len(s) == 2*c.Length || c.DataType != "RAW")
	case utclong:
		return spellUTCLong(s)
	case float, decfloat:
		s = signFirst(s)
		return s, numberSpelling().MatchString(s)
	}
	return "", false
}
