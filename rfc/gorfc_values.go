package rfc

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/rfc/internal/driver"
)

// toGorfc never returns a nil map or slice, on which gorfc can panic.
func toGorfc(in Params) (map[string]any, error) {
	args, err := toGorfcRecord(in.Fields)
	if err != nil {
		return nil, err
	}
	for name, table := range in.Tables {
		rows := make([]any, len(table))
		for i, row := range table {
			if rows[i], err = toGorfcRecord(row); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		args[name] = rows
	}
	return args, nil
}

func toGorfcRecord(fields Fields) (map[string]any, error) {
	record := map[string]any{}
	for name, v := range fields {
		if !v.Integer {
			driver.Put(record, name, v.Text)
			continue
		}
		n, err := strconv.ParseInt(v.Text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%s: %q is no INT4, and gorfc cuts a larger integer", name, v.Text)
		}
		driver.Put(record, name, int(n))
	}
	return record, nil
}

func fromGorfc(result map[string]any) (Params, error) {
	out := Params{Fields: Fields{}, Tables: map[string][]Fields{}}
	for name, value := range result {
		if err := flatten(out.Fields, name, value); err != nil {
			return Params{}, err
		}
		table, ok := value.([]any)
		if !ok {
			continue
		}
		rows := make([]Fields, len(table))
		for i, line := range table {
			rows[i] = Fields{}
			if err := flatten(rows[i], "", line); err != nil {
				return Params{}, fmt.Errorf("%s, row %d: %w", name, i+1, err)
			}
		}
		out.Tables[name] = rows
	}
	return out, nil
}

// flatten stores a scalar under name, and a structure's fields under NAME-FIELD.
func flatten(into Fields, name string, value any) error {
	switch v := value.(type) {
	case []any:
		// Fields has no place for a table.
	case nil:
		into[name] = Text("00000000") // gorfc has no other nil than the initial date
	case string:
		into[name] = Text(strings.TrimRight(v, " "))
	case uint8, int16, int32, int64, int:
		into[name] = Value{Text: fmt.Sprint(v), Integer: true}
	case float64:
		into[name] = Text(driver.Float(v))
	case []byte:
		into[name] = Text(fmt.Sprintf("%X", v))
	case time.Time:
		layout := "20060102"
		if v.Year() == 0 {
			layout = "150405"
		}
		into[name] = Text(v.Format(layout))
	case map[string]any:
		for field, inner := range v {
			if err := flatten(into, strings.TrimPrefix(name+"-"+field, "-"), inner); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("output %s: gorfc returned a %T, which spile does not know", name, v)
	}
	return nil
}
