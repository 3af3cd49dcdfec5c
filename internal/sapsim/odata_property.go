package sapsim

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// edmType is an Edm type together with one way to spell it.
//
// They are chosen so that a client can arrive at exactly [Entity.Rows].
// Recorded ODP replies show long timestamps as digits and RAW 16 as bare hex.
// Not known of real systems are: the types that ODP declares for those two and
// for DATS, TIMS, UTCLONG and DECFLOAT; whether it shifts amounts; whether an
// ordinary service spells a long timestamp in digits too; and what is sent for
// an impossible date, a blank time, 24:00:00 or half a surrogate pair.
// Conversion exits, which ordinary services apply, are not simulated.
type edmType byte

const (
	edmString edmType = iota
	edmBoolean
	edmByte
	edmInt16
	edmInt32
	edmInt64
	edmDouble
	edmDecimal
	edmDate
	edmDateTime
	edmTime
	edmShortStamp
	edmLongStamp
	edmBinary
	edmHexGUID
	edmDashedGUID
)

func (t edmType) name() string {
	return "Edm." + [...]string{
		edmString: "String", edmBoolean: "Boolean", edmByte: "Byte", edmInt16: "Int16", edmInt32: "Int32", edmInt64: "Int64",
		edmDouble: "Double", edmDecimal: "Decimal", edmDate: "DateTime", edmDateTime: "DateTime", edmTime: "Time",
		edmShortStamp: "DateTimeOffset", edmLongStamp: "DateTimeOffset", edmBinary: "Binary", edmHexGUID: "Guid", edmDashedGUID: "Guid",
	}[t]
}

const (
	stampLayout = "20060102150405"
	amountScale = 3
)

// property is a column as $metadata describes it.
type property struct {
	name, label      string
	edm              edmType
	key              bool
	maxLength        int
	precision, scale int
	unit, semantics  string
}

func newProperty(c *Column, odp bool, switches ODataSwitches) property {
	p := property{name: c.Name, label: c.Name, edm: c.edmType(odp, switches), key: c.Key, unit: c.reference}
	if odp {
		p.name, p.unit = strings.ToUpper(p.name), strings.ToUpper(p.unit)
	}
	switch {
	case c.Type == "CURR":
		// A currency without decimals makes whole units of all stored digits.
		p.precision, p.scale = c.Length+amountScale, amountScale
	case p.edm == edmDecimal:
		// A packed number always has room for an odd number of digits.
		p.precision, p.scale = c.Length|1, c.Decimals
	case c.kind == kindChar || c.kind == kindNumc || c.kind == kindString || p.edm == edmBinary:
		p.maxLength = c.Length
	}
	switch c.Type {
	case "CUKY":
		p.semantics = "currency-code"
	case "UNIT":
		p.semantics = "unit-of-measure"
	}
	return p
}

func (c *Column) edmType(odp bool, switches ODataSwitches) edmType {
	switch guid := c.Type == "RAW" && c.Length == 16; {
	case guid && odp:
		return edmHexGUID
	case guid:
		return edmDashedGUID
	case c.Domain == domainTimestamp:
		return edmShortStamp
	case c.Domain == domainLongTimestamp && !switches.StampsAsDecimal, c.kind == kindUTCLong:
		return edmLongStamp
	case c.kind == kindPacked, c.Type == "D16D", c.Type == "D34D":
		return edmDecimal
	}
	switch c.kind {
	case kindInt1:
		return edmByte
	case kindInt2:
		return edmInt16
	case kindInt4:
		return edmInt32
	case kindInt8:
		return edmInt64
	case kindFloat:
		return edmDouble
	case kindDate:
		return edmDate
	case kindTime:
		return edmTime
	case kindRaw, kindRawString:
		return edmBinary
	}
	return edmString
}

func (t edmType) isNull(stored []byte) bool {
	switch t {
	case edmDate:
		return stored[0] == ' ' || string(stored) == "00000000"
	case edmTime:
		return stored[0] == ' '
	case edmShortStamp:
		return string(stored) == "0"
	case edmLongStamp:
		return len(stored) == 0
	}
	return false
}

// isBare reports whether JSON has the type without quotes.
func (t edmType) isBare(swapped bool) bool {
	switch t {
	case edmByte, edmInt16, edmInt32:
		return !swapped
	case edmInt64, edmDouble:
		return swapped
	}
	return t == edmBoolean
}

func (t edmType) appendJSON(b, stored []byte, swapped bool) []byte {
	switch {
	case t == edmString:
		return append(appendJSONText(append(b, '"'), stored, false), '"')
	case t.isNull(stored):
		return append(b, "null"...)
	case t.isBare(swapped):
		return append(b, stored...)
	}
	moment, ok := t.moment(stored)
	if !ok {
		return append(t.appendText(append(b, '"'), stored), '"')
	}
	b = strconv.AppendInt(append(b, `"/Date(`...), moment.UnixMilli(), 10)
	if t == edmShortStamp {
		b = append(b, "+0000"...)
	}
	return append(b, `)/"`...)
}

// appendText spells a value that is not null as Atom and keys have it, unescaped.
func (t edmType) appendText(b, stored []byte) []byte {
	if moment, ok := t.moment(stored); ok {
		if t == edmShortStamp {
			return moment.AppendFormat(b, time.RFC3339)
		}
		return moment.AppendFormat(b, "2006-01-02T15:04:05")
	}
	switch s := stored; t {
	case edmTime:
		return append(b, 'P', 'T', s[0], s[1], 'H', s[2], s[3], 'M', s[4], s[5], 'S')
	case edmBinary:
		raw, _ := hex.AppendDecode(nil, s) // a stored RAW is always hex
		return base64.StdEncoding.AppendEncode(b, raw)
	case edmDashedGUID:
		return append(b, bytes.ToLower(bytes.Join([][]byte{s[:8], s[8:12], s[12:16], s[16:20], s[20:]}, []byte("-")))...)
	}
	return append(b, stored...)
}

// moment reads a date or a timestamp in whole seconds. It reports false for any
// other type, and for a day that does not exist.
func (t edmType) moment(stored []byte) (time.Time, bool) {
	if t != edmDate && t != edmDateTime && t != edmShortStamp {
		return time.Time{}, false
	}
	var pairs [len(stampLayout) / 2]int
	for i := range len(stored) / 2 {
		pairs[i] = int(stored[2*i]-'0')*10 + int(stored[2*i+1]-'0')
	}
	moment := time.Date(pairs[0]*100+pairs[1], time.Month(pairs[2]), pairs[3], pairs[4], pairs[5], pairs[6], 0, time.UTC)
	return moment, int(moment.Month()) == pairs[2]
}

// appendScaledAmount writes a business amount with amountScale decimals.
func appendScaledAmount(b, stored, currency []byte) []byte {
	start := len(b)
	b = appendBusinessAmount(b, stored, currency)
	point := bytes.IndexByte(b[start:], '.')
	if point < 0 {
		point, b = len(b)-start, append(b, '.')
	}
	return appendDigits(b, 0, start+point+1+amountScale-len(b))
}
