package sdk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

// reader copies one call's outputs out of the library.
type reader struct {
	*caller
	scratch []uint16
	// waiting holds the STRINGs, which may be large, until convertStrings.
	waiting []waitingString
}

type waitingString struct {
	into  rfc.Fields
	name  string
	units []uint16
}

func (r *reader) convertStrings() {
	for i, w := range r.waiting {
		r.waiting[i].units = nil
		w.into[w.name] = rfc.Text(toUTF8(w.units))
	}
}

func (r *reader) outputs(function handle, outputs []field) (out rfc.Params, err error) {
	out = rfc.Params{Fields: rfc.Fields{}, Tables: map[string][]rfc.Fields{}}
	for _, f := range outputs {
		if f.kind == typeTable {
			out.Tables[f.name], err = r.table(function, f)
		} else {
			err = r.field(out.Fields, f.name, function, f)
		}
		if err != nil {
			return rfc.Params{}, fmt.Errorf("output %s: %w", f.name, err)
		}
	}
	return out, nil
}

func (r *reader) table(function handle, f field) ([]rfc.Fields, error) {
	var table handle
	var count uint32
	if err := r.check(r.getTable(function, f.cName, &table, &r.info)); err != nil {
		return nil, err
	}
	if err := r.check(r.getRowCount(table, &count, &r.info)); err != nil {
		return nil, err
	}
	rows := make([]rfc.Fields, count)
	for i := range count {
		if err := r.check(r.moveTo(table, i, &r.info)); err != nil {
			return nil, err
		}
		row := r.getCurrentRow(table, &r.info)
		if err := r.checkHandle(row); err != nil {
			return nil, err
		}
		rows[i] = make(rfc.Fields, len(f.fields))
		if err := r.line(rows[i], "", row, f.fields); err != nil {
			return nil, fmt.Errorf("row %d, %w", i+1, err)
		}
	}
	return rows, nil
}

func (r *reader) line(into rfc.Fields, prefix string, container handle, fields []field) error {
	for _, f := range fields {
		if err := r.field(into, prefix+f.name, container, f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// field stores a scalar under name, and a structure's fields under NAME-FIELD.
func (r *reader) field(into rfc.Fields, name string, container handle, f field) error {
	switch f.kind {
	case typeStructure:
		var structure handle
		if err := r.check(r.getStructure(container, f.cName, &structure, &r.info)); err != nil {
			return err
		}
		return r.line(into, name+"-", structure, f.fields)
	case typeString:
		var length uint32
		if err := r.check(r.getStringLength(container, f.cName, &length, &r.info)); err != nil {
			return err
		}
		units, rc := r.text(container, f, make([]uint16, int(length)+1))
		r.waiting = append(r.waiting, waitingString{into, name, units})
		return r.check(rc)
	}
	value, rc := r.scalar(container, f)
	into[name] = value
	return r.check(rc)
}

func (r *reader) scalar(container handle, f field) (rfc.Value, returnCode) {
	var units []uint16
	var rc returnCode
	switch f.kind {
	case typeInt1, typeInt2, typeInt4:
		var n int32
		rc = r.getInt(container, f.cName, &n, &r.info)
		return rfc.Int(int(n)), rc
	case typeInt8:
		var n int64
		rc = r.getInt8(container, f.cName, &n, &r.info)
		return rfc.Value{Text: strconv.FormatInt(n, 10), Integer: true}, rc
	case typeFloat:
		var x float64
		rc = r.getFloat(container, f.cName, &x, &r.info)
		return rfc.Text(driver.Float(x)), rc
	case typeChar:
		units = r.buffer(f.length)
		rc = r.getChars(container, f.cName, &r.scratch[0], f.length, &r.info)
	case typeNumc:
		units = r.buffer(f.length)
		rc = r.getNum(container, f.cName, &r.scratch[0], f.length, &r.info)
	case typeDate:
		units = r.buffer(8)
		rc = r.getDate(container, f.cName, &units[0], &r.info)
	case typeTime:
		units = r.buffer(6)
		rc = r.getTime(container, f.cName, &units[0], &r.info)
	default:
		// This holds a packed number, a DECFLOAT, a UTCLONG or a RAW in hex.
		units, rc = r.text(container, f, r.buffer(2*f.length+12))
	}
	for len(units) > 0 && units[len(units)-1] == ' ' {
		units = units[:len(units)-1]
	}
	return rfc.Text(respell(f.kind, toUTF8(units))), rc
}

// respell removes what may vary with the library's locale.
func respell(kind abapType, text string) string {
	switch kind {
	case typePacked, typeDecfloat16, typeDecfloat34, typeUTCLong:
		return strings.Replace(text, ",", ".", 1)
	case typeRaw, typeRawString:
		return strings.ToUpper(text)
	}
	return text
}

// buffer returns n units of the scratch space, which is never empty.
func (r *reader) buffer(n uint32) []uint16 {
	r.scratch = slices.Grow(r.scratch[:0], int(n)+1)[:n+1]
	return r.scratch[:n]
}

// text reads a value as text, into buffer if that has room for it and a zero.
func (r *reader) text(container handle, f field, buffer []uint16) ([]uint16, returnCode) {
	var length uint32
	rc := r.getString(container, f.cName, &buffer[0], uint32(len(buffer)), &length, &r.info)
	if rc == rcBufferTooSmall {
		buffer = make([]uint16, int(length)+1)
		rc = r.getString(container, f.cName, &buffer[0], uint32(len(buffer)), &length, &r.info)
	}
	if rc != rcOK {
		return nil, rc
	}
	return buffer[:length], rc
}
