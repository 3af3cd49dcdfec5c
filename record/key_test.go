package record_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
)

func keySchema(types []record.Type) *record.Schema {
	schema := &record.Schema{}
	for i, of := range types {
		schema.Columns, schema.Key = append(schema.Columns, record.Column{Type: of}), append(schema.Key, i)
	}
	return schema
}

func keyOf(t rapid.TB, types []record.Type, cells ...string) []byte {
	t.Helper()
	key, err := keySchema(types).EncodeKey(cells)
	fixture.Check(t, err)
	return key
}

// Keys are stored, so their bytes must never change.
func TestKeyLayout(t *testing.T) {
	types := []record.Type{kind(record.Char), kind(record.Date), decimal(9, 2), kind(record.Date), kind(record.Date), kind(record.Text)}
	got := hex.EncodeToString(keyOf(t, types, "A\x00 ", "19700102", "-1.50", "", "x", "07"))
	if want := "4100ff0000" + "028000000000000001" + "027ffececaff" + "01" + "05780000" + "3037"; got != want {
		t.Errorf("key = %s, want %s", got, want)
	}
}

func TestKeysOrderAsTheirValues(t *testing.T) {
	type part struct {
		of      record.Type
		cell    *rapid.Generator[string]
		compare func(a, b string) int
	}
	byNumber := func(a, b string) int { return rational(a).Cmp(rational(b)) }
	parts := []part{
		{kind(record.Text), rapid.StringOfN(rapid.SampledFrom([]rune("\x00\x01 aÿ")), 0, 3, -1), strings.Compare},
		{decimal(9, 2), rapid.OneOf(numberCell(), rapid.StringMatching(`-?[01]{1,2}\.[01]{1,2}`)), byNumber},
		{kind(record.Int64), rapid.StringMatching(`-?[0-9]{1,18}`), byNumber},
		{kind(record.Float), rapid.StringMatching(`-?[0-9]{1,4}\.[0-9]`), byNumber},
		{kind(record.Timestamp), rapid.StringMatching(`(19|20)[0-9]{2}0101000000\.00000[0-9]{2}`), strings.Compare},
		{kind(record.Binary), rapid.StringMatching(`(00|01|FF){0,3}`), strings.Compare},
	}
	rapid.Check(t, func(t *rapid.T) {
		var types []record.Type
		var a, b []string
		want := 0
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(parts)-1), 1, 4).Draw(t, "parts") {
			p := parts[i]
			x := p.cell.Draw(t, "a")
			y := rapid.OneOf(rapid.Just(x), p.cell).Draw(t, "b")
			types, a, b, want = append(types, p.of), append(a, x), append(b, y), cmp.Or(want, p.compare(x, y))
		}
		if got := bytes.Compare(keyOf(t, types, a...), keyOf(t, types, b...)); got != want {
			t.Fatalf("%q against %q = %d, want %d", a, b, got, want)
		}
		key := keyOf(t, types, a...)
		if spelt := keySchema(types).SpellKey(key); !bytes.Equal(keyOf(t, types, spelt...), key) {
			t.Fatalf("%q is spelt %q, which is another key", a, spelt)
		}
	})
}

func TestAKeyIsSpeltWithoutLoss(t *testing.T) {
	types := []record.Type{kind(record.Char), kind(record.Date), kind(record.Date), kind(record.Date), decimal(9, 2), kind(record.TimeMillis), kind(record.Boolean), kind(record.Timestamp)}
	got := keySchema(types).SpellKey(keyOf(t, types, "\xFF\x00 ", "20260314", "00000000", "20260231", "010.50-", "240000", "X", "20260314093000.1234567"))
	if want := []string{"\xFF\x00", "2026-03-14", "", "20260231", "-10.5", "24:00:00", "true", "2026-03-14T09:30:00.1234567Z"}; !slices.Equal(got, want) {
		t.Errorf("key = %q, want %q", got, want)
	}
}

func TestWhichSpellingsAreOneKey(t *testing.T) {
	for _, c := range []struct {
		of   record.Type
		a, b string
		same bool
	}{
		{kind(record.Date), "20260314", "2026-03-14", true},
		{kind(record.Date), "20260231", "20260230", false},
		{kind(record.Date), "20260231", "00000000", false},
		{kind(record.Text), "  12  ", "000012", false},
		{kind(record.Text), "000120", "000012", false},
		{kind(record.Char), "A  ", "A", true},
		{kind(record.Char), "\xFF", "\xFE", false},
		{kind(record.Timestamp), "20260314093000.1234567", "2026-03-14T09:30:00.1234567", true},
		{kind(record.Timestamp), "20260314093000.1234567", "20260314093000.1234568", false},
		{kind(record.TimeMillis), "240000", "235959", false},
		{decimal(9, 2), "1.5-", "-001.50", true},
	} {
		b := convert(t, c.of, c.a, c.b)
		if same := bytes.Equal(b.Keys.At(0), b.Keys.At(1)); same != c.same {
			t.Errorf("%v %q and %q: one key = %v", c.of, c.a, c.b, same)
		}
	}
}

func TestSortIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.SampledFrom([]string{`[\x00ab]`, `[0-9]`, `[ -~]`}).Draw(t, "letters")
		stems := rapid.SliceOfN(rapid.StringMatching(letters+`{0,17}`), 1, 4).Draw(t, "stems")
		ends := rapid.StringMatching(letters + rapid.SampledFrom([]string{`{0,2}`, `{3}`, `{9}`, `{6,9}`}).Draw(t, "sizes"))
		var keys record.Blobs
		var got []int32
		for i := range rapid.IntRange(0, 400).Draw(t, "rows") {
			keys.Add([]byte(rapid.SampledFrom(stems).Draw(t, "stem") + ends.Draw(t, "end")))
			got = append(got, int32(i))
		}
		byKey := func(i, j int32) int { return bytes.Compare(keys.At(int(i)), keys.At(int(j))) }
		slices.SortStableFunc(got[:len(got)*rapid.SampledFrom([]int{0, 5, 8, 9, 10}).Draw(t, "tenths in order")/10], byKey)
		want := slices.Clone(got)
		slices.SortStableFunc(want, byKey)
		distinct := new(record.Sorter).Sort(&keys, got)
		if !slices.Equal(got, want) {
			t.Fatalf("order = %v, want %v", got, want)
		}
		if different := slices.CompactFunc(want, func(i, j int32) bool { return byKey(i, j) == 0 }); distinct && len(different) < len(got) {
			t.Fatalf("%d keys pass for distinct, and only %d are", len(got), len(different))
		}
	})
}
