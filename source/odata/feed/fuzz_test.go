package feed_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source/odata/feed"
)

func addPages(f *testing.F) {
	f.Add(`{"d":{"results":[{"__metadata":{"uri":"x"},"Id":"1","Note":"a\"\u00e9"},{"Note":null,"Id":"2"}],"__next":"n"}}`)
	f.Add(`{"d":{"__delta":"t","results":[ { "Id" : "1", "Note" : "", "M":"D", "N":"-1", "Place":{"City":"x"}, "to":[1,{}] } ]}}`)
	f.Add(`{"d":[{"Id":"\ud83d","Note":"b","Place":null}]}`)
	f.Add(`{"d":{"results":[]}}`)
	f.Add(`{"d":{"results":[{"__metadata":{},"Id":"1","M":"U","N":1,"Note":"\n","Place":{"City":"x"}},{"Place":null,"Id":"2","M":"D","to":[{}]}]}}`)
	f.Add(`{"error":{"code":"X"}}`)
}

// members reads an object with encoding/json. It returns nil for a name that comes
// twice, of which parsers may keep either.
func members(text []byte) (object map[string]json.RawMessage) {
	d := json.NewDecoder(bytes.NewReader(text))
	if open, _ := d.Token(); open != json.Delim('{') || !json.Valid(text) {
		return nil
	}
	for object = map[string]json.RawMessage{}; d.More(); {
		token, _ := d.Token()
		name, _ := token.(string)
		var value json.RawMessage
		if d.Decode(&value) != nil || object[name] != nil {
			return nil
		}
		object[name] = value
	}
	return object
}

// referencePage reads what encoding/json takes for a plain page.
func referencePage(page string) (rows []json.RawMessage, links feed.Links, ok bool) {
	outer := members([]byte(page))
	inner := members(outer["d"])
	link := func(name string, into *string) bool {
		return inner[name] == nil || json.Unmarshal(inner[name], into) == nil
	}
	ok = len(outer) == 1 && inner["error"] == nil && utf8.ValidString(page) && json.Unmarshal(inner["results"], &rows) == nil && rows != nil &&
		link("__next", &links.Next) && link("__delta", &links.Delta)
	return rows, links, ok
}

func FuzzEachRow(f *testing.F) {
	addPages(f)
	f.Fuzz(func(t *testing.T, page string) {
		var rows []json.RawMessage
		var links feed.Links
		var err error
		fixture.Bounded(t, len(page), func() {
			links, err = feed.EachRow(iotest.HalfReader(strings.NewReader(page)), func(row []byte) error {
				rows = append(rows, bytes.Clone(row))
				return nil
			})
		})
		if err == nil && !json.Valid([]byte(page)) {
			t.Fatal("it took a page that is not JSON")
		}
		want, wantLinks, ok := referencePage(page)
		if ok && (err != nil || links != wantLinks || !slices.EqualFunc(rows, want, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })) {
			t.Fatalf("got %s, %q, %v; want %s, %q", rows, links, err, want, wantLinks)
		}
	})
}

// A recording can hold anything, so the decoder gets unchecked bytes too.
func FuzzDecodeAnyBytes(f *testing.F) {
	addPages(f)
	f.Fuzz(func(t *testing.T, page string) {
		var b *record.Batch
		var err error
		fixture.Bounded(t, len(page), func() {
			b, err = decodePage(page, len(page)%2 == 0, mode, counter,
				feed.Property{Path: "Note", Type: "Edm.String"}, feed.Property{Path: "Place/City", Type: "Edm.String"})
		})
		if err == nil {
			fixture.Sound(t, b)
		}
	})
}

// referenceRow reads a row whose Id and Note are both sound text.
func referenceRow(row []byte) (cells [2]string, ok bool) {
	object := members(row)
	for i, name := range []string{"Id", "Note"} {
		value := object[name]
		if !bytes.HasPrefix(value, []byte(`"`)) || json.Unmarshal(value, &cells[i]) != nil || strings.ContainsRune(cells[i], utf8.RuneError) {
			return cells, false
		}
	}
	return cells, len(cells[0]) <= record.MaxKeySize
}

func FuzzDecodeAgreesWithJSON(f *testing.F) {
	f.Add(`{"__metadata":{"uri":"x\"}"},"Id":"1","Note":"a\\\u00e9\ud83d\ude9a"}`, `{ "Note" : "" , "to":[1,{"Id":"3"}], "I\u0064" : "2" }`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var cutter feed.Cutter
		var want [][2]string
		for _, row := range [][]byte{[]byte(first), []byte(second)} {
			if cells, ok := referenceRow(row); ok {
				cutter.Add(bytes.TrimSpace(row))
				want = append(want, cells)
			}
		}
		page := string(cutter.Cut())
		var b *record.Batch
		var err error
		fixture.Bounded(t, len(page), func() { b, err = decodePage(page, false, feed.Property{Path: "Note", Type: "Edm.String"}) })
		fixture.Check(t, err)
		got := make([][2]string, b.Len())
		for row := range got {
			for i, c := range b.Schema.Columns {
				got[row][i], _ = b.Vectors[i].Format(row, c.Type)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzValue(f *testing.F) {
	types := strings.Fields("String Int32 Int64 Double Decimal DateTime DateTimeOffset Time Guid Binary Boolean")
	for i, value := range []string{
		"a", "-7", "9223372036854775807", "1.5E+3", "-12.50", "/Date(1773446400000)/", "/Date(1773480600123+0000)/",
		"PT9H30M00.0S", "0a1b2c3d-0000-1111-2222-333344445555", "CgD/AA==", "true",
	} {
		f.Add(uint8(i), int8(16), int8(2), value)
	}
	f.Fuzz(func(t *testing.T, which uint8, size, scale int8, value string) {
		p := feed.Property{
			Path: "V", Type: "Edm." + types[int(which)%len(types)], DateOnly: scale%2 == 0,
			Precision: int(size), MaxLength: int(size), Scale: int(scale),
		}
		quoted, err := json.Marshal(value)
		fixture.Check(t, err)
		var b *record.Batch
		fixture.Bounded(t, len(quoted), func() {
			b, err = decodePage(`{"d":{"results":[{"Id":"1","V":`+string(quoted)+`}]}}`, false, p)
		})
		if err != nil {
			if p.Type != "Edm.Decimal" || size >= 0 && scale >= 0 {
				t.Fatalf("a value of a sound type stopped its package: %v", err)
			}
			return
		}
		fixture.Sound(t, b)
		// Only an initial value, which has no digit but 0, may become null unreported.
		_, present := b.Vectors[1].Format(0, b.Schema.Columns[1].Type)
		if !present && b.Rejected[0] == 0 && strings.ContainsAny(value, "123456789") {
			t.Fatalf("%s: %q became null, and is no reject", p.TypeName(), value)
		}
	})
}
