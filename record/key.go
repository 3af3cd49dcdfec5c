package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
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

// nullText stands for a null in a text column of the key. It is no valid text.
const nullText = "\xFF\x00"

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

// Rekey gives the batch a schema in which some columns have become text, whose
// vectors it already holds, and puts those into the keys.
func (b *Batch) Rekey(schema *Schema) {
	was := b.Schema
	if b.Schema = schema; !slices.ContainsFunc(schema.Key, func(k int) bool { return schema.Columns[k] != was.Columns[k] }) {
		return
	}
	var keys Blobs
	for row := range b.Len() {
		old := b.Keys.At(row)
		for i, k := range schema.Key {
			last, n := i == len(schema.Key)-1, len(old)
			if !last {
				n = keyPartSize(was.Columns[k].Type, old)
			}
			if schema.Columns[k] == was.Columns[k] {
				keys.Data = append(keys.Data, old[:n]...)
			} else {
				text, present := b.Vectors[k].Format(row, schema.Columns[k].Type)
				if !present {
					text = nullText
				}
				keys.Data = appendKeyText(keys.Data, []byte(text), last)
			}
			old = old[n:]
		}
		keys.End()
	}
	b.Keys = keys
}

// keyPartSize returns the size of a key's first part, which is not its last.
func keyPartSize(t Type, key []byte) int {
	const tag, exponent, integer = 1, 2, 8
	number := t.Kind == Decimal || t.Kind == DecFloat
	switch {
	case t.Kind == Char || t.Kind == Text:
		return bytes.Index(key, []byte{0, 0}) + 2
	case key[0] == tagNull || key[0] == tagZero:
		return tag
	case key[0] == tagRaw || t.Kind == Binary:
		return tag + keyPartSize(Type{Kind: Text}, key[tag:])
	case number && key[0] == tagPositive:
		return tag + exponent + bytes.IndexByte(key[tag+exponent:], 0) + 1
	case number:
		return tag + exponent + bytes.IndexByte(key[tag+exponent:], 0xFF) + 1
	case t.Kind == Timestamp:
		return tag + integer + 1
	}
	return tag + integer
}
