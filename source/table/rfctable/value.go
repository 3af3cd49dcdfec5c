package rfctable

import (
	"cmp"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
)

var (
	numberSpelling = lazy.Regexp(`^-?(\d{1,80})(?:\.(\d{1,80}))?(?:[eE]([-+]?\d{1,4}))?$`)
	isoStamp       = lazy.Regexp(`^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d):(\d\d)(\.\d{1,7})?Z?)?$`)

	errUnfit = errors.New("a value that it is compared with is not of its type")
)

// place is where a value lies among those that a column can store.
type place struct {
	// stored is spelt as a cell is.
	stored string
	// side is 0 where the value is stored. Otherwise it is above (1) or below (-1)
	// that, with nothing between them that the column can hold.
	side int
}

// place takes a cell, or a value as [record.Vector.Format] spells it.
func (c *column) place(value string) (place, error) {
	switch c.kind {
	case chars:
		p := cut(strings.TrimRight(value, " "), c.Length)
		return place{strings.TrimRight(p.stored, " "), p.side}, nil
	case text:
		return cut(value, cmp.Or(c.Length, len(value))), nil
	case numeral:
		if !allDigits(value) {
			return cut(padded(value, c.Length), c.Length), nil
		}
		return zeroFilled(value, c.Length), nil
	case raw, bytesOf:
		if value = strings.ToUpper(value); !isHex(value) {
			return place{}, errUnfit
		}
		return zeroFilled(value, cmp.Or(2*c.Length, len(value))), nil
	case date, daytime:
		return c.placeInCalendar(value)
	case utclong:
		stamp, ok := spellUTCLong(value)
		if !ok {
			return place{}, errUnfit
		}
		return place{stored: stamp}, nil
	}
	return c.placeNumber(value)
}

func (c *column) placeInCalendar(value string) (place, error) {
	value = strings.TrimRight(value, " ")
	switch {
	case c.kind == date && len(value) == len(time.DateOnly) && value[4] == '-' && value[7] == '-':
		value = value[:4] + value[5:7] + value[8:]
	case c.kind == daytime && len(value) == len(time.TimeOnly) && value[2] == ':' && value[5] == ':':
		value = value[:2] + value[3:5] + value[6:]
	case c.kind == daytime && len(value) != c.Length && allDigits(value):
		// This is how a time in microseconds is formatted.
		micros, err := strconv.ParseInt(value, 10, 64)
		if s := micros / 1e6; err == nil && micros%1e6 == 0 && s <= 24*3600 {
			return place{stored: strconv.FormatInt(1e6+s/3600*1e4+s/60%60*100+s%60, 10)[1:]}, nil
		}
		return place{}, errUnfit
	}
	if units(value) > c.Length {
		return place{}, errUnfit
	}
	return place{stored: value}, nil
}

func (c *column) placeNumber(value string) (place, error) {
	value = cmp.Or(signFirst(value), "0")
	if packed, ok := packStamp(value); ok && c.isStamp() {
		value = packed
	}
	parts := numberSpelling().FindStringSubmatch(value)
	if parts == nil {
		return place{}, errUnfit
	}
	if t, _ := c.Type(""); t.Kind == record.Float || t.Kind == record.DecFloat {
		_, err := strconv.ParseFloat(value, 64)
		if c.kind == float && err != nil || c.kind == decfloat && !c.holdsDecfloat(parts[1], parts[2], parts[3]) {
			return place{}, errUnfit
		}
		return place{stored: strings.ToUpper(value)}, nil
	}
	x, _ := new(big.Rat).SetString(value)
	x.Mul(x, new(big.Rat).SetInt(powerOfTen(c.Decimals)))
	floor, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	p := c.placeUnits(floor)
	p.side = cmp.Or(p.side, rest.Sign())
	return p, nil
}

func (c *column) holdsDecfloat(whole, fraction, exponent string) bool {
	digits, highest := 34, 6144
	if strings.HasPrefix(c.DataType, "D16") {
		digits, highest = 16, 384
	}
	significant := strings.TrimLeft(whole+fraction, "0")
	e, _ := strconv.Atoi(exponent)
	first := e + len(significant) - len(fraction) - 1
	return significant == "" || len(strings.TrimRight(significant, "0")) <= digits && first <= highest && first > -highest
}

// placeUnits takes a number that counts the column's last decimal.
func (c *column) placeUnits(n *big.Int) place {
	low, high := c.limits()
	side := 0
	if n.Cmp(low) < 0 {
		n, side = low, -1
	} else if n.Cmp(high) > 0 {
		n, side = high, 1
	}
	return place{spellFixed(n.Sign() < 0, new(big.Int).Abs(n).String(), c.Decimals), side}
}

func (c *column) limits() (low, high *big.Int) {
	one := big.NewInt(1)
	if bits := map[string]uint{"INT2": 15, "PREC": 15, "INT4": 31, "INT8": 63}[c.DataType]; bits > 0 {
		high = new(big.Int).Lsh(one, bits)
		return new(big.Int).Neg(high), high.Sub(high, one)
	} else if c.DataType == "INT1" {
		return new(big.Int), big.NewInt(255)
	}
	digits := c.Length
	if c.kind == fixed {
		digits |= 1 // a packed number has room for an odd number of them
	}
	high = powerOfTen(digits)
	high.Sub(high, one)
	return new(big.Int).Neg(high), high
}

// initial returns the cell that a NULL reads as.
func (c *column) initial() string {
	switch c.kind {
	case numeral, date, daytime:
		return strings.Repeat("0", c.Length)
	case raw:
		return strings.Repeat("00", c.Length)
	case fixed, float, decfloat:
		return spellFixed(false, "", c.Decimals)
	}
	return ""
}

// compare orders two cells as a database most likely does.
func (c *column) compare(a, b string) int {
	switch c.kind {
	case fixed:
		if aBelow, bBelow := strings.HasPrefix(a, "-"), strings.HasPrefix(b, "-"); aBelow && bBelow {
			a, b = b, a
		} else if aBelow || bBelow {
			return strings.Compare(a, b) // the minus is below all digits
		}
		return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	case float, decfloat:
		x, xOK := new(big.Rat).SetString(a)
		if y, yOK := new(big.Rat).SetString(b); xOK && yOK {
			return x.Cmp(y)
		}
	}
	return strings.Compare(a, b)
}

// spellFixed puts a point before the last digits.
func spellFixed(negative bool, digits string, decimals int) string {
	digits = strings.TrimLeft(digits, "0")
	negative = negative && digits != ""
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	if whole := len(digits) - decimals; decimals > 0 {
		digits = digits[:whole] + "." + digits[whole:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// signFirst removes blanks, and moves ABAP's trailing minus.
func signFirst(s string) string {
	s = strings.Trim(s, " ")
	if magnitude, negative := strings.CutSuffix(s, "-"); negative {
		return "-" + magnitude
	}
	return s
}

// packStamp respells an ISO date or timestamp as YYYYMMDDhhmmss.fffffff.
func packStamp(s string) (string, bool) {
	parts := isoStamp().FindStringSubmatch(s)
	if parts == nil {
		return "", false
	}
	return parts[1] + parts[2] + parts[3] + cmp.Or(parts[4]+parts[5]+parts[6], "000000") + parts[7], true
}

func spellUTCLong(s string) (string, bool) {
	s = strings.Trim(s, " ")
	if packed, ok := packStamp(s); ok {
		s = packed
	}
	if strings.Trim(s, "0.,") == "" {
		return "", true
	}
	at, err := time.Parse("20060102150405", s)
	return at.Format("2006-01-02 15:04:05.0000000"), err == nil && at.Year() > 0 && at.Nanosecond()%100 == 0
}

// cut places a text among those of at most n characters.
func cut(s string, n int) place {
	end, taken := advance(s, n)
	if taken > n {
		// Half a pair is no literal, and U+FFFD says so.
		return place{s[:end-utf8.UTFMax] + string(utf8.RuneError), 1}
	}
	return place{s[:end], min(len(s)-end, 1)}
}

// zeroFilled places digits, compared as text, among those of exactly n.
func zeroFilled(digits string, n int) place {
	if len(digits) < n {
		return place{digits + strings.Repeat("0", n-len(digits)), -1}
	}
	return cut(digits, n)
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func allDigits(s string) bool { return s != "" && strings.TrimLeftFunc(s, isDigit) == "" }

func onlyDigits(s string) string {
	return strings.Map(func(r rune) rune {
		if isDigit(r) {
			return r
		}
		return -1
	}, s)
}

func isHex(s string) bool { return len(s)%2 == 0 && strings.TrimLeft(s, "0123456789ABCDEF") == "" }
