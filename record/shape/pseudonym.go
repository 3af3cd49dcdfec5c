package shape

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
)

// Secret is the key of all pseudonyms.
type Secret []byte

// Clear returns the columns of a schema that are to be pseudonyms and are not.
func Clear(s *record.Schema, names []string) (positions []int) {
	for i, c := range s.Columns {
		if !c.Pseudonym && has(names, c.Origin()) {
			positions = append(positions, i)
		}
	}
	return positions
}

// Pseudonymize replaces each value of the named columns with the HMAC-SHA-256
// of its text, in hex. Null and empty text stay as they are. A value that could
// not be converted is hashed as it was sent, and is no reject.
func Pseudonymize(b *record.Batch, names []string, secret Secret) (*record.Batch, error) {
	positions := Clear(b.Schema, names)
	if positions == nil {
		return b, nil
	}
	mac, sum, digits := hmac.New(sha256.New, secret), make([]byte, 0, sha256.Size), make([]byte, 0, 2*sha256.Size)
	add := func(to *record.Vector, text []byte) int32 {
		if len(text) > 0 {
			mac.Reset()
			mac.Write(text)
			text = hex.AppendEncode(digits, mac.Sum(sum))
		}
		to.Blobs.Add(text)
		return int32(to.Values() - 1)
	}
	schema := &record.Schema{Columns: slices.Clone(b.Schema.Columns), Key: b.Schema.Key}
	for _, i := range positions {
		c, v := &schema.Columns[i], &b.Vectors[i]
		if c.Type.Kind == record.Timestamp && slices.Contains(schema.Key, i) {
			return nil, fmt.Errorf("%s is a timestamp in the key, and its pseudonym might not tell two rows apart", c.Name)
		}
		// Each value is hashed once, and is then at its index + 1.
		out, hashed := record.Vector{Index: make([]int32, b.Len())}, make([]int32, v.Values())
		for row, at := range v.Index {
			raw, rejected := b.Rejection(row, i)
			switch {
			case rejected:
				out.Index[row] = add(&out, bytes.TrimRight([]byte(raw), " "))
			case at == record.Null:
				out.Index[row] = record.Null
			case hashed[at] == 0:
				hashed[at] = add(&out, canonical(v, row, c.Type)) + 1
				fallthrough
			default:
				out.Index[row] = hashed[at] - 1
			}
		}
		*v, *c = out, record.Column{Name: c.Name, Source: c.Source, Type: record.Type{Kind: record.Text}, Pseudonym: true}
	}
	b.Rekey(schema)
	b.KeepRejects(func(column string) bool { return !has(names, column) })
	return b, nil
}

// canonical spells a value the same whatever its column's scale.
func canonical(v *record.Vector, row int, t record.Type) []byte {
	if t.IsText() && t.Kind != record.DecFloat {
		return v.Blobs.At(int(v.Index[row]))
	}
	text, _ := v.Format(row, t)
	if (t.Kind == record.Decimal || t.Kind == record.DecFloat) && strings.Contains(text, ".") && !strings.ContainsAny(text, "Ee") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return []byte(text)
}
