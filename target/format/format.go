// Package format writes rows as Parquet, CSV, JSON or JSON Lines, into one file or a series.
package format

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/parquetw"
)

// Kind is a file format, and its extension.
type Kind string

// The kinds.
const (
	Parquet   Kind = "parquet"
	CSV       Kind = "csv"
	JSON      Kind = "json"
	JSONLines Kind = "jsonl"
)

// ParseKind reads a kind's name, in any case.
func ParseKind(name string) (Kind, error) {
	switch kind := Kind(strings.ToLower(name)); kind {
	case Parquet, CSV, JSON, JSONLines:
		return kind, nil
	case "jsonlines", "ndjson":
		return JSONLines, nil
	}
	return "", fmt.Errorf("format %q is not known; known are parquet, csv, json, jsonl", name)
}

// KindOf returns the kind that a file's extension names, or else nothing.
func KindOf(name string) Kind {
	kind, _ := ParseKind(strings.TrimPrefix(path.Ext(name), "."))
	return kind
}

// Options says how files are written. What is not set has its default.
type Options struct {
	Kind  Kind
	Codec parquetw.Codec
	// Spark writes a time of day as microseconds since midnight.
	Spark bool

	// Delimiter is one character, or a name such as tab.
	Delimiter string
	NoHeader  bool
	Encoding  string
	// Spreadsheet puts a ' before text that begins like a formula.
	Spreadsheet bool
}

var delimiters = map[string]string{"comma": ",", "colon": ":", "pipe": "|", "semicolon": ";", "tab": "\t", `\t`: "\t"}

// Settle fills in the defaults, and fails where an option is wrong or is of another kind.
func (o *Options) Settle() error {
	switch o.Kind = cmp.Or(o.Kind, Parquet); {
	case o.Kind != Parquet && (o.Codec != "" && o.Codec != parquetw.None || o.Spark):
		return errors.New("compression and Spark compatibility are only for Parquet")
	case o.Kind != CSV && (o.Delimiter != "" || o.NoHeader || o.Encoding != "" || o.Spreadsheet):
		return errors.New("delimiter, header, encoding and spreadsheet are only for CSV")
	case o.Kind == Parquet:
		o.Codec = cmp.Or(o.Codec, parquetw.Zstd)
	case o.Kind == CSV:
		o.Delimiter, o.Encoding = cmp.Or(delimiters[strings.ToLower(o.Delimiter)], o.Delimiter, ","), cmp.Or(strings.ToLower(o.Encoding), "utf-8")
		if utf8.RuneCountInString(o.Delimiter) != 1 || strings.ContainsAny(o.Delimiter, "\"\r\n") {
			return fmt.Errorf("the delimiter %q is not comma, colon, pipe, semicolon, tab, or one character other than a quote or a line end", o.Delimiter)
		}
		_, _, err := charset(o.Encoding)
		return err
	}
	return nil
}

// Extension returns the end of a file's name, with its dot.
func (o Options) Extension() string { return "." + string(o.Kind) }
