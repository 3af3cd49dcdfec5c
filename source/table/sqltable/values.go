package sqltable

import (
	"encoding/hex"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// The spellings of moments. HANA has an empty date and an empty timestamp before
// the year 1, which are spelt as SAP's initial ones.
const (
	stampLayout = "2006-01-02T15:04:05.9999999"
	timeLayout  = "15:04:05.9999999"
	emptyDate   = "0000-00-00"
	emptyStamp  = "0"
)

var firstDay = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)

// parseMoment reads a date, a time or both, in ISO's or in ABAP's spelling, as UTC.
func parseMoment(cell string) (time.Time, bool) {
	switch cell {
	case emptyDate:
		return firstDay.AddDate(0, 0, -1), true
	case emptyStamp:
		return firstDay.Add(-100 * time.Nanosecond), true
	}
	cell = strings.Replace(strings.TrimSuffix(cell, "Z"), " ", "T", 1)
	for _, layout := range []string{stampLayout, time.DateOnly, "20060102150405", "20060102"} {
		if t, err := time.Parse(layout, cell); err == nil {
			return t, true
		}
	}
	for _, layout := range []string{timeLayout, "150405"} {
		if t, err := time.Parse(layout, cell); err == nil {
			return t.AddDate(2000, 0, 0), true
		}
	}
	return time.Time{}, false
}

func appendMoment(dst []byte, t time.Time, f form) []byte {
	switch t = t.UTC(); {
	case f == asTime:
		return t.AppendFormat(dst, timeLayout)
	case f == asDate && t.Before(firstDay):
		return append(dst, emptyDate...)
	case f == asDate:
		return t.AppendFormat(dst, time.DateOnly)
	case t.Before(firstDay):
		return append(dst, emptyStamp...)
	}
	return t.AppendFormat(dst, stampLayout)
}

// decomposed is how database/sql lets a driver give a decimal.
type decomposed interface {
	Decompose(buf []byte) (form byte, negative bool, coefficient []byte, exponent int32)
}

func appendDecimal(dst []byte, d decomposed) []byte {
	const longest = 40 // zeros that are written out
	kind, negative, coefficient, exponent := d.Decompose(nil)
	if kind != 0 {
		return append(dst, "NaN"...)
	}
	if negative {
		dst = append(dst, '-')
	}
	digits := new(big.Int).SetBytes(coefficient).String()
	point := len(digits) + int(exponent)
	switch {
	case exponent > longest || point < -longest:
		return strconv.AppendInt(append(append(dst, digits...), 'E'), int64(exponent), 10)
	case exponent >= 0:
		return append(append(dst, digits...), strings.Repeat("0", int(exponent))...)
	case point <= 0:
		digits, point = strings.Repeat("0", 1-point)+digits, 1
	}
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

// errUnknownValue means that a driver gave a Go type that is only its own.
var errUnknownValue = errors.New("the driver gave a kind of value that is not known")

// appendCell spells a value of a database/sql driver that is not null.
func appendCell(dst []byte, value any, f form) ([]byte, error) {
	switch v := value.(type) {
	case []byte:
		if f == asBytes {
			return hex.AppendEncode(dst, v), nil
		}
		return append(dst, v...), nil
	case string:
		return append(dst, v...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float32:
		return strconv.AppendFloat(dst, float64(v), 'g', -1, 64), nil
	case float64:
		return strconv.AppendFloat(dst, v, 'g', -1, 64), nil
	case time.Time:
		return appendMoment(dst, v, f), nil
	case decomposed:
		return appendDecimal(dst, v), nil
	}
	return dst, errUnknownValue
}

// argument is the reverse of appendCell: what a database/sql driver takes for a parameter.
func (p param) argument() (value any, ok bool) {
	if p.column == nil {
		return p.cell, true
	}
	var err error
	switch p.column.form {
	case asText:
		value = p.cell
	case asBytes:
		value, err = hex.DecodeString(p.cell)
	case asBool:
		value, err = strconv.ParseBool(p.cell)
	case asInt:
		value, err = strconv.ParseInt(p.cell, 10, 64)
	case asFloat:
		value, err = strconv.ParseFloat(p.cell, 64)
	case asDecimal:
		return new(big.Rat).SetString(p.cell)
	case asDate, asTime, asStamp:
		return parseMoment(p.cell)
	}
	return value, err == nil
}
