package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
)

// The tags of the key layout in doc.go.
const (
	tagNull byte = iota + 1
	tagValue
	tagZero
	tagPositive
	tagRaw
)

// MaxKeySize is the most bytes that an encoded key may have.
const MaxKeySize = 8 << 10

// EncodeKey returns the key of the row whose key columns are spelt as in cells.
func (s *Schema) EncodeKey(cells []string) ([]byte, error) {
	if len(s.Key) == 0 {
		return nil, errors.New("the entity has no key")
	}
	if len(cells) != len(s.Key) {
		return nil, fmt.Errorf("the key is %s: give %d values, not %d", strings.Join(s.KeyNames(), ", "), len(s.Key), len(cells))
	}
	var key []byte
	for i, k := range s.Key {
		key = appendKey(key, s.Columns[k].Type, []byte(cells[i]), i == len(cells)-1)
	}
	return key, nil
}

func appendKey(dst []byte, t Type, cell []byte, last bool) []byte {
	switch t.Kind {
	case Char:
		return appendKeyText(dst, trimTrailingBlanks(cell), last)
	case Text:
		return appendKeyText(dst, cell, last)
	}
	typed, how := appendTypedKey(dst, t, cell, last)
	switch how {
	case initial:
		return append(dst, tagNull)
	case invalid:
		return appendKeyText(append(dst, tagRaw), trimTrailingBlanks(cell), last)
	}
	return typed
}

func appendTypedKey(dst []byte, t Type, cell []byte, last bool) ([]byte, outcome) {
	var buf [48]byte
	var x int64
	var how outcome
	switch t.Kind {
	case Decimal, DecFloat:
		n, how := parsePacked(cell, buf[:])
		return appendKeyNumber(dst, n), how
	case Binary:
		// The declared length plays no part, so that a key outlives a change of it.
		raw, how := parseHex(buf[:0], cell, 0)
		return appendKeyText(append(dst, tagValue), raw, last), how
	case Timestamp:
		micros, seventh, how := parseTimestamp(cell)
		return append(appendKeyInt(dst, micros), seventh), how
	case Float:
		if x, how = parseFloat(cell); x < 0 {
			x ^= math.MaxInt64
		}
	case Boolean:
		x, how = parseBoolean(cell)
	case Date:
		x, how = parseDate(cell)
	case TimeText, TimeMillis, TimeMicros:
		x, how = parseTime(cell)
	default:
		x, how = parseInt64(cell)
	}
	return appendKeyInt(dst, x), how
}

func appendKeyInt(dst []byte, x int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, tagValue), uint64(x)^1<<63)
}

func appendKeyText(dst, text []byte, last bool) []byte {
	if last {
		return append(dst, text...)
	}
	for _, c := range text {
		if dst = append(dst, c); c == 0 {
			dst = append(dst, 0xFF)
		}
	}
	return append(dst, 0, 0)
}

func appendKeyNumber(dst []byte, n number) []byte {
	if len(n.digits) == 0 {
		return append(dst, tagZero)
	}
	tag := len(dst)
	dst = binary.BigEndian.AppendUint16(append(dst, tagPositive), uint16(n.point+1<<15))
	dst = append(append(dst, n.digits...), 0)
	if n.negative {
		for i := tag; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
		dst[tag] = tagValue
	}
	return dst
}

// KeyByPlace gives rows that have no key their place in a full read as one.
func (b *Batch) KeyByPlace(first int64) {
	b.Keys.Reset()
	for row := range int64(b.Len()) {
		b.Keys.Data = binary.BigEndian.AppendUint64(b.Keys.Data, uint64(first+row))
		b.Keys.End()
	}
}
