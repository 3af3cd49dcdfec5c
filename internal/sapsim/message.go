package sapsim

import (
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// A message is a prefix and a chain of fields. Each field is the tag of the
// one before it, its own tag and its length, two big-endian bytes each, and
// then its value.
const (
	tagLogonStart = 0x0101
	tagFunction   = 0x0102
	tagVersion    = 0x0103
	tagAbilities  = 0x0106
	tagUser       = 0x0111
	tagClient     = 0x0114
	tagPassword   = 0x0117
	tagLogonState = 0x0161
	tagName       = 0x0201
	tagValue      = 0x0203
	tagTable      = 0x0301
	tagTableSize  = 0x0302
	tagRow        = 0x0303
	tagPackedRow  = 0x0304
	tagNumbered   = 0x0333
	tagNumberedAt = 0x0334
	tagException  = 0x0401
	tagErrorText  = 0x0402
	tagDump       = 0x0403
	tagStatus     = 0x0420
	tagReplyStart = 0x0500
	tagDeepBound  = 0x3c02
	tagDeepPiece  = 0x3c05
	tagEnd        = 0xffff
)

type field struct {
	tag   uint16
	value []byte
}

func parseFields(message []byte, prefix int) ([]field, error) {
	var fields []field
	for at := prefix; at+6 <= len(message); {
		tag := binary.BigEndian.Uint16(message[at+2:])
		if tag == tagEnd {
			return fields, nil
		}
		end := at + 6 + int(binary.BigEndian.Uint16(message[at+4:]))
		if end > len(message) {
			break
		}
		fields = append(fields, field{tag, message[at+6 : end]})
		at = end
	}
	return nil, errors.New("message is cut off")
}

// request is a decoded call. Scalars and flat rows stay as they were sent.
type request struct {
	function string
	scalars  map[string][]byte
	flat     map[string][][]byte
	deep     map[string][]values
}

func parseRequest(message []byte) (request, error) {
	fields, err := parseFields(message, 4)
	r := request{scalars: map[string][]byte{}, flat: map[string][][]byte{}, deep: map[string][]values{}}
	var name string
	var document []byte
	for _, f := range fields {
		switch f.tag {
		case tagFunction:
			r.function = fromChars(f.value)
		case tagName, tagTable:
			name = fromChars(f.value)
		case tagValue:
			r.scalars[name] = f.value
		case tagRow, tagPackedRow:
			r.flat[name] = append(r.flat[name], f.value)
		case tagDeepPiece:
			document = append(document, f.value...)
		case tagDeepBound:
			if document != nil {
				err = errors.Join(err, r.addDeepTable(document))
			}
			document = nil
		}
	}
	return r, err
}

func (r request) addDeepTable(document []byte) error {
	var table struct {
		XMLName xml.Name
		Items   []struct {
			Fields []struct {
				XMLName xml.Name
				Text    string `xml:",chardata"`
			} `xml:",any"`
		} `xml:"item"`
	}
	if err := xml.Unmarshal(document, &table); err != nil {
		return err
	}
	for _, item := range table.Items {
		row := values{}
		for _, f := range item.Fields {
			row[f.XMLName.Local] = f.Text
		}
		r.deep[table.XMLName.Local] = append(r.deep[table.XMLName.Local], row)
	}
	return nil
}

// reply builds a message for the client.
type reply struct {
	bytes   []byte
	lastTag uint16
	// final is set if the session ends once the reply is sent.
	final bool
}

func newReply() *reply { return &reply{bytes: []byte{5, 0, 0, 0}, lastTag: tagReplyStart} }

func success() *reply { return newReply().add(tagStatus, make([]byte, 4)) }

func exception(key string) *reply { return newReply().add(tagException, toChars(key, 0)) }

func dump(id, text string) *reply {
	r := newReply().add(tagDump, toChars(id, 0)).add(tagErrorText, toChars(text, 0))
	r.final = true
	return r
}

func (r *reply) add(tag uint16, value []byte) *reply {
	r.bytes = binary.BigEndian.AppendUint16(r.bytes, r.lastTag)
	r.bytes = binary.BigEndian.AppendUint16(r.bytes, tag)
	r.bytes = binary.BigEndian.AppendUint16(r.bytes, uint16(min(len(value), 0xffff)))
	if len(value) >= 0xffff {
		r.bytes = binary.BigEndian.AppendUint32(r.bytes, uint32(len(value)))
	}
	r.bytes, r.lastTag = append(r.bytes, value...), tag
	return r
}

func (r *reply) finish() []byte { return append(r.add(tagEnd, nil).bytes, 0xff, 0xff) }

func (r *reply) scalar(name string, value []byte) *reply {
	return r.add(tagName, toChars(name, 0)).add(tagValue, value)
}

func (r *reply) flatTable(name string, rows ...[]byte) *reply {
	width := 0
	if len(rows) > 0 {
		width = len(rows[0])
	}
	size := binary.BigEndian.AppendUint64(nil, uint64(width)<<32|uint64(len(rows)))
	r.add(tagTable, toChars(name, 0)).add(tagTableSize, size)
	for _, row := range rows {
		r.add(tagRow, row)
	}
	return r
}

// numberedTable sends an empty table that has a number in place of a name.
func (r *reply) numberedTable(number int) {
	descriptor := make([]byte, 12)
	binary.BigEndian.PutUint32(descriptor[4:], uint32(number))
	r.add(tagNumbered, descriptor).add(tagNumberedAt, nil)
}

func (r *reply) deepTable(p Parameter, rows []values) {
	document := fmt.Appendf(nil, "<%s>", p.Name)
	for _, row := range rows {
		document = append(document, "<item>"...)
		for _, f := range p.Fields {
			document = fmt.Appendf(document, "<%s>", f.Name)
			document = appendXMLText(document, row[f.Name])
			document = fmt.Appendf(document, "</%s>", f.Name)
		}
		document = append(document, "</item>"...)
	}
	document = fmt.Appendf(document, "</%s>", p.Name)
	r.bytes = slices.Grow(r.bytes, len(document)+len(document)/1024+1024)
	r.add(tagDeepBound, nil)
	for piece := range slices.Chunk(document, 16<<10) {
		r.add(tagDeepPiece, piece)
	}
	r.add(tagDeepBound, nil)
}

// appendXMLText works on bytes, unlike xml.EscapeText, which would repair the
// broken text that a test wants delivered.
func appendXMLText(b []byte, text string) []byte {
	b = slices.Grow(b, len(text)+len(text)/64+1024)
	for _, c := range []byte(text) {
		if c == '&' || c == '<' || c == '>' || c < ' ' && c != '\n' {
			b = fmt.Appendf(b, "&#%d;", c)
		} else {
			b = append(b, c)
		}
	}
	return b
}

// toChars encodes text as an ABAP character field of at least the given length.
func toChars(text string, length int) []byte {
	var buffer [lineWidth]uint16
	units := appendUnits(buffer[:0], text)
	b := make([]byte, 0, 2*max(len(units), length))
	for _, unit := range units {
		b = binary.LittleEndian.AppendUint16(b, unit)
	}
	for len(b) < 2*length {
		b = append(b, ' ', 0)
	}
	return b
}

func fromChars(b []byte) string {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(b[2*i:])
	}
	return strings.TrimRight(string(utf16.Decode(units)), " ")
}

func toInt4(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
