package record

import (
	"bytes"
	"math"
	"strconv"
)

// outcome is how the reading of a cell went.
type outcome uint8

const (
	exact   outcome = iota
	initial         // blank, or ABAP's initial value: null
	invalid         // null, and a reject
	inexact         // the nearest value, and a reject
)

// maxExponent is beyond any DECFLOAT34, and fits a key's two bytes.
const maxExponent = 10_000

// number is any decimal: 0.digits x 10^point. The digits have no zero at either
// end, so zero has none.
type number struct {
	negative bool
	digits   []byte
	point    int
}

// whole and fraction return the digits that n needs before and after its point.
func (n number) whole() int    { return max(n.point, 0) }
func (n number) fraction() int { return max(len(n.digits)-n.point, 0) }

// scaled returns n x 10^scale. The scale must hold n's fraction.
func (n number) scaled(scale int) int128 {
	var x int128
	for _, c := range n.digits {
		x = x.push(uint64(c - '0'))
	}
	x = x.shift(scale + n.point - len(n.digits))
	if n.negative {
		return x.negate()
	}
	return x
}

func trimBlanks(cell []byte) []byte {
	for len(cell) > 0 && cell[0] == ' ' {
		cell = cell[1:]
	}
	return trimTrailingBlanks(cell)
}

func trimTrailingBlanks(cell []byte) []byte {
	for len(cell) > 0 && cell[len(cell)-1] == ' ' {
		cell = cell[:len(cell)-1]
	}
	return cell
}

// cutSign removes blanks and a sign, which ABAP writes on either side.
func cutSign(cell []byte) (magnitude []byte, negative bool, how outcome) {
	cell = trimBlanks(cell)
	switch last := len(cell) - 1; {
	case last < 0:
		return nil, false, initial
	case cell[0] == '-' || cell[0] == '+':
		return trimBlanks(cell[1:]), cell[0] == '-', exact
	case cell[last] == '-' || cell[last] == '+':
		return trimBlanks(cell[:last]), cell[last] == '-', exact
	}
	return cell, false, exact
}

// parseNumber reads any spelling of a number. The digits are put in buf.
func parseNumber(cell, buf []byte) (number, outcome) {
	cell, negative, how := cutSign(cell)
	if how != exact {
		return number{}, how
	}
	exponent := 0
	if e := bytes.IndexAny(cell, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.Atoi(string(cell[e+1:])); err != nil || exponent != max(min(exponent, maxExponent), -maxExponent) {
			return number{}, invalid
		}
		cell = cell[:e]
	}
	whole, fraction, _ := bytes.Cut(cell, []byte("."))
	digits := append(append(buf[:0], whole...), fraction...)
	if len(digits) == 0 || len(digits) > maxExponent || !allDigits(digits) {
		return number{}, invalid
	}
	digits = bytes.TrimLeft(digits, "0")
	if len(digits) == 0 {
		return number{}, exact
	}
	return number{negative, bytes.TrimRight(digits, "0"), len(digits) - len(fraction) + exponent}, exact
}

// parsePacked is parseNumber for a packed field, in which SAP may spell a
// timestamp the ISO way.
func parsePacked(cell, buf []byte) (number, outcome) {
	n, how := parseNumber(cell, buf)
	if how != invalid {
		return n, how
	}
	var stamp [stampDigits]byte
	if !bytes.Contains(cell, []byte(":")) || !spellStamp(&stamp, trimBlanks(cell)) {
		return number{}, invalid
	}
	if _, _, how = parseTimestamp(cell); how != exact {
		return number{}, how
	}
	return parseNumber(append(stamp[:], "e-7"...), buf)
}

func allDigits(s []byte) bool {
	for _, c := range s {
		if c-'0' > 9 {
			return false
		}
	}
	return true
}

// parseFixed is the fast way for the usual spelling, as in -7.25. It returns
// the number x 10^scale, or false for parseNumber to decide.
func parseFixed(cell []byte, whole, scale int) (int64, bool) {
	negative := len(cell) > 0 && cell[0] == '-'
	if negative {
		cell = cell[1:]
	}
	var x int64
	point := len(cell)
	for i, c := range cell {
		switch {
		case c-'0' <= 9:
			x = x*10 + int64(c-'0')
		case c == '.' && point == len(cell):
			point = i
		default:
			return 0, false
		}
	}
	fraction := max(len(cell)-point-1, 0)
	if point == 0 || point > whole || fraction > scale || point+scale > maxIntDigits {
		return 0, false
	}
	for range scale - fraction {
		x *= 10
	}
	if negative {
		x = -x
	}
	return x, true
}

func parseInt64(cell []byte) (int64, outcome) {
	if x, ok := parseFixed(cell, maxIntDigits, 0); ok {
		return x, exact
	}
	var buf [48]byte
	n, how := parseNumber(cell, buf[:])
	if how != exact {
		return 0, how
	}
	if n.fraction() > 0 || n.whole() > maxIntDigits+1 {
		return 0, invalid
	}
	x := n.scaled(0)
	if x != int128Of(int64(x.lo)) {
		return 0, invalid
	}
	return int64(x.lo), exact
}

func parseInt32(cell []byte) (int64, outcome) {
	x, how := parseInt64(cell)
	if x != int64(int32(x)) {
		return 0, invalid
	}
	return x, how
}

// parseFloat returns the bits of a float64. ABAP has no NaN or infinity, so
// those words mark an invalid value.
func parseFloat(cell []byte) (int64, outcome) {
	var buf [48]byte
	n, how := parseNumber(cell, buf[:])
	if how != exact || len(n.digits) == 0 {
		return 0, how
	}
	magnitude, _, _ := cutSign(cell)
	f, err := strconv.ParseFloat(string(magnitude), 64)
	if err != nil || f == 0 {
		return 0, invalid
	}
	if n.negative {
		f = -f
	}
	return int64(math.Float64bits(f)), exact
}

func parseBoolean(cell []byte) (int64, outcome) {
	switch string(trimBlanks(cell)) {
	case "true", "1", "X":
		return 1, exact
	case "false", "0":
		return 0, exact
	case "":
		return 0, initial
	}
	return 0, invalid
}
