package sapsim

import (
	"bytes"
	"fmt"
	"time"
)

// The reader's wire formats.
const (
	formatEnhanced = "Enhanced Format Conversions"
	formatRequired = "Required Conversions"
	formatCurrency = "Required Conversions Plus Currency"
	formatISO      = "Required Conversions Plus Time Format and Currency"
)

// spelling is how stored values are written in a package.
type spelling struct {
	format        string
	enhanced      bool // initial and invalid values become markers
	shifted       bool // amounts are business amounts
	punctuated    bool // dates and times have separators
	paddedNumbers bool
	isoTimestamps bool
}

func newSpelling(format string, switches Switches) spelling {
	if switches.IgnoreWireformat || format != formatRequired && format != formatCurrency && format != formatISO {
		format = formatEnhanced
	}
	return spelling{
		format:        format,
		enhanced:      format == formatEnhanced,
		shifted:       format == formatCurrency || format == formatISO,
		punctuated:    (format == formatEnhanced || format == formatISO) && !switches.CompactValues,
		paddedNumbers: switches.CompactValues,
		isoTimestamps: switches.ISOPackedTimestamps,
	}
}

// appendCell writes one CSV cell. currency is nil except for an amount.
func (s spelling) appendCell(b []byte, c *Column, stored, currency []byte) []byte {
	switch c.kind {
	case kindChar, kindString:
		if s.enhanced && c.Type == "UNIT" && len(stored) == 0 {
			return append(b, "undefined"...)
		}
		return appendQuoted(b, stored)
	case kindDate:
		return s.appendDate(b, stored)
	case kindTime:
		return s.appendTime(b, stored)
	case kindUTCLong:
		return s.appendUTCLong(b, stored)
	case kindPacked:
		if c.isPackedTimestamp() && (s.isoTimestamps || s.enhanced && c.Domain == domainTimestamp) {
			return appendTimestamp(b, stored, 'T')
		}
		if currency != nil && s.shifted {
			var buffer [40]byte
			return s.appendNumber(b, c, appendBusinessAmount(buffer[:0], stored, currency))
		}
		return s.appendNumber(b, c, stored)
	case kindInt1, kindInt2, kindInt4, kindInt8:
		return s.appendNumber(b, c, stored)
	}
	return append(b, stored...)
}

func appendQuoted(b, text []byte) []byte {
	for _, c := range text {
		if c == ',' || c == '"' || c == '\n' || c == '\r' {
			b = append(b, '"')
			return append(append(b, bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
		}
	}
	return append(b, text...)
}

func (s spelling) appendDate(b, stored []byte) []byte {
	switch {
	case s.enhanced && !parses("20060102", stored):
		return append(b, "9999-99-99"...)
	case !s.punctuated:
		return append(b, stored...)
	case stored[0] == ' ':
		return b
	}
	return appendISODate(b, stored)
}

func (s spelling) appendTime(b, stored []byte) []byte {
	switch {
	case s.enhanced && !isTime(stored):
		return append(b, "99:99:99.999"...)
	case !s.punctuated:
		return append(b, stored...)
	case stored[0] == ' ':
		return b
	case s.enhanced:
		return append(appendISOTime(b, stored), ".000"...)
	}
	return appendISOTime(b, stored)
}

func (s spelling) appendUTCLong(b, stored []byte) []byte {
	switch {
	case len(stored) == 0 && !s.enhanced:
		return b
	case s.punctuated || s.enhanced:
		return appendTimestamp(b, stored, 'T')
	}
	return appendTimestamp(b, stored, ' ')
}

func (s spelling) appendNumber(b []byte, c *Column, number []byte) []byte {
	if !s.paddedNumbers {
		return append(b, number...)
	}
	sign := ' '
	digits, negative := bytes.CutPrefix(number, []byte("-"))
	if negative {
		sign = '-'
	}
	return fmt.Appendf(b, "%*s%c", c.Length+1, string(digits), sign)
}

func appendISODate(b, d []byte) []byte {
	return append(b, d[0], d[1], d[2], d[3], '-', d[4], d[5], '-', d[6], d[7])
}

func appendISOTime(b, t []byte) []byte {
	return append(b, t[0], t[1], ':', t[2], t[3], ':', t[4], t[5])
}

// appendTimestamp punctuates YYYYMMDDhhmmss with or without seven fraction digits.
func appendTimestamp(b, stored []byte, separator byte) []byte {
	if len(stored) < len("YYYYMMDDhhmmss") {
		return append(b, "9999-99-99T99:99:99.9999999"...)
	}
	b = appendISOTime(append(appendISODate(b, stored), separator), stored[8:])
	if len(stored) == len("YYYYMMDDhhmmss") {
		return append(b, ".0000000"...)
	}
	return append(b, stored[14:]...)
}

// appendBusinessAmount moves the point of an amount, which is stored with two
// decimals, to where its currency has it.
func appendBusinessAmount(b, stored, currency []byte) []byte {
	decimals := 2
	switch string(currency) {
	case "JPY":
		decimals = 0
	case "KWD":
		decimals = 3
	}
	if stored[0] == '-' {
		b, stored = append(b, '-'), stored[1:]
	}
	var buffer [40]byte
	point := len(stored) - 3
	digits := append(append(append(buffer[:0], '0'), stored[:point]...), stored[point+1:]...)
	for len(digits) > decimals+1 && digits[0] == '0' {
		digits = digits[1:]
	}
	point = len(digits) - decimals
	b = append(b, digits[:point]...)
	if decimals == 0 {
		return b
	}
	return append(append(b, '.'), digits[point:]...)
}

func parses(layout string, stored []byte) bool {
	_, err := time.Parse(layout, string(stored))
	return err == nil
}

func isTime(stored []byte) bool { return parses("150405", stored) || string(stored) == "240000" }
