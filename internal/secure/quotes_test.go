package secure

import (
	"fmt"
	"testing"
)

func TestWithoutValues(t *testing.T) {
	for text, want := range map[string]string{
		fmt.Sprintf("the key %q, so (A, B) is not unique", []string{`a"b\`, "“c"}): "the key [“…” “…”], so (A, B) is not unique",
		"SAP's engine says: " + Said("x” \"y\nz") + "; run `spile check`":          "SAP's engine says: “…”; run `spile check`",
		"GET /Orders('O''Neil') isn't there":                                       "GET /Orders(“…”) isn't there",
		`there is no column "NETWR" with "12.50"`:                                  `there is no column "NETWR" with “…”`,
		`cut off at "12`: "cut off at “…”",
		"cut off at “12": "cut off at “…”",
	} {
		if got := WithoutValues(text); got != want {
			t.Errorf("%s becomes %s, want %s", text, got, want)
		}
	}
}
