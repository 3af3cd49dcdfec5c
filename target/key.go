package target

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
)

var escaped = lazy.Regexp(`%[0-9A-F]{2}`)

// JoinKey joins the values of a key with `_`, as valid text that no other key has.
// What would be in the way of that is written as %XX: a byte that is no text, a
// `_` in a key of several values, and a `%` that would pass for such an escape.
func JoinKey(cells []string) string {
	var out []byte
	for i, cell := range cells {
		if i > 0 {
			out = append(out, '_')
		}
		for at := 0; at < len(cell); {
			r, size := utf8.DecodeRuneInString(cell[at:])
			if r == 0 || r == utf8.RuneError && size == 1 || r == '_' && len(cells) > 1 || r == '%' && escaped().MatchString(cell[at:min(at+3, len(cell))]) {
				out = fmt.Appendf(out, "%%%02X", cell[at])
			} else {
				out = append(out, cell[at:at+size]...)
			}
			at += size
		}
	}
	return string(out)
}

// SplitKey is the reverse of [JoinKey], for a key of n values. It returns another number of them for what is no such key.
func SplitKey(key string, n int) []string {
	cells := []string{key}
	if n > 1 {
		cells = strings.Split(key, "_")
	}
	for i, cell := range cells {
		if strings.Contains(cell, "%") {
			cells[i] = escaped().ReplaceAllStringFunc(cell, func(code string) string {
				raw, _ := hex.DecodeString(code[1:])
				return string(raw)
			})
		}
	}
	return cells
}

// KeyText returns a text value of a key as valid text that no other value has. A
// byte that is no text, or is zero, becomes U+FFFD and its two hex digits, and
// U+FFFD itself gets two hyphens.
func KeyText(cell string) string {
	if !strings.ContainsRune(cell, utf8.RuneError) && !strings.Contains(cell, "\x00") {
		return cell
	}
	var out strings.Builder
	for at, r := range cell {
		switch {
		case strings.HasPrefix(cell[at:], "\uFFFD"):
			out.WriteString("\uFFFD--")
		case r == 0 || r == utf8.RuneError:
			fmt.Fprintf(&out, "\uFFFD%02X", cell[at])
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// KeepKeysApart gives the text columns of a batch's key their [KeyText].
func KeepKeysApart(b *record.Batch) {
	for i, k := range b.Schema.Key {
		v := &b.Vectors[k]
		// What was no text has become U+FFFD, and only the key has the rest.
		if !b.Schema.Columns[k].Type.IsText() || !bytes.ContainsAny(v.Blobs.Data, "\uFFFD\x00") && !slices.Contains(v.Index, record.Null) {
			continue
		}
		*v = record.Vector{}
		for row := range b.Len() {
			v.Index = append(v.Index, int32(row))
			v.Blobs.Add([]byte(KeyText(b.Schema.SpellKey(b.Keys.At(row))[i])))
		}
	}
}
