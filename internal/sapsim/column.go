package sapsim

import (
	"fmt"
	"strings"
)

// The domains that mark a packed number as a timestamp.
const (
	domainTimestamp     = "TZNTSTMPS"
	domainLongTimestamp = "TZNTSTMPL"
)

// Column is a column as the dictionary describes it.
type Column struct {
	Name string
	// Type is the DDIC type, such as CHAR or CURR.
	Type string
	// Length counts characters, digits, or the bytes of a RAW.
	Length   int
	Decimals int
	Domain   string
	Key      bool

	kind    byte
	element string
	// reference names the column with the currency or the unit.
	reference string
	generate  generator
	// origin seeds the values, so that they stay when the column moves.
	origin int
}

// generator appends a value as ABAP stores it: 20260314, 081500, -7.25, 0A00.
type generator func(r *row, b []byte) []byte

func typed(name, ddic string, length int, g generator) Column {
	element := fmt.Sprint(ddic, length)
	return Column{Name: name, Type: ddic, Length: length, Domain: element, kind: kindOf(ddic), element: element, generate: g}
}

func char(name string, length int, g generator) Column { return typed(name, "CHAR", length, g) }

func date(name string, g generator) Column { return typed(name, "DATS", 8, g) }

func decimal(name, ddic string, length, decimals int, g generator) Column {
	c := typed(name, ddic, length, g)
	c.Decimals = decimals
	return c
}

func amount(name string, length int, currency string, g generator) Column {
	c := decimal(name, "CURR", length, 2, g)
	c.reference = currency
	return c
}

func quantity(name, unit string, g generator) Column {
	c := decimal(name, "QUAN", 13, 3, g)
	c.reference = unit
	return c
}

func timestamp(name, element string) Column {
	c := decimal(name, "DEC", 15, 0, changedAt(0))
	c.element, c.Domain = element, domainTimestamp
	return c
}

func longTimestamp(name, element string, g generator) Column {
	c := decimal(name, "DEC", 21, 7, g)
	c.element, c.Domain = element, domainLongTimestamp
	return c
}

func key(c Column) Column {
	c.Key = true
	return c
}

func kindOf(ddic string) byte {
	switch ddic {
	case "NUMC", "ACCP":
		return kindNumc
	case "SSTR", "STRG":
		return kindString
	case "INT1":
		return kindInt1
	case "INT2", "PREC":
		return kindInt2
	case "INT4":
		return kindInt4
	case "INT8":
		return kindInt8
	case "DEC", "CURR", "QUAN":
		return kindPacked
	case "UTCL":
		return kindUTCLong
	case "FLTP":
		return kindFloat
	case "D16D", "D16N", "D16R", "D16S":
		return kindDecfloat16
	case "D34D", "D34N", "D34R", "D34S":
		return kindDecfloat34
	case "DATS", "DATN":
		return kindDate
	case "TIMS", "TIMN":
		return kindTime
	case "RAW", "LRAW":
		return kindRaw
	case "RSTR", "GGM1":
		return kindRawString
	}
	return kindChar
}

func (c *Column) isPackedTimestamp() bool {
	return c.Domain == domainTimestamp || c.Domain == domainLongTimestamp
}

// internalLength is the Length of an envelope's Fields: bytes for a number.
func (c *Column) internalLength() int {
	switch c.kind {
	case kindPacked:
		return c.Length/2 + 1
	case kindInt1:
		return 1
	case kindInt2:
		return 2
	case kindInt4:
		return 4
	case kindInt8, kindFloat, kindDecfloat16, kindUTCLong:
		return 8
	case kindDecfloat34:
		return 16
	case kindString, kindRawString:
		return 0
	}
	return c.Length
}

func (c *Column) outputLength() int {
	switch c.kind {
	case kindRaw:
		return 2 * c.Length
	case kindDate, kindTime, kindPacked:
		return c.Length + 2
	}
	return c.Length
}

// initial is the stored value that a delete carries outside its key.
func (c *Column) initial() string {
	switch c.kind {
	case kindChar, kindString, kindRawString, kindUTCLong:
		return ""
	case kindNumc, kindDate, kindTime:
		return strings.Repeat("0", c.Length)
	case kindRaw:
		return strings.Repeat("00", c.Length)
	}
	return strings.TrimSuffix("0."+strings.Repeat("0", c.Decimals), ".")
}
