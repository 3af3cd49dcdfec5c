package format

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/spile-agent/spile/record"
)

// appendPlain appends a value that is not text.
func appendPlain(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	if t.Kind == record.Binary {
		return base64.StdEncoding.AppendEncode(dst, v.Blobs.At(i))
	}
	return v.AppendValue(dst, i, t)
}

// csv spells cells as RFC 4180 does. Null is nothing, and empty text is two quotes.
type csv struct {
	// special marks the bytes that call for quotes.
	special     [256]bool
	spreadsheet bool
	// usual is set for a delimiter that only text can hold.
	usual bool
}

func newCSV(o Options, columns []record.Column) (s *Speller, header []byte) {
	c := &csv{spreadsheet: o.Spreadsheet, usual: strings.ContainsAny(o.Delimiter[:1], ",;|\t")}
	for _, b := range []byte{'"', '\r', '\n', o.Delimiter[0]} {
		c.special[b] = true
	}
	s = &Speller{columns: columns, value: c.appendValue}
	for i, column := range columns {
		s.before = append(s.before, []byte(o.Delimiter)[:min(i, 1)*len(o.Delimiter)])
		header = c.appendText(append(header, s.before[i]...), []byte(column.Name), c.spreadsheet)
	}
	return s, append(header, '\n')
}

func (c *csv) appendValue(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	if t.IsText() {
		return c.appendText(dst, v.Blobs.At(i), c.spreadsheet && t.Kind != record.DecFloat)
	}
	at := len(dst)
	if dst = appendPlain(dst, v, i, t); (!c.usual || len(dst) == at) && c.needsQuotes(dst[at:]) {
		return c.appendText(dst[:at], bytes.Clone(dst[at:]), false)
	}
	return dst
}

func (c *csv) needsQuotes(text []byte) bool {
	for _, b := range text {
		if c.special[b] {
			return true
		}
	}
	return len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' '
}

func (c *csv) appendText(dst, text []byte, guard bool) []byte {
	if guard {
		if start := bytes.TrimLeft(text, " "); len(start) > 0 && strings.IndexByte("=+-@\t\r\n", start[0]) >= 0 {
			text = append([]byte{'\''}, text...)
		}
	}
	// A spreadsheet may split at another delimiter than the file's.
	if !guard && !c.needsQuotes(text) {
		return record.AppendShort(dst, text)
	}
	return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}
