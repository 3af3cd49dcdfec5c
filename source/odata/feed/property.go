package feed

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
)

// Role is what a property does, where it is no column.
type Role string

// The properties with which ODP says what happened to a row.
const (
	ChangeMode Role = "change-mode"
	Counter    Role = "entity-counter"
)

// Property is what $metadata says of a value.
type Property struct {
	// Path is its name, after those of the complex properties that hold it, joined by slashes.
	Path      string `json:"path"`
	Type      string `json:"type"`
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	MaxLength int    `json:"max_length,omitempty"`
	DateOnly  bool   `json:"date_only,omitempty"`
	// Currency is the path of an amount's currency.
	Currency string `json:"currency,omitempty"`
	Role     Role   `json:"role,omitempty"`
}

// Name returns the name of the property's column.
func (p Property) Name() string { return strings.ReplaceAll(p.Path, "/", "_") }

// TypeName spells the type with its size.
func (p Property) TypeName() string {
	switch {
	case p.Type == "Edm.Decimal" && p.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", p.Type, p.Precision, p.Scale)
	case p.MaxLength > 0:
		return fmt.Sprintf("%s(%d)", p.Type, p.MaxLength)
	}
	return p.Type
}

// respell turns a value's text into its ABAP spelling, in the memory of scratch.
// It returns what it cannot read as it is, which then becomes a reject.
type respell func(scratch, text []byte) []byte

const guidSize = 16

// column returns the property's column, and how its values are respelt, if they are.
func (p Property) column(timeOfDay record.Kind) (c record.Column, spell respell, err error) {
	var as record.ABAPField
	switch p.Type {
	case "Edm.String":
		as.DataType = "STRG"
	case "Edm.Byte", "Edm.SByte", "Edm.Int16", "Edm.Int32":
		as.DataType = "INT4"
	case "Edm.Int64":
		as.DataType = "INT8"
	case "Edm.Double", "Edm.Single", "Edm.Float":
		as.DataType = "FLTP"
	case "Edm.Decimal":
		as = record.ABAPField{DataType: "D34D", Length: p.Precision, Decimals: p.Scale}
		if p.Precision == 0 || max(p.Precision, p.Scale) > record.MaxPrecision {
			as.DataType = "D34N"
		}
	case "Edm.DateTime", "Edm.DateTimeOffset":
		as.DataType, spell = "UTCL", spellInstant
		if p.DateOnly && p.Type == "Edm.DateTime" {
			as.DataType, spell = "DATS", spellDay
		}
	case "Edm.Time":
		as.DataType, spell = "TIMS", spellTime
	case "Edm.Guid":
		as, spell = record.ABAPField{DataType: "RAW", Length: guidSize}, spellGUID
	case "Edm.Binary":
		as.DataType, spell = "RSTR", p.spellBinary
	case "Edm.Boolean":
		return record.Column{Name: p.Name(), Type: record.Type{Kind: record.Boolean}}, nil, nil
	default:
		return c, nil, fmt.Errorf("property %s has the type %q, which is not known", p.Path, p.Type)
	}
	if c.Name = p.Name(); p.Currency != "" {
		c.Amount, c.Currency = record.AsSent, Property{Path: p.Currency}.Name()
	}
	c.Type, err = as.Type(timeOfDay)
	return c, spell, err
}

// Instant reads /Date(1773480600000)/ or /Date(1773480600000+0000)/.
func Instant(text []byte) (time.Time, bool) {
	inner, hasPrefix := bytes.CutPrefix(text, []byte("/Date("))
	inner, hasSuffix := bytes.CutSuffix(inner, []byte(")/"))
	// Libraries disagree on whether an offset is part of the count, so only zero is read.
	millis, err := strconv.ParseInt(string(bytes.TrimSuffix(inner, []byte("+0000"))), 10, 64)
	t := time.UnixMilli(millis).UTC()
	return t, hasPrefix && hasSuffix && err == nil && t.Year() >= 1 && t.Year() <= 9999
}

func spellInstant(scratch, text []byte) []byte {
	if t, ok := Instant(text); ok {
		return t.AppendFormat(scratch, time.RFC3339Nano)
	}
	return text
}

func spellDay(scratch, text []byte) []byte {
	if day, ok := bytes.CutSuffix(bytes.TrimSuffix(spellInstant(scratch, text), []byte("Z")), []byte("T00:00:00")); ok {
		return day
	}
	return text
}

// spellTime reads PT09H30M00S, in which a part may be left out or have one digit.
func spellTime(scratch, text []byte) []byte {
	rest, ok := bytes.CutPrefix(text, []byte("PT"))
	if !ok || len(rest) == 0 {
		return text
	}
	for _, unit := range []byte("HMS") {
		var digits []byte
		if at := bytes.IndexByte(rest, unit); at > 0 {
			digits, rest = rest[:at], rest[at+1:]
		}
		if whole, fraction, found := bytes.Cut(digits, []byte(".")); found && unit == 'S' && len(bytes.Trim(fraction, "0")) == 0 {
			digits = whole
		}
		if len(digits) > 2 || slices.ContainsFunc(digits, func(c byte) bool { return c-'0' > 9 }) {
			return text
		}
		scratch = append(append(scratch, "00"[len(digits):]...), digits...)
	}
	if len(rest) > 0 {
		return text
	}
	return scratch
}

func spellGUID(scratch, text []byte) []byte {
	if len(text) != len("00000000-0000-0000-0000-000000000000") {
		return text
	}
	scratch = slices.DeleteFunc(append(scratch, text...), func(c byte) bool { return c == '-' })
	if _, err := hex.Decode(make([]byte, len(text)), scratch); err != nil || len(scratch) != 2*guidSize {
		return text
	}
	return scratch
}

// spellBinary reads base64. ODP writes RAW as hex, which as base64 would be too
// long for the property, or where that has no length is 32 digits.
func (p Property) spellBinary(scratch, text []byte) []byte {
	zeroInBase64 := p.MaxLength == 0 && len(bytes.Trim(text, "A")) == 0
	if len(text) == 2*cmp.Or(p.MaxLength, guidSize) && len(bytes.Trim(text, "0123456789ABCDEFabcdef")) == 0 && !zeroInBase64 {
		return text
	}
	raw, err := base64.RawStdEncoding.AppendDecode(scratch, bytes.TrimRight(text, "="))
	if err != nil || p.MaxLength > 0 && len(raw) > p.MaxLength {
		return text
	}
	return hex.AppendEncode(raw, raw)[len(raw):]
}
