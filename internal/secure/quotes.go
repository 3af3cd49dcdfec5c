package secure

import (
	"github.com/spile-agent/spile/internal/lazy"
)

// Said marks a server's own words in an error, where they may tell of a row.
func Said(words string) string {
	if words == "" {
		return ""
	}
	return "“" + words + "”"
}

const inQuotes = `"(?:\\.|[^"\\])*"?`

// A server's words may hold any mark, so they reach to the last one. An apostrophe opens nothing.
var quoted = lazy.Regexp(`(?s)(\b(?:column|relation|constraint|entity|entity set|subscriber) ` + inQuotes + `)|` + inQuotes + `|“.*”|“.*|\B'(?:\\.|''|[^'\\])*'?`)

// WithoutValues returns an error's text for those who may not see rows: what it has in
// quotes, other than a name, and what was [Said], gives way to an ellipsis.
func WithoutValues(text string) string {
	return quoted().ReplaceAllStringFunc(text, func(match string) string {
		if quoted().FindStringSubmatch(match)[1] != "" {
			return match
		}
		return "“…”"
	})
}
