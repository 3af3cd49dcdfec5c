package builtin

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	orfc "github.com/oisee/open-rfc-go/rfc"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

func (s *signature) encode(in rfc.Params) (orfc.Params, error) {
	for name, v := range in.Fields {
		if _, err := strconv.ParseInt(v.Text, 10, 32); err != nil && s.int4[name] {
			return nil, fmt.Errorf("parameter %s: %q is no INT4", name, v.Text)
		}
	}
	args, err := encodeFields(in.Fields, s.Inputs)
	if err != nil {
		return nil, err
	}
	for name, table := range in.Tables {
		rows := make([]map[string]any, len(table))
		for i, row := range table {
			if rows[i], err = encodeFields(row, s.Inputs.Properties[name].line()); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		args[name] = rows
	}
	return args, nil
}

func encodeFields(fields rfc.Fields, of shape) (map[string]any, error) {
	record := map[string]any{}
	for path, v := range fields {
		value, err := encodeScalar(of, path, v.Text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		driver.Put(record, path, value)
	}
	return record, nil
}

// encodeScalar converts for the type at a path such as PARAMETER-FIELD.
func encodeScalar(of shape, path, text string) (any, error) {
	for name := range strings.SplitSeq(path, "-") {
		of = of.Properties[name]
	}
	switch {
	case of.isRaw():
		return hex.DecodeString(text)
	case of.Type == "integer" || of.Type == "number":
		return json.Number(text), nil
	}
	return text, nil
}

// result is the library's reply, which cannot list its own names.
type result interface {
	Get(name string) any
	Table(name string) []map[string]any
}

func (s *signature) decode(from result) (rfc.Params, error) {
	out := rfc.Params{Fields: rfc.Fields{}, Tables: map[string][]rfc.Fields{}}
	for name, of := range s.Outputs.Properties {
		err := flatten(out.Fields, name, from.Get(name), of)
		if err == nil && of.Type == "array" {
			out.Tables[name], err = decodeTable(from, name, of.line())
		}
		if err != nil {
			return rfc.Params{}, fmt.Errorf("output %s: %w", name, err)
		}
	}
	return out, nil
}

func decodeTable(from result, name string, line shape) ([]rfc.Fields, error) {
	table := from.Table(name)
	if table == nil && hasNumberedTable(from) {
		return nil, errors.New("SAP sent a table in an S/4HANA encoding that the builtin driver cannot read" + useSDK)
	}
	rows := make([]rfc.Fields, len(table))
	for i, record := range table {
		rows[i] = make(rfc.Fields, len(record))
		for field, v := range record {
			if err := flatten(rows[i], field, v, line.Properties[field]); err != nil {
				return nil, fmt.Errorf("row %d, %s: %w", i+1, field, err)
			}
		}
	}
	return rows, nil
}

// hasNumberedTable finds a table whose name and rows the library has dropped
// without an error.
func hasNumberedTable(from result) bool {
	for n := range 100 {
		if from.Table("S4TAB"+strconv.Itoa(n)) != nil {
			return true
		}
	}
	return false
}

// flatten stores a scalar under name, and a structure's fields under NAME-FIELD.
func flatten(into rfc.Fields, name string, value any, of shape) error {
	switch v := value.(type) {
	case nil, []map[string]any:
		// Not sent, or a table within a row, for which rfc.Fields has no place.
	case string:
		if of.Description != "STRING" {
			v = strings.TrimRight(v, " ")
		}
		into[name] = rfc.Text(v)
	case uint8, int16, int32, int64:
		into[name] = rfc.Value{Text: fmt.Sprint(v), Integer: true}
	case float64:
		into[name] = rfc.Text(driver.Float(v))
	case []byte:
		// The library also returns the bytes of a scalar that it cannot decode.
		if !of.isRaw() {
			return fmt.Errorf("the builtin driver cannot decode the value %X", v)
		}
		into[name] = rfc.Text(fmt.Sprintf("%X", v))
	case map[string]any:
		for field, inner := range v {
			if err := flatten(into, name+"-"+field, inner, of.Properties[field]); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("the builtin driver cannot return a %T", v)
	}
	return nil
}
