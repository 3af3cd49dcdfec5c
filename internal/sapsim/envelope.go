package sapsim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Package is one package of the engine.
type Package struct {
	// Envelope is the JSON text of PORT_DATA.
	Envelope []byte
	// Body is the CSV inside it, empty if the package holds no rows.
	Body []byte
}

type envelopeKind int

const (
	tableEnvelope envelopeKind = iota
	elementEnvelope
	bareEnvelope
)

// envelope is a package before it is spelt out, which needs no lock.
type envelope struct {
	kind       envelopeKind
	entity     *Entity
	wireformat string
	index      int
	last       bool
	rows       []change
}

func (e envelope) render(switches Switches) Package {
	flags := fmt.Sprintf(`"message.batchIndex":%d,"message.lastBatch":%t`, e.index, e.last)
	switch e.kind {
	case bareEnvelope:
		return Package{Envelope: fmt.Appendf(nil, `{"Encoding":"csv","Attributes":{%s}}`, flags)}
	case elementEnvelope:
		return Package{Envelope: fmt.Appendf(nil,
			`{"Encoding":"csv","Wireformat":%q,"Body":"x","Attributes":{%s,"ABAP":{"Kind":"Element","Header":{"Fieldname":""}}}}`,
			formatEnhanced, flags)}
	}
	style := newSpelling(e.wireformat, switches)
	columns := e.entity.columns()
	body := e.csv(columns, style, switches)
	text := fmt.Appendf(nil,
		`{"Encoding":"csv","Wireformat":%q,"Attributes":{%s,"metadata":[%s],"ABAP":{"Kind":"Table","Header":{},"Fields":[%s]}},"Body":"`,
		style.format, flags, metadataJSON(columns, switches), fieldsJSON(columns))
	text = appendJSONText(slices.Grow(text, len(body)+len(body)/32+2), body, switches.RawControlChars)
	return Package{Envelope: append(text, `"}`...), Body: body}
}

func fieldsJSON(columns []Column) string {
	var b strings.Builder
	for _, c := range columns {
		fmt.Fprintf(&b, `{"Name":%q,"Type":%q,"Kind":"%c","Length":%d,"Decimals":%d},`,
			strings.ToUpper(c.Name), c.element, c.kind, c.internalLength(), c.Decimals)
	}
	return b.String() + `{"Name":"/1DH/OPERATION","Type":"CHAR1","Kind":"C","Length":1,"Decimals":0}`
}

func metadataJSON(columns []Column, switches Switches) string {
	slt := func(c Column) string {
		return fmt.Sprintf(`{"Field":{"COLUMNNAME":%q,"KEY":%q,"ABAPTYPE":%q,"ABAPLEN":%q,"OUTPUTLEN":%q,"MD_DOMNAME":%q}}`,
			c.Name, flag(c.Key), c.Type, padded(c.Length), padded(c.outputLength()), c.Domain)
	}
	var entries []string
	for _, c := range columns {
		if switches.SLTMetadata {
			entries = append(entries, slt(c))
		} else {
			entries = append(entries, fmt.Sprintf(`{"Field":{"ColumnName":%q,"IsKeyField":%q}}`, c.Name, flag(c.Key)))
		}
	}
	if switches.SLTMetadata {
		entries = slices.Insert(entries, 1, slt(Column{Name: ".INCLUDE"}))
	}
	return strings.Join(entries, ",")
}

func (e envelope) csv(columns []Column, style spelling, switches Switches) []byte {
	lineEnd := "\n"
	if switches.CRLF {
		lineEnd = "\r\n"
	}
	r := e.entity.newRow(columns)
	body := make([]byte, 0, 7*len(columns)*len(e.rows))
	for _, ch := range e.rows {
		r.fill(ch)
		for i := range columns {
			body = append(style.appendCell(body, &columns[i], r.cells[i], r.currency(i)), ',')
		}
		body = append(append(body, ch.operation.letter(switches)...), lineEnd...)
	}
	if switches.NoFinalNewline {
		return bytes.TrimSuffix(body, []byte(lineEnd))
	}
	return body
}

func (op operation) letter(switches Switches) string {
	switch {
	case op == loaded && !switches.LoadRowsAsU && switches.LoadOpSpace:
		return " "
	case op == loaded && !switches.LoadRowsAsU:
		return ""
	case op == inserted && switches.InsertsAsI:
		return "I"
	case op == deleted:
		return "D"
	case op == archived:
		return "A"
	}
	return "U"
}

// halfSurrogate stands for U+D83D without its second half in a stored value.
const halfSurrogate = "\xed\xa0\xbd"

func appendJSONText(b, text []byte, rawControls bool) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c == halfSurrogate[0] && bytes.HasPrefix(text[i:], []byte(halfSurrogate)):
			b = append(b, `\ud83d`...)
			i += len(halfSurrogate) - 1
		case c >= ' ' || rawControls:
			b = append(b, c)
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\r':
			b = append(b, `\r`...)
		default:
			b = fmt.Appendf(b, `\u%04x`, c)
		}
	}
	return b
}
