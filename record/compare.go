package record

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
)

// Comparer returns what compares a vector's value, by its index, with a cell in
// ABAP spelling. It fails where no value of the type could be compared with the
// cell. The cell need not fit the type: a decimal may have any digits, and a date
// may have a time of day, or a timestamp none.
func Comparer(t Type, cell string) (compare func(v *Vector, value int) int, ok bool) {
	text := []byte(cell)
	ints := func(x int64, unit int64, how outcome) (func(*Vector, int) int, bool) {
		return func(v *Vector, i int) int { return cmp.Compare(v.Ints[i]*unit, x) }, how == exact
	}
	blobs := func(s []byte, how outcome) (func(*Vector, int) int, bool) {
		return func(v *Vector, i int) int { return bytes.Compare(v.Blobs.At(i), s) }, how == exact
	}
	const microsPerDay = secondsPerDay * 1e6
	switch t.Kind {
	case Char:
		return blobs(trimTrailingBlanks(text), exact)
	case Text:
		return blobs(text, exact)
	case Binary:
		return blobs(parseHex(nil, text, 0))
	case Boolean:
		x, how := parseBoolean(text)
		return ints(x, 1, how)
	case Date, Timestamp:
		micros, how := parseDate(text)
		if micros *= microsPerDay; how != exact {
			micros, how = parseMicros(text)
		}
		return ints(micros, map[Kind]int64{Date: microsPerDay, Timestamp: 1}[t.Kind], how)
	case TimeText:
		seconds, how := parseTime(text)
		return blobs(appendTime(nil, seconds), how)
	case TimeMillis, TimeMicros:
		micros, how := parseTimeMicros(text)
		return ints(micros, map[Kind]int64{TimeMillis: 1e3, TimeMicros: 1}[t.Kind], how)
	case Float:
		x, how := parseFloat(text)
		return func(v *Vector, i int) int {
			return cmp.Compare(math.Float64frombits(uint64(v.Ints[i])), math.Float64frombits(uint64(x)))
		}, how == exact
	}
	n, how := parseNumber(text, nil)
	if how != exact {
		return nil, false
	}
	if t.Kind == DecFloat {
		key := appendKeyNumber(nil, n)
		return func(v *Vector, i int) int { return bytes.Compare(appendKey(nil, t, v.Blobs.At(i), true), key) }, true
	}
	return n.comparer(t), true
}

// comparer compares with n the values of an integer or decimal type.
func (n number) comparer(t Type) func(*Vector, int) int {
	floor, rest := new(big.Int), new(big.Int)
	floor.SetString("0"+string(n.digits), 10)
	if n.negative {
		floor.Neg(floor)
	}
	places := int64(t.Scale + n.point - len(n.digits))
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(places, -places)), nil)
	if places >= 0 {
		floor.Mul(floor, power)
	} else {
		floor.DivMod(floor, power, rest)
	}
	// A value that equals the floor is below a number that has more digits.
	tie := -rest.Sign()
	if x := floor.Int64(); floor.IsInt64() && !t.IsWide() {
		return func(v *Vector, i int) int { return cmp.Or(cmp.Compare(v.Ints[i], x), tie) }
	}
	return func(v *Vector, i int) int { return cmp.Or(v.decimalAt(i).big().Cmp(floor), tie) }
}
