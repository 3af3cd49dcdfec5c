package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/internal/jsonstring"
)

// Format is this decoder's name in a [source.Header].
const Format = "odata"

// Context is what a package's header tells the decoder.
type Context struct {
	Properties []Property `json:"properties"`
	// Key names columns. It is empty where the service's own cannot be used.
	Key []string `json:"key,omitempty"`
	// Omitted names the columns that are not read.
	Omitted []string `json:"omitted,omitempty"`
	// Delta is set where the rows are changes.
	Delta bool `json:"delta,omitempty"`
}

// Decoder is [source.Source.Decode] for pages.
type Decoder struct{ Settings source.Settings }

// slot is a property and the place of its column, or -1.
type slot struct {
	Property
	column int
	spell  respell
	// label is what usually stands before its value.
	label []byte
	// row is the last that had the property.
	row int
}

func (d Decoder) layout(c Context, known *record.Schema) (*record.Schema, []slot, error) {
	var columns []record.Column
	slots := make([]slot, len(c.Properties))
	for i, p := range c.Properties {
		if slots[i] = (slot{Property: p, column: -1, label: []byte(`"` + p.Path + `":`)}); p.Role != "" {
			continue
		}
		column, spell, err := p.column(d.Settings.TimeOfDay)
		if err != nil {
			return nil, nil, err
		}
		column.Type = known.Widest(column)
		slots[i].column, slots[i].spell, columns = len(columns), spell, append(columns, column)
	}
	schema, err := d.Settings.Schema(columns, c.Key)
	return schema, slots, err
}

// Schema returns what packages with the given context decode to.
func (d Decoder) Schema(c Context) (*record.Schema, error) {
	schema, _, err := d.layout(c, &record.Schema{})
	return schema, err
}

// Decode turns a package into rows.
func (d Decoder) Decode(p source.Package, known *record.Schema) (out source.Decoded, err error) {
	r := rowReader{scanner: scanner{data: p.Data}, byPath: map[string]int{}}
	if err := json.Unmarshal(p.Context, &r.Context); err != nil {
		return out, fmt.Errorf("the package's header has no properties: %w", err)
	}
	if r.schema, r.slots, err = d.layout(r.Context, known); err != nil {
		return out, err
	}
	rowBytes := 1
	for i, s := range r.slots {
		r.byPath[s.Path], rowBytes = i, rowBytes+len(s.Path)+len(`"":"1234",`)
	}
	r.builder = record.NewRowBuilder(r.schema, len(p.Data)/rowBytes+1, len(p.Data))
	if !r.skipText([]byte(pageStart)) {
		return out, errors.New("the package does not start with " + pageStart)
	}
	for more := r.peek() != ']'; more; more = r.skip(',') {
		if err := r.readRow(); err != nil {
			return out, err
		}
	}
	if !r.skip(']') || !r.skip('}') || !r.skip('}') || r.peek() != 0 {
		return out, errors.New("the package does not end with " + pageEnd)
	}
	out.Omitted = r.Omitted
	out.Rows, err = r.builder.Batch()
	return out, err
}

type rowReader struct {
	Context
	scanner
	schema  *record.Schema
	slots   []slot
	byPath  map[string]int
	builder *record.RowBuilder

	row, next, present int // the row in hand, the slot that is likely next, and how many it has had
	mode, counter      []byte
	text, scratch      []byte
	nullKey            string // a text of the row's key that is null
}

func (r *rowReader) readRow() error {
	r.row, r.next, r.present, r.mode, r.counter = r.row+1, 0, 0, r.mode[:0], r.counter[:0]
	r.nullKey = ""
	err := r.readObject("")
	if err == nil {
		err = r.endRow()
	}
	if err != nil {
		return fmt.Errorf("row %d: %w", r.row, err)
	}
	return nil
}

// readObject reads the properties whose paths start with prefix.
func (r *rowReader) readObject(prefix string) error {
	if !r.skip('{') {
		return errors.New("it has no object where one belongs")
	}
	for more := r.peek() != '}'; more; more = r.skip(',') {
		if err := r.readMember(prefix); err != nil {
			return err
		}
	}
	if !r.skip('}') {
		return errSyntax
	}
	return nil
}

func (r *rowReader) readMember(prefix string) error {
	if prefix != "" || r.next == len(r.slots) || !r.skipText(r.slots[r.next].label) {
		if r.skipText([]byte(`"__metadata":`)) {
			_, err := r.value()
			return err
		}
		name, err := r.value()
		if err != nil || name[0] != '"' || !r.skip(':') {
			return errSyntax
		}
		if name, err = r.unescape(name[1 : len(name)-1]); err != nil {
			return err
		}
		i, known := r.byPath[prefix+string(name)]
		if !known {
			return r.readOther(prefix + string(name) + "/")
		}
		r.next = i
	}
	r.next++
	return r.readValue(&r.slots[r.next-1])
}

// readOther reads a complex property. It skips a navigation property, and one
// that is newer than $metadata, which the next round notices.
func (r *rowReader) readOther(prefix string) error {
	null := r.peek() == 'n'
	for i := range r.slots {
		if s := &r.slots[i]; strings.HasPrefix(s.Path, prefix) {
			if !null {
				return r.readObject(prefix)
			}
			r.have(s)
		}
	}
	_, err := r.value()
	return err
}

func (r *rowReader) have(s *slot) {
	if s.row != r.row {
		s.row, r.present = r.row, r.present+1
	}
}

func (r *rowReader) unescape(text []byte) (_ []byte, err error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return text, nil
	}
	r.text, _, err = jsonstring.Unescape(r.text[:0], text, 2*len(text))
	return r.text, err
}

func (r *rowReader) readValue(s *slot) error {
	text, err := r.value()
	if err != nil {
		return err
	}
	r.have(s)
	switch text[0] {
	case 'n':
		if s.Type == "Edm.String" && slices.Contains(r.schema.Key, s.column) {
			r.nullKey = s.Path
		}
		return nil
	case '{', '[':
		return fmt.Errorf("%s is not a single value", s.Path)
	case '"':
		if text, err = r.unescape(text[1 : len(text)-1]); err != nil {
			return err
		}
	}
	switch {
	case s.Role == ChangeMode:
		r.mode = append(r.mode[:0], text...)
	case s.Role == Counter:
		r.counter = append(r.counter[:0], text...)
	case s.spell != nil:
		r.scratch = slices.Grow(r.scratch[:0], 3*len(text)+16)
		r.builder.Set(s.column, s.spell(r.scratch, text))
	default:
		r.builder.Set(s.column, text)
	}
	return nil
}

// endRow reads what happened to the row. The counter is a sign, not a sequence.
func (r *rowReader) endRow() error {
	mode, counter := string(bytes.TrimSpace(r.mode)), string(bytes.TrimSpace(r.counter))
	zero, op := counter == "" || counter == "0", record.Load
	switch negative := counter == "-1" || counter == "1-"; {
	case mode == "U" && negative:
		r.builder.Skip() // the old image, which the new one replaces
		return nil
	case mode == "D" && r.nullKey != "":
		return fmt.Errorf("it is a delete, and its key %s is null", r.nullKey)
	case mode == "D" && (negative || zero):
		op = record.Delete
	case mode != "" && mode != "C" && mode != "U" || counter != "1" && !zero:
		return fmt.Errorf("change mode %.20q with counter %.20q is not known; a provider that sends differences cannot be replicated by key", r.mode, r.counter)
	case r.Delta:
		op = record.Update
	}
	for i := 0; r.present < len(r.slots) && i < len(r.slots); i++ {
		s := &r.slots[i]
		if s.row != r.row && (op != record.Delete && (s.Role == "" || r.Delta) || slices.Contains(r.schema.Key, s.column)) {
			return fmt.Errorf("it lacks the property %s, which $metadata has", s.Path)
		}
	}
	return r.builder.End(op)
}
