package record

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Format spells a row's value for people and scripts, or returns false for null.
func (v *Vector) Format(row int, t Type) (string, bool) {
	if v.Index[row] == Null {
		return "", false
	}
	return string(v.AppendValue(nil, int(v.Index[row]), &t)), true
}

// AppendValue appends one of the vector's values as Format spells it.
func (v *Vector) AppendValue(dst []byte, i int, t *Type) []byte {
	switch {
	case t.IsText():
		return append(dst, v.Blobs.At(i)...)
	case t.Kind == Binary:
		return fmt.Appendf(dst, "%X", v.Blobs.At(i))
	case t.Kind == Decimal:
		var digits [MaxPrecision + 2]byte
		return appendScaled(dst, v.decimalAt(i).appendTo(digits[:0]), t.Scale)
	}
	x := v.Ints[i]
	switch t.Kind {
	case Boolean:
		return strconv.AppendBool(dst, x == 1)
	case Float:
		return strconv.AppendFloat(dst, math.Float64frombits(uint64(x)), 'g', -1, 64)
	case Date:
		// Of all layouts this one is fast.
		return time.Unix(x*secondsPerDay, 0).UTC().AppendFormat(dst, time.RFC3339)[:len(dst)+len(time.DateOnly)]
	case Timestamp:
		at := time.UnixMicro(x).UTC()
		dst = at.AppendFormat(dst, time.RFC3339)
		// The 1 keeps the fraction's zeros, and gives way to the point.
		point := len(dst) - 1
		dst = strconv.AppendInt(dst[:point], int64(1e6+at.Nanosecond()/1e3), 10)
		dst[point] = '.'
		return append(dst, 'Z')
	case TimeMillis:
		return time.UnixMilli(x).UTC().AppendFormat(dst, "15:04:05.999")
	}
	return strconv.AppendInt(dst, x, 10)
}

// appendScaled appends a whole number, with a point before its last digits.
func appendScaled(dst, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

// AsMicros returns times of day of another kind as [TimeMicros].
func (v *Vector) AsMicros(from Kind) Vector {
	out := Vector{Index: v.Index, Ints: make([]int64, v.Values())}
	for i := range out.Ints {
		if from == TimeMillis {
			out.Ints[i] = v.Ints[i] * 1e3
		} else {
			seconds, _ := parseTime(v.Blobs.At(i))
			out.Ints[i] = seconds * 1e6
		}
	}
	return out
}
