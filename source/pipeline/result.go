package pipeline

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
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
func nodes(text json.RawMessage) []node {
	var object map[string]json.RawMessage
	var values []json.RawMessage
	all := []node{{}}
	if json.Unmarshal(text, &object) == nil {
		all[0].fields = map[string]envelope.Scalar{}
	} else if json.Unmarshal(text, &values) != nil {
		return nil
	}
	keys := slices.Sorted(maps.Keys(object))
	for _, key := range keys {
		values = append(values, object[key])
	}
	for i, value := range values {
		var s envelope.Scalar
		switch {
		case value[0] == '{' || value[0] == '[' || json.Unmarshal(value, &s) != nil:
			all = append(all, nodes(value)...)
		case object != nil:
			all[0].fields[strings.ToUpper(keys[i])] = s
		default:
			all[0].items = append(all[0].items, s)
		}
	}
	return all
}
