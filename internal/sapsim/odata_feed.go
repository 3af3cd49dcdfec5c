package sapsim

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"iter"
	"net/url"
	"slices"
	"strings"
)

// feedChunk is about how much of a reply is in memory at a time.
const feedChunk = 64 << 10

// feed is a list of rows before it is spelt out.
type feed struct {
	entitySet
	// root is the service's URL, with a final slash.
	root string
	// rows yields a stored value for each property, and may be run twice.
	rows iter.Seq[[][]byte]
	// count is the number of rows in all pages together.
	count int
	// relation is "next", "delta", or empty if there is no link.
	relation, link string
}

func (x *exchange) feedBody(f feed, asJSON bool) httpBody {
	if !asJSON {
		return httpBody{"application/atom+xml; type=feed; charset=utf-8", f.writeAtom}
	}
	counted := x.switches.LinksFirst || x.query.Get("$inlinecount") == "allpages"
	return x.jsonDocument(func(w io.Writer) error { return f.writeJSON(w, x.switches, counted) })
}

// stream writes the rows between head and tail.
func (f *feed) stream(w io.Writer, head, separator, tail string, appendRow func(b []byte, cells [][]byte) []byte) error {
	b, before := append(make([]byte, 0, 2*feedChunk), head...), ""
	for cells := range f.rows {
		b, before = appendRow(append(b, before...), cells), separator
		if len(b) >= feedChunk {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	_, err := w.Write(append(b, tail...))
	return err
}

func (f *feed) writeJSON(w io.Writer, switches ODataSwitches, counted bool) error {
	newline, colon := "", ":"
	appendRow := f.jsonRow(switches)
	if switches.Indented {
		newline, colon, appendRow = "\n  ", " : ", indented(appendRow)
	}
	head, tail := `{"d"`+colon+"{"+newline, newline+"]"
	if counted {
		head += fmt.Sprintf(`"__count"%s"%d",%s`, colon, f.count, newline)
	}
	link := fmt.Sprintf(`"__%s"%s"%s"`, f.relation, colon, appendJSONText(nil, []byte(f.link), false))
	switch {
	case f.relation == "":
	case switches.LinksFirst:
		head += link + "," + newline
	default:
		tail += "," + newline + link
	}
	return f.stream(w, head+`"results"`+colon+"["+newline, ","+newline, tail+newline+"}}", appendRow)
}

func indented(appendRow func([]byte, [][]byte) []byte) func([]byte, [][]byte) []byte {
	return func(b []byte, cells [][]byte) []byte {
		out := bytes.NewBuffer(b)
		if err := json.Indent(out, appendRow(nil, cells), "  ", "\t"); err != nil {
			panic(fmt.Errorf("the simulator spelt a row that is no JSON: %w", err))
		}
		return out.Bytes()
	}
}

// jsonRow returns a function that appends a row as a JSON object.
func (f *feed) jsonRow(switches ODataSwitches) func([]byte, [][]byte) []byte {
	const metadata, navigation = -1, -2
	type member struct {
		opening string
		// cell is the position of a property, or one of the constants.
		cell int
	}
	members := []member{{`"__metadata":{"id":"`, metadata}}
	for i, p := range f.properties {
		members = append(members, member{`"` + p.name + `":`, i})
	}
	if f.navigation != "" {
		members = append(members, member{`"` + f.navigation + `":{"__deferred":{"uri":"`, navigation})
	}
	if switches.Indented {
		slices.Reverse(members)
	}
	afterMetadata, afterNavigation := `","type":"`+f.qualifiedType()+`"}`, "/"+f.navigation+`"}}`
	uriOf := f.rowURIs()
	return func(b []byte, cells [][]byte) []byte {
		uri, before := uriOf(cells), byte('{')
		for _, m := range members {
			b, before = append(append(b, before), m.opening...), ','
			switch m.cell {
			case metadata:
				b = append(append(append(append(b, uri...), `","uri":"`...), uri...), afterMetadata...)
			case navigation:
				b = append(append(b, uri...), afterNavigation...)
			default:
				b = f.properties[m.cell].edm.appendJSON(b, cells[m.cell], switches.NumbersSwapped)
			}
		}
		return append(b, '}')
	}
}

// rowURIs returns a function that gives a row's URI, valid until its next call.
// The URI needs no escaping in JSON.
func (f *feed) rowURIs() func(cells [][]byte) []byte {
	var keys []int
	for i, p := range f.properties {
		if p.key {
			keys = append(keys, i)
		}
	}
	uri := []byte(f.root + f.name)
	start := len(uri)
	return func(cells [][]byte) []byte {
		uri = uri[:start]
		before := byte('(')
		for _, i := range keys {
			uri, before = append(uri, before), ','
			if len(keys) > 1 {
				uri = append(append(uri, f.properties[i].name...), '=')
			}
			uri = f.properties[i].edm.appendKey(uri, cells[i])
		}
		uri = append(uri, ')')
		return uri
	}
}

// appendKey writes a URI literal of one of the types that keys have here.
func (t edmType) appendKey(b, stored []byte) []byte {
	switch {
	case t.isNull(stored):
		return append(b, "null"...)
	case t == edmDecimal:
		return append(append(b, stored...), 'M')
	case t.isBare(false):
		return append(b, stored...)
	case t == edmDate:
		b, stored = append(b, "datetime"...), t.appendText(nil, stored)
	}
	return append(append(append(b, '\''), url.PathEscape(strings.ReplaceAll(string(stored), "'", "''"))...), '\'')
}

func (f *feed) writeAtom(w io.Writer) error {
	root := html.EscapeString(f.root)
	head := fmt.Sprintf(`%s<feed xmlns="http://www.w3.org/2005/Atom" xmlns:m=%q xmlns:d=%q xml:base="%s">`+
		`<id>%[4]s%s</id><title type="text">%[5]s</title>`, xmlProlog, metaSchema, dataSchema, root, f.name)
	tail := "</feed>"
	if f.relation != "" {
		tail = fmt.Sprintf(`<link rel=%q href="%s"/>%s`, f.relation, html.EscapeString(f.link), tail)
	}
	uriOf := f.rowURIs()
	return f.stream(w, head, "", tail, func(b []byte, cells [][]byte) []byte {
		b = fmt.Appendf(b, `<entry><id>%s</id><category term=%q scheme="%s/scheme"/><content type="application/xml"><m:properties>`,
			xmlText(uriOf(cells)), f.qualifiedType(), dataSchema)
		for i, p := range f.properties {
			if p.edm.isNull(cells[i]) {
				b = fmt.Appendf(b, `<d:%s m:null="true"/>`, p.name)
			} else {
				b = fmt.Appendf(b, `<d:%s>%s</d:%[1]s>`, p.name, xmlText(p.edm.appendText(nil, cells[i])))
			}
		}
		return append(b, `</m:properties></content></entry>`...)
	})
}

// xmlText escapes text, with U+FFFD for what XML cannot hold.
func xmlText(text []byte) []byte {
	var b bytes.Buffer
	_ = xml.EscapeText(&b, text) // a Buffer cannot fail
	return b.Bytes()
}
