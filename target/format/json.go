package format

import (
	"encoding/json"
	"slices"

	"github.com/spile-agent/spile/record"
)

// NewJSON returns a speller of objects. A decimal is a number with all its digits, and bytes are base64.
func NewJSON(columns []record.Column) *Speller {
	s := &Speller{columns: columns, null: "null", after: "}", value: appendJSON}
	for i, c := range columns {
		s.before = append(s.before, append(appendString([]byte{"{,"[min(i, 1)]}, []byte(c.Name)), ':'))
	}
	return s
}

func appendJSON(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	switch t.Kind {
	case record.Binary, record.Date, record.Timestamp, record.TimeMillis:
		return append(appendPlain(append(dst, '"'), v, i, t), '"')
	}
	if t.IsText() {
		return appendString(dst, v.Blobs.At(i))
	}
	return appendPlain(dst, v, i, t)
}

func appendString(dst, text []byte) []byte {
	// Some readers end a line at U+2028 and U+2029, which start with E2.
	if slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b == '"' || b == '\\' || b == 0xE2 }) {
		quoted, _ := json.Marshal(string(text))
		return append(dst, quoted...)
	}
	return append(record.AppendShort(append(dst, '"'), text), '"')
}
