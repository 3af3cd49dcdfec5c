package jsonstring_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/source/internal/jsonstring"
)

func FuzzUnescape(f *testing.F) {
	for _, text := range []string{``, `a\n\"\\\/\r\t\b\f`, `\u00e9\ud83d\ude9a`, `\ud83d\u0041\ude9a`, `\u+041`, `\x`, `a\\" rest`, "raw\x01\xE9"} {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		data := []byte(`"` + text + `"`)
		end := jsonstring.End(data, 1)
		if end < 0 {
			if json.Valid(data) {
				t.Fatal("a valid string has no end")
			}
			return
		}
		var whole, pieces []byte
		var err, pieceErr error
		fixture.Bounded(t, len(data), func() {
			whole, _, err = jsonstring.Unescape(nil, data[1:end], len(data))
			for rest := data[1:end]; len(rest) > 0 && pieceErr == nil; {
				pieces, rest, pieceErr = jsonstring.Unescape(pieces, rest, 1+int(step))
			}
		})
		if (err == nil) != (pieceErr == nil) || !bytes.Equal(whole, pieces) {
			t.Fatalf("at once: %q, %v; in pieces: %q, %v", whole, err, pieces, pieceErr)
		}
		var want string
		switch wantErr := json.Unmarshal(data[:end+1], &want); {
		case wantErr != nil:
			// Control characters are the one thing that is let pass.
			if err == nil && !bytes.ContainsFunc(data[1:end], func(r rune) bool { return r < ' ' }) {
				t.Fatalf("got %q, and encoding/json says: %v", whole, wantErr)
			}
		case err != nil, utf8.Valid(whole) && string(whole) != want, !utf8.Valid(whole) && !strings.ContainsRune(want, utf8.RuneError):
			t.Fatalf("got %q, %v; want %q", whole, err, want)
		}
	})
}
