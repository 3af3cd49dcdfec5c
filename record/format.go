package record

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Format spells a row's value for people and scripts, or returns false for null.
func (v *Vector) Format(row int, t Type) (string, bool) {
	i := int(v.Index[row])
	switch {
	case v.Index[row] == Null:
		return "", false
	case t.IsText():
		return string(v.Blobs.At(i)), true
	case t.Kind == Binary:
		return fmt.Sprintf("%X", v.Blobs.At(i)), true
	case t.Kind == Decimal:
		return formatDecimal(v.decimalAt(i, t).big(), t.Scale), true
	}
	x := v.Ints[i]
	switch t.Kind {
	case Boolean:
		return strconv.FormatBool(x == 1), true
	case Float:
		return strconv.FormatFloat(math.Float64frombits(uint64(x)), 'g', -1, 64), true
	case Date:
		return time.Unix(x*secondsPerDay, 0).UTC().Format(time.DateOnly), true
	case Timestamp:
		return time.UnixMicro(x).UTC().Format("2006-01-02T15:04:05.000000Z"), true
	case TimeMillis:
		return time.UnixMilli(x).UTC().Format("15:04:05.999"), true
	}
	return strconv.FormatInt(x, 10), true
}

func formatDecimal(x *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(x.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
