package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spile-agent/spile/source/envelope"
)

// What SAP wraps its JSON results in is not known, so they are searched at any depth.

// findKey returns the first array under a key.
func findKey(text []byte, key string) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil
		}
		name, _ := token.(string)
		after := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n:")
		if strings.EqualFold(name, key) && bytes.HasPrefix(after, []byte("[")) {
			var array json.RawMessage
			_ = decoder.Decode(&array) // a cut-off array is no array
			return array
		}
	}
}

// node is a JSON object or array, with only its scalars.
type node struct {
	// fields has its keys in upper case, and is nil for an array.
	fields map[string]envelope.Scalar
	items  []envelope.Scalar
}

func (n node) text(key string) string { return string(n.fields[key]) }

// nodes returns every object and array of a JSON text, each before those in it.
func nodes(text json.RawMessage) (all []node) {
	if !json.Valid(text) {
		return nil
	}
	// The text is valid, so no token fails, and its depth is bounded.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var read func() (s envelope.Scalar, isScalar bool)
	read = func() (envelope.Scalar, bool) {
		token, _ := decoder.Token()
		open, nests := token.(json.Delim)
		if token == nil {
			return "", true
		} else if !nests {
			return envelope.Scalar(fmt.Sprint(token)), true
		}
		at := len(all)
		if all = append(all, node{}); open == '{' {
			all[at].fields = map[string]envelope.Scalar{}
		}
		for decoder.More() {
			var key envelope.Scalar
			if open == '{' {
				key, _ = read()
			}
			if s, isScalar := read(); isScalar && open == '{' {
				all[at].fields[strings.ToUpper(string(key))] = s
			} else if isScalar {
				all[at].items = append(all[at].items, s)
			}
		}
		_, _ = decoder.Token()
		return "", false
	}
	read()
	return all
}
