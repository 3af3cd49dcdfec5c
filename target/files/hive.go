package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
)

const nullName = "__HIVE_DEFAULT_PARTITION__"

// folderName spells one level of a partition's path, with its slash.
func (o Output) folderName(c record.Column, value string, present bool) string {
	text := escape(value)
	switch {
	case !present, value == "" && o.Format.Spark: // Spark refuses a folder with no value
		text = nullName
	case slices.Contains([]string{nullName, "NULL"}, strings.ToUpper(text)):
		// Readers take these words for null, unless a letter is escaped.
		text = fmt.Sprintf("%%%02X%s", text[0], text[1:])
	}
	return escape(c.Name) + "=" + text + "/"
}

// escape writes as %XX what Hive's readers expect so, and what any common file system refuses.
func escape(s string) string {
	var out strings.Builder
	for i, c := range []byte(s) {
		if c <= ' ' || c == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^<>|`, c) >= 0 || c == '.' && i == len(s)-1 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
