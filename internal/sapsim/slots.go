package sapsim

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// stringSlot is the slot that a variant gives a string without a length. The
// real one is not known.
const stringSlot = 255

// widenedSlot is a column's width in the rows of /SAPDS/ and /BODS/RFC_READ_TABLE2.
func (c *Column) widenedSlot() int {
	switch {
	case c.isString():
		return cmp.Or(c.Length, stringSlot)
	case c.kind == kindRaw:
		return 2 * c.Length
	case c.kind == kindPacked && c.Decimals > 0:
		return c.Length + 2
	case c.isFixedPoint() && c.kind != kindInt8:
		return c.Length + 1
	}
	return c.Length
}

// slot is what an ABAP assignment leaves of a value in a field of that width.
func (c *Column) slot(stored string, width int) string {
	switch {
	case c.isFixedPoint():
		return fixedPointSlot(stored, width)
	case c.kind == kindFloat:
		f, _ := strconv.ParseFloat(stored, 64)
		return roundedSlot(big.NewFloat(f), width)
	case c.isFloating() && len(stored) <= width:
		return fmt.Sprintf("%*s", width, stored)
	case c.isFloating():
		f, _ := new(big.Float).SetPrec(256).SetString(stored)
		return roundedSlot(f, width)
	case c.kind == kindUTCLong && stored != "":
		stored = string(appendTimestamp(nil, []byte(stored), ' '))
	}
	return fit(stored, width)
}

// fixedPointSlot gives up the place of a plus first, and then leading digits.
func fixedPointSlot(stored string, width int) string {
	text, negative := strings.CutPrefix(stored, "-")
	if negative {
		text += "-"
	} else if len(text) < width {
		text += " "
	}
	if len(text) > width {
		return "*" + text[len(text)-width+1:]
	}
	return strings.Repeat(" ", width-len(text)) + text
}

// roundedSlot is scientific notation with as many digits as fit.
func roundedSlot(f *big.Float, width int) string {
	for digits := max(width-len("0.E+00"), 0); ; digits-- {
		if text := f.Text('E', digits); len(text) <= width || digits == 0 {
			return fmt.Sprintf("%*s", width, text)
		}
	}
}

// forUser spells a value in ET_DATA. That integers and timestamps are grouped
// there was observed. The spelling of dates, times, decimals and floats is not
// known; here it follows the user's settings too.
func (c *Column) forUser(stored string, decimalPoint bool) string {
	group, point := ".", ","
	if decimalPoint {
		group, point = point, group
	}
	switch {
	case c.isFixedPoint():
		digits, negative := strings.CutPrefix(stored, "-")
		text, fraction, fractional := strings.Cut(digits, ".")
		for i := len(text) - 3; i > 0; i -= 3 {
			text = text[:i] + group + text[i:]
		}
		if fractional {
			text += point + fraction
		}
		if negative {
			text += "-"
		}
		return text
	case c.kind == kindFloat:
		f, _ := strconv.ParseFloat(stored, 64)
		return strings.Replace(strconv.FormatFloat(f, 'E', 16, 64), ".", point, 1)
	case c.isFloating():
		return strings.Replace(stored, ".", point, 1)
	case c.kind == kindDate:
		return stored[6:] + "." + stored[4:6] + "." + stored[:4]
	case c.kind == kindTime:
		return string(appendISOTime(nil, []byte(stored)))
	case c.kind == kindUTCLong && stored != "":
		return c.slot(stored, c.Length)
	case c.isString():
		return stored
	}
	return strings.TrimRight(stored, " ")
}
