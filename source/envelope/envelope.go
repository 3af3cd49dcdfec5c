// Package envelope decodes the packages of SAP's ABAP Pipeline Engine: a JSON
// envelope whose Body is CSV.
package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/internal/jsonstring"
)

// Format is this decoder's name in a [source.Header].
const Format = "pipeline"

// Context is what a package's header tells the decoder.
type Context struct {
	// Definition is the entity's columns, as the metadata browser gave them.
	Definition []Column `json:"definition,omitempty"`
	// Plain is set in a read that holds no changes, whatever its rows are marked as.
	Plain bool `json:"plain,omitempty"`
}

// Scalar is a JSON string, number or boolean, as text. Releases differ in which they send.
type Scalar string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case 'n':
	default:
		*s = Scalar(data)
	}
	return nil
}

// IsSet tells whether s is a flag that is on.
func (s Scalar) IsSet() bool {
	return strings.EqualFold(string(s), "X") || strings.EqualFold(string(s), "true")
}

// number returns 0 for a blank, and -1 for what is no number.
func (s Scalar) number() int {
	text := strings.TrimSpace(string(s))
	n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil && text != "" {
		return -1
	}
	return n
}

// envelope is a package but for its Body, which is left as JSON spells it.
type envelope struct {
	Encoding   string
	Wireformat string
	Attributes *attributes
	// Body is always empty: declaring it refuses one that is no string.
	Body string
	body []byte
}

type attributes struct {
	LastBatch Scalar `json:"message.lastBatch"`
	Metadata  []struct {
		Field *Column
		Column
	}
	ABAP struct {
		Kind   string
		Fields []field
	}
}

// field is a column of the CSV.
type field struct {
	Name, Type, Kind string
	Length, Decimals Scalar
}

func parse(data []byte) (*envelope, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	start, end, err := findBody(data)
	if err != nil {
		return nil, err
	}
	e := &envelope{body: data[start:end]}
	if err := json.Unmarshal(slices.Concat(data[:start], data[end:]), e); err != nil {
		return nil, fmt.Errorf("the envelope is cut off or is not valid JSON: %w", err)
	}
	if e.Attributes == nil {
		return nil, errors.New("this is no pipeline envelope: it has no Attributes")
	}
	switch abap := &e.Attributes.ABAP; {
	case strings.EqualFold(abap.Kind, "Element"):
		abap.Fields, e.body = nil, nil
	case len(e.body) == 0:
	case len(abap.Fields) == 0:
		return nil, errors.New("the envelope has a Body but no Fields")
	case e.Encoding != "" && !strings.EqualFold(e.Encoding, "csv"):
		return nil, fmt.Errorf("the envelope's Encoding is %q, and only csv can be read", e.Encoding)
	}
	return e, nil
}

// findBody returns where the text of the Body lies. encoding/json cannot be
// given it: SAP leaves control characters and broken UTF-8 in it, which must be
// kept and counted, and it is nearly all of the package.
func findBody(data []byte) (start, end int, err error) {
	depth, isKey, inBody := 0, false, false
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			depth++
			isKey = depth == 1
		case '}', ']':
			depth--
		case ',':
			isKey = depth == 1
		case '"':
			from := i + 1
			if i = jsonstring.End(data, from); i < 0 {
				return 0, 0, errors.New("the envelope is cut off: it ends inside a string")
			}
			switch {
			case isKey:
				isKey, inBody = false, bytes.EqualFold(data[from:i], []byte("Body"))
			case inBody && start > 0:
				return 0, 0, errors.New("the envelope has more than one Body")
			case inBody && depth == 1:
				start, end = from, i
			}
		}
	}
	return start, end, nil
}

// Peek tells whether a package holds rows, and whether it calls itself the
// last. One that cannot be read counts as holding rows.
func Peek(data []byte) (rows, last bool) {
	e, err := parse(data)
	if err != nil {
		return true, false
	}
	return len(e.body) > 0, e.Attributes.LastBatch.IsSet()
}

// Decoder is [source.Source.Decode] for envelopes.
type Decoder struct{ Settings source.Settings }

// Decode turns a package into rows.
func (d Decoder) Decode(p source.Package, known *record.Schema) (source.Decoded, error) {
	if p.Format != Format {
		return source.Decoded{}, fmt.Errorf("packages of format %q cannot be read here", p.Format)
	}
	var context Context
	if p.Context != nil {
		if err := json.Unmarshal(p.Context, &context); err != nil {
			return source.Decoded{}, err
		}
	}
	e, err := parse(p.Data)
	if err != nil {
		return source.Decoded{}, err
	}
	out := source.Decoded{Last: e.Attributes.LastBatch.IsSet()}
	switch layout, err := d.layout(e, context.Definition, known); {
	case err == nil:
		out.Rows, err = readBody(e.body, layout, context.Plain)
		return out, err
	case len(e.Attributes.ABAP.Fields) > 0:
		return source.Decoded{}, err
	}
	// With no Fields, the definition only stands in for the columns of an empty entity.
	return out, nil
}
