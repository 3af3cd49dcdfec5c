package sapsim

import (
	"cmp"
	"encoding/hex"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	plainNumber      = regexp.MustCompile(`^-?\d+(\.\d*)?$`)
	scientificNumber = regexp.MustCompile(`^-?\d+(\.\d*)?(E[-+]?\d+)?$`)
)

func (c *Column) isInteger() bool {
	return c.kind == kindInt1 || c.kind == kindInt2 || c.kind == kindInt4 || c.kind == kindInt8
}

func (c *Column) isFixedPoint() bool { return c.isInteger() || c.kind == kindPacked }

func (c *Column) isFloating() bool {
	return c.kind == kindFloat || c.kind == kindDecfloat16 || c.kind == kindDecfloat34
}

func (c *Column) isString() bool { return c.kind == kindString || c.kind == kindRawString }

// store gives a value its one stored spelling, and reports whether the column
// holds it without loss.
func (c *Column) store(value string) (stored string, fits bool) {
	switch {
	case value == "":
		return c.initial(), true
	case c.isFixedPoint():
		return c.storeNumber(value)
	case c.isFloating():
		return value, scientificNumber.MatchString(value)
	case c.kind == kindRaw || c.kind == kindRawString:
		_, err := hex.DecodeString(value)
		missing := 2*c.Length - len(value)
		return strings.ToUpper(value) + strings.Repeat("0", max(missing, 0)), err == nil && (missing >= 0 || c.isString())
	case c.kind == kindUTCLong:
		whole, fraction, _ := strings.Cut(strings.NewReplacer("-", "", ":", "", " ", "", "T", "").Replace(value), ".")
		return whole + "." + (fraction + "0000000")[:7], parses("20060102150405", []byte(whole)) && len(fraction) <= 7
	case c.kind == kindString:
		return value, c.Length == 0 || unitCount(value) <= c.Length
	case c.kind == kindChar:
		value = strings.TrimRight(value, " ")
	case c.kind == kindNumc && strings.Trim(value, "0123456789") == "":
		value = strings.Repeat("0", max(c.Length-len(value), 0)) + value
	default:
		value = padRight(value, c.Length)
	}
	return value, unitCount(value) <= c.Length
}

func (c *Column) storeNumber(value string) (stored string, fits bool) {
	if !plainNumber.MatchString(value) {
		return "", false
	}
	negative, whole, fraction := splitNumber(value)
	stored = cmp.Or(whole, "0")
	if c.Decimals > 0 {
		stored += "." + fraction + strings.Repeat("0", max(c.Decimals-len(fraction), 0))
	}
	if negative {
		stored = "-" + stored
	}
	var err error
	switch {
	case c.kind == kindInt1:
		_, err = strconv.ParseUint(stored, 10, 8)
	case c.isInteger():
		_, err = strconv.ParseInt(stored, 10, 8*c.internalLength())
	case len(whole) > c.Length|1-c.Decimals:
		return "", false
	}
	return stored, err == nil && len(fraction) <= c.Decimals
}

// splitNumber returns the digits around the point, without idle zeros.
func splitNumber(number string) (negative bool, whole, fraction string) {
	number, negative = strings.CutPrefix(number, "-")
	whole, fraction, _ = strings.Cut(number, ".")
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	return negative && (whole != "" || fraction != ""), whole, fraction
}

// compare orders stored values: numbers by value, all else by its bytes.
func (c *Column) compare(a, b string) int {
	switch {
	case c.kind == kindFloat:
		x, _ := strconv.ParseFloat(a, 64)
		y, _ := strconv.ParseFloat(b, 64)
		return cmp.Compare(x, y)
	case c.isFloating():
		// A decfloat has more digits and a wider range than a float64.
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		return x.Cmp(y)
	case !c.isFixedPoint():
		return strings.Compare(a, b)
	}
	// Stored numbers of one column have the same decimals and no leading zeros.
	switch belowA, belowB := a[0] == '-', b[0] == '-'; {
	case belowA && belowB:
		a, b = b, a
	case belowA:
		return -1
	case belowB:
		return 1
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// anyValue makes up the values of a column that a test has declared.
func (c *Column) anyValue() generator {
	width, kind := c.Length, c.kind
	switch {
	case c.Type == "CLNT":
		return oneOf(Client)
	case c.Type == "CUKY":
		return oneOf("EUR", "JPY", "KWD")
	case kind == kindDate:
		return changeDay
	case kind == kindTime:
		return changing(officeHours)
	case kind == kindUTCLong || c.Domain == domainLongTimestamp:
		return changedAt(7)
	case c.Domain == domainTimestamp:
		return changedAt(0)
	case kind == kindRaw || kind == kindRawString:
		return changing(hexBytes(cmp.Or(width, 8), cmp.Or(width, 8)))
	case c.Key:
		digits := min(max(width-c.Decimals, 1), 9)
		if kind == kindInt1 || kind == kindInt2 {
			digits--
		}
		return func(r *row, b []byte) []byte { return appendDigits(b, r.index+1, digits) }
	case c.isFixedPoint() || c.isFloating():
		return changing(number(1, min(max(width-c.Decimals-2, 1), 6), c.Decimals, 0))
	}
	return changing(code("", min(cmp.Or(width, 6), 6), 1_000_000))
}

// appendUnits encodes text as UTF-16, and keeps half a surrogate pair as it is.
func appendUnits(units []uint16, text string) []uint16 {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 && strings.HasPrefix(text, halfSurrogate) {
			units, text = append(units, 0xd83d), text[len(halfSurrogate):]
			continue
		}
		units, text = utf16.AppendRune(units, r), text[size:]
	}
	return units
}

// unitCount is the length of text in ABAP's characters.
func unitCount(text string) int {
	var buffer [128]uint16
	return len(appendUnits(buffer[:0], text))
}

func padRight(text string, width int) string {
	return text + strings.Repeat(" ", max(width-unitCount(text), 0))
}

// fit pads or cuts text to a width in ABAP's characters.
func fit(text string, width int) string {
	if unitCount(text) <= width {
		return padRight(text, width)
	}
	return string(utf16.Decode(appendUnits(nil, text)[:width]))
}
