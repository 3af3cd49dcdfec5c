package table

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

func packageOf(t testing.TB, data []byte, types ...record.Type) source.Package {
	l := layout{Op: record.Load}
	for i, typ := range types {
		l.Columns = append(l.Columns, record.Column{Name: strings.Repeat("C", i+1), Type: typ})
	}
	context, err := json.Marshal(l)
	if err != nil {
		t.Fatal(err)
	}
	return source.Package{Header: source.Header{Format: Format, Context: context}, Data: data}
}

var (
	keyless = Decoder{source.Settings{NoKey: true}}
	text    = record.Type{Kind: record.Text}
)

func TestEveryCellComesBack(t *testing.T) {
	cell := rapid.Ptr(rapid.StringOfN(rapid.RuneFrom([]rune("\\N\t\n\r\x08\x0b\x00 aé🚚")), 0, 4, -1), true)
	rapid.Check(t, func(rt *rapid.T) {
		columns := rapid.IntRange(1, 4).Draw(rt, "columns")
		want := rapid.SliceOfN(rapid.SliceOfN(cell, columns, columns), 1, 8).Draw(rt, "rows")
		want = slices.Repeat(want, rapid.IntRange(1, 60).Draw(rt, "times"))
		var rows Rows
		for _, row := range want {
			for _, cell := range row {
				if cell == nil {
					rows = rows.Add(nil)
				} else {
					rows = rows.Add(append([]byte{}, *cell...))
				}
			}
			rows = rows.End()
		}
		got, err := keyless.Decode(packageOf(t, rows, slices.Repeat([]record.Type{text}, columns)...), nil)
		if err != nil || got.Rows.Len() != len(want) {
			rt.Fatalf("%v, %v", got, err)
		}
		for i, row := range want {
			for j, cell := range row {
				if value, present := got.Rows.Spelt(i, j); present != (cell != nil) || present && value != *cell {
					rt.Fatalf("cell %d of row %d of %q is %q, %v", j, i, rows, value, present)
				}
			}
		}
	})
}

func TestBrokenRowsAreRefusedUnquoted(t *testing.T) {
	for _, data := range []string{"secret\n", "a\tb\tsecret\n", "a\tsecret", "a\tb\nsecret\nc\td\te\n", "\n\n\n"} {
		if _, err := keyless.Decode(packageOf(t, []byte(data), text, text), nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	p := packageOf(f, nil, text, record.Type{Kind: record.Decimal, Precision: 5, Scale: 2}, record.Type{Kind: record.Date})
	f.Add([]byte(p.Context), []byte("a\\tb\t1.25-\t20260231\n\t\\N\t\\\n"))
	f.Fuzz(func(t *testing.T, context, data []byte) {
		before := bytes.Clone(data)
		got, err := keyless.Decode(source.Package{Header: source.Header{Format: Format, Context: context}, Data: data}, nil)
		if !bytes.Equal(before, data) {
			t.Fatal("the package has been changed")
		}
		if err == nil && got.Rows != nil && got.Rows.Len() != bytes.Count(data, []byte{'\n'}) {
			t.Fatalf("%d rows from %q", got.Rows.Len(), data)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	const repeats = 12
	row := strings.Repeat("0000004711\t1234.50\t2026-03-14\t\\N\t", repeats)
	p := packageOf(b, bytes.Repeat([]byte(row[:len(row)-1]+"\n"), 20_000),
		slices.Repeat([]record.Type{text, {Kind: record.Decimal, Precision: 15, Scale: 2}, {Kind: record.Date}, text}, repeats)...)
	b.SetBytes(int64(len(p.Data)))
	for b.Loop() {
		if _, err := keyless.Decode(p, nil); err != nil {
			b.Fatal(err)
		}
	}
}
