package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// SpellKey is the reverse of [Schema.EncodeKey]. No two keys are spelt alike, and
// a key is spelt the same after its columns have been widened. An initial value is
// empty, and one that could not be converted is as the source sent it.
func (s *Schema) SpellKey(key []byte) []string {
	cells := make([]string, len(s.Key))
	for i, k := range s.Key {
		t, last, n := s.Columns[k].Type, i == len(s.Key)-1, len(key)
		if !last {
			n = keyPartSize(t, key)
		}
		cells[i], key = spellKeyPart(t, key[:n], last), key[n:]
	}
	return cells
}

func spellKeyPart(t Type, part []byte, last bool) string {
	text := func(part []byte) []byte {
		if last {
			return part
		}
		return bytes.ReplaceAll(part[:len(part)-2], []byte{0, 0xFF}, []byte{0})
	}
	switch {
	case t.Kind == Char || t.Kind == Text:
		return string(text(part))
	case part[0] == tagNull:
		return ""
	case part[0] == tagRaw:
		return string(text(part[1:]))
	case t.Kind == Binary:
		return fmt.Sprintf("%X", text(part[1:]))
	case t.Kind == Decimal || t.Kind == DecFloat:
		return spellKeyNumber(part)
	}
	x := int64(binary.BigEndian.Uint64(part[1:]) ^ 1<<63)
	switch t.Kind {
	case TimeText, TimeMillis, TimeMicros:
		return fmt.Sprintf("%02d:%02d:%02d", x/3600, x/60%60, x%60)
	case Float:
		if x < 0 {
			x ^= math.MaxInt64
		}
	}
	spelt, _ := (&Vector{Index: []int32{0}, Ints: []int64{x}}).Format(0, t)
	if seventh := part[len(part)-1]; t.Kind == Timestamp && seventh != 0 {
		return strings.TrimSuffix(spelt, "Z") + strconv.Itoa(int(seventh)) + "Z"
	}
	return spelt
}

// spellKeyNumber leaves out the zeros at the end of a fraction.
func spellKeyNumber(part []byte) string {
	if part[0] == tagZero {
		return "0"
	}
	sign := ""
	if part[0] == tagValue {
		sign, part = "-", bytes.Clone(part)
		for i := range part {
			part[i] = ^part[i]
		}
	}
	digits, point := string(part[3:len(part)-1]), int(binary.BigEndian.Uint16(part[1:]))-1<<15
	switch {
	case point > MaxPrecision || point < -MaxPrecision:
		return fmt.Sprintf("%s0.%sE%d", sign, digits, point)
	case point >= len(digits):
		return sign + digits + strings.Repeat("0", point-len(digits))
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	}
	return sign + "0." + strings.Repeat("0", -point) + digits
}
