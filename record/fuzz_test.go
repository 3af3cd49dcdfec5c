package record_test

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
)

func fuzzTypes() []record.Type {
	return []record.Type{
		kind(record.Char), kind(record.Text), kind(record.DecFloat), kind(record.Binary), {Kind: record.Binary, Length: 2},
		kind(record.Boolean), kind(record.Int32), kind(record.Int64), decimal(9, 2), decimal(31, 14), kind(record.Float),
		kind(record.Date), kind(record.Timestamp), kind(record.TimeText), kind(record.TimeMillis), kind(record.TimeMicros),
	}
}

func fuzzCells() []string {
	return []string{
		"", "a\x00 ", "\xE9", "0A00", "X", "-12", " 250.75-", "1.5E+3", "1E999999", "99999999999999999999.123456789",
		"20260314", "2026-02-31", "20260314093000.1234567", "2026-03-14T09:30:00.5Z", "240000", "08:15:00",
	}
}

// exactly returns the value that a cell converts to, unless it is null or a reject.
func exactly(t *testing.T, of record.Type, cell string) (text string, ok bool) {
	t.Helper()
	schema := &record.Schema{Columns: []record.Column{{Name: "Value", Type: of}}}
	var b *record.Batch
	var err error
	fixture.Bounded(t, len(cell), func() { b, err = fixture.Batch(schema, fixture.Row{Op: record.Load, Cells: []string{cell}}) })
	fixture.Check(t, err)
	fixture.Sound(t, b)
	rejects := b.Rejects(0)
	if len(rejects) > 0 && rejects[0].Raw != cell {
		t.Fatalf("the reject of %q is %q", cell, rejects[0].Raw)
	}
	text, ok = b.Vectors[0].Format(0, b.Schema.Columns[0].Type)
	return text, ok && rejects == nil
}

func isExactNumber(of record.Type) bool {
	return of.Kind == record.Decimal || of.Kind == record.Int32 || of.Kind == record.Int64
}

func FuzzValue(f *testing.F) {
	types, plainNumber := fuzzTypes(), regexp.MustCompile(`^-?\d+(\.\d+)?([Ee][-+]?\d{1,3})?$`)
	for i := range types {
		for _, cell := range fuzzCells() {
			f.Add(uint8(i), cell)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, cell string) {
		of := types[int(which)%len(types)]
		text, ok := exactly(t, of, cell)
		// Microseconds are shown as a count, which is no ABAP spelling.
		if !ok || of.Kind == record.TimeMicros {
			return
		}
		if again, ok := exactly(t, of, text); !ok || again != text {
			t.Fatalf("%v: %q becomes %q, and that becomes %q", of, cell, text, again)
		}
		if isExactNumber(of) && plainNumber.MatchString(cell) && rational(cell).Cmp(rational(text)) != 0 {
			t.Fatalf("%v: %q becomes %q", of, cell, text)
		}
	})
}

// order compares two values as they are shown, by other means than keys do.
func order(t *testing.T, of record.Type, a, b string) int {
	switch {
	case isExactNumber(of), of.Kind == record.TimeMicros:
		return rational(a).Cmp(rational(b))
	case of.Kind == record.DecFloat:
		x, _, errX := big.ParseFloat(a, 10, 4096, big.ToNearestEven)
		y, _, errY := big.ParseFloat(b, 10, 4096, big.ToNearestEven)
		fixture.Check(t, cmp.Or(errX, errY))
		return x.Cmp(y)
	case of.Kind == record.Float:
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		fixture.Check(t, cmp.Or(errX, errY))
		return cmp.Compare(x, y)
	}
	return strings.Compare(a, b)
}

func FuzzKeyOrder(f *testing.F) {
	types, cells := fuzzTypes(), fuzzCells()
	for i := range types {
		for j := 1; j < len(cells); j++ {
			f.Add(uint8(i), cells[j], cells[j-1], "tail")
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, a, b, tail string) {
		of := types[int(which)%len(types)]
		key := []record.Type{of, kind(record.Text)}
		var got int
		fixture.Bounded(t, len(a)+len(b)+len(tail), func() { got = bytes.Compare(keyOf(t, key, a, tail), keyOf(t, key, b, "")) })
		x, okX := exactly(t, of, a)
		y, okY := exactly(t, of, b)
		// A key holds the seventh digit of a timestamp, which its value lacks.
		if !okX || !okY || x == y && of.Kind == record.Timestamp {
			return
		}
		if want := cmp.Or(order(t, of, x, y), strings.Compare(tail, "")); got != want {
			t.Fatalf("%v: the keys of %q and %q compare as %d, and their values %q and %q as %d", of, a, b, got, x, y, want)
		}
	})
}
