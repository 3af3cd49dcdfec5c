package rfcstandin

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

// fill takes Go values as gorfc does.
func fill(into sapsim.Arguments, prefix string, record any, fields []sapsim.Parameter) error {
	given := record.(map[string]any)
	if given == nil {
		panic("nil parameters")
	}
	for name, value := range given {
		i := slices.IndexFunc(fields, func(p sapsim.Parameter) bool { return p.Name == name })
		if i < 0 {
			return outcome{20, "RFC_INVALID_PARAMETER", "RFC_INVALID_PARAMETER", "there is no field " + name}.gorfcError()
		}
		switch p := fields[i]; p.Kind {
		case kindTable:
			for _, line := range value.([]any) {
				row := sapsim.Arguments{Scalars: map[string]string{}}
				if err := fill(row, "", line, p.Fields); err != nil {
					return err
				}
				into.Tables[name] = append(into.Tables[name], row.Scalars)
			}
		case kindStructure:
			if err := fill(into, name+"-", value, p.Fields); err != nil {
				return err
			}
		case 'b', 's', 'I', '8':
			into.Scalars[prefix+name] = strconv.Itoa(int(int32(value.(int))))
		default:
			text, ok := value.(string)
			if !ok {
				text = "<junk>"
			}
			into.Scalars[prefix+name] = stored(p, text)
		}
	}
	return nil
}

// wrap returns Go values as gorfc does.
func wrap(from sapsim.Arguments, prefix string, fields []sapsim.Parameter) map[string]any {
	record := map[string]any{}
	for _, p := range fields {
		switch {
		case p.Direction == sapsim.Import:
		case p.Kind == kindTable:
			var rows []any
			for _, row := range from.Tables[p.Name] {
				rows = append(rows, wrap(sapsim.Arguments{Scalars: row}, "", p.Fields))
			}
			record[p.Name] = rows
		case p.Kind == kindStructure:
			record[p.Name] = wrap(from, p.Name+"-", p.Fields)
		default:
			record[p.Name] = wrapScalar(p.Kind, from.Scalars[prefix+p.Name])
		}
	}
	return record
}

// wrapScalar gives an output that was not set its initial value.
func wrapScalar(kind byte, text string) any {
	switch kind {
	case 'b', 's', 'I', '8':
		n, _ := strconv.ParseInt(text, 10, 64)
		return map[byte]any{'b': uint8(n), 's': int16(n), 'I': int32(n), '8': n}[kind]
	case 'F':
		f, _ := strconv.ParseFloat(text, 64)
		return f
	case 'X', 'y':
		b, _ := hex.DecodeString(text)
		return b
	case 'D':
		if date, err := time.Parse("20060102", text); err == nil {
			return date
		}
		return nil
	case 'T':
		clock, _ := time.Parse("150405", text)
		return clock
	}
	text, _, _ = strings.Cut(text, "\x00")
	return strings.TrimRight(text, " ")
}
