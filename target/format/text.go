package format

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/spile-agent/spile/internal/lane"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// textEncoder puts head and tail around the rows, between before all but the first, and lineEnd after each.
type textEncoder struct {
	*Speller
	decoder                 *parquetw.Encoder
	head, tail              []byte
	between, lineEnd, named string
	// charset is nil for UTF-8.
	charset encoding.Encoding

	w     *bufio.Writer
	first bool
	// One of these is filled while the other is written.
	lines [2][]byte
}

func newText(o Options, columns []record.Column) (e *textEncoder, err error) {
	e = &textEncoder{decoder: parquetw.NewEncoder(), lineEnd: "\n", named: o.Encoding}
	switch o.Kind {
	case JSONLines:
		e.Speller = NewJSON(columns)
	case JSON:
		e.Speller, e.head, e.tail, e.between, e.lineEnd = NewJSON(columns), []byte("[\n"), []byte("\n]\n"), ",\n", ""
	default:
		var mark string
		if e.charset, mark, err = charset(o.Encoding); err != nil {
			return nil, err
		}
		var header []byte
		if e.Speller, header = newCSV(o, columns); o.NoHeader {
			header = nil
		}
		e.head, err = e.convert(append([]byte(mark), header...))
	}
	return e, err
}

// charset returns an encoding, or nil for UTF-8, and the byte order mark that its files start with.
func charset(name string) (e encoding.Encoding, mark string, err error) {
	switch name {
	case "utf-8", "utf8":
		return nil, "", nil
	case "utf-8-bom":
		return nil, "\uFEFF", nil
	case "utf-16":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\uFEFF", nil
	}
	if e, _ = ianaindex.IANA.Encoding(name); e == nil {
		return nil, "", fmt.Errorf("the encoding %q is not utf-8, utf-8-bom, utf-16, or a registered name such as windows-1252", name)
	}
	return e, "", nil
}

func (e *textEncoder) convert(text []byte) ([]byte, error) {
	if e.charset == nil {
		return text, nil
	}
	converted, err := e.charset.NewEncoder().Bytes(text)
	if err != nil {
		at := strings.IndexFunc(string(text), func(r rune) bool { _, err := e.charset.NewEncoder().String(string(r)); return err != nil })
		return nil, fmt.Errorf("the encoding %s has no %.1q; choose one that has, such as utf-8", e.named, text[max(at, 0):])
	}
	return converted, nil
}

func (e *textEncoder) start(w *bufio.Writer) error {
	e.w, e.first = w, true
	_, err := w.Write(e.head)
	return err
}

func (e *textEncoder) end() error {
	_, err := e.w.Write(e.tail)
	return err
}

func (e *textEncoder) overhead() int64 { return int64(len(e.head) + len(e.tail)) }

func (e *textEncoder) encode(parts []parquetw.Part, lo, hi int, limit int64, emit func(chunk) error) error {
	vectors, err := e.decoder.Decode(parts, e.columns, rowRange(lo, hi))
	if err != nil {
		return err
	}
	return e.spell(vectors, hi-lo, limit, emit)
}

func (e *textEncoder) spell(vectors []record.Vector, rows int, limit int64, emit func(chunk) error) (err error) {
	e.Take(vectors)
	var writing lane.Lane
	defer writing.Finish(&err)
	// A character grows at most fourfold in another encoding.
	enough := int(min(limit/4, 2*bufferSize))
	for row := 0; err == nil && row < rows; slices.Reverse(e.lines[:]) {
		first, lines := row, e.lines[0][:0]
		for ; row < rows; row++ {
			longer := append(e.AppendRow(append(lines, e.between...), row), e.lineEnd...)
			if len(longer) > enough && row > first {
				break
			}
			lines = longer
		}
		var text []byte
		e.lines[0] = lines
		if text, err = e.convert(lines); err == nil {
			c := chunk{row - first, int64(len(text)), func() error { return e.write(text) }}
			err = writing.Next(func() error { return emit(c) })
		}
	}
	return err
}

func (e *textEncoder) write(text []byte) error {
	if e.first {
		e.first, text = false, text[len(e.between):]
	}
	_, err := e.w.Write(text)
	return err
}
