package record_test

import (
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
)

func TestMain(m *testing.M) { fixture.Main(m) }

func kind(k record.Kind) record.Type { return record.Type{Kind: k} }

func decimal(precision, scale int) record.Type {
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

// convert makes a batch whose one column, and key, has the given cells.
func convert(t rapid.TB, of record.Type, cells ...string) *record.Batch {
	t.Helper()
	rows := make([]fixture.Row, len(cells))
	for i, cell := range cells {
		rows[i] = fixture.Row{Op: record.Load, Cells: []string{cell}}
	}
	b, err := fixture.Batch(&record.Schema{Columns: []record.Column{{Name: "C", Type: of}}, Key: []int{0}}, rows...)
	fixture.Check(t, err)
	return b
}

// spell marks a null as null, and a reject with a star.
func spell(b *record.Batch, row int) string {
	text, present := b.Vectors[0].Format(row, b.Schema.Columns[0].Type)
	if !present {
		text = "null"
	}
	if b.Rejected[row] > 0 {
		text += "*"
	}
	return text
}

func TestCellsConvert(t *testing.T) {
	for of, cases := range map[record.Type]map[string]string{
		kind(record.Char): {
			"": "", "  a b  ": "  a b", "bolt;M8, \"zinc\"\n": "bolt;M8, \"zinc\"\n", "🚚": "🚚", "a\x00": "a\x00", "undefined": "undefined",
			"half \xED\xA0\xBD": "half \uFFFD*", "\xFFx": "\uFFFDx*",
		},
		kind(record.Text): {"000120": "000120", "  12  ": "  12  "},
		kind(record.Date): {
			"        ": "null", "": "null", "00000000": "null", "0000-00-00": "null", "9999-99-99": "null",
			"99991231": "9999-12-31", "0001-01-01": "0001-01-01", "2024-02-29": "2024-02-29", "20000229": "2000-02-29",
			"20260231": "null*", "19000229": "null*", "2026-13-01": "null*", "00000101": "null*", "2026031": "null*", "?": "null*", "2026/03/14": "null*", "2026031x": "null*",
		},
		kind(record.TimeText): {
			"240000": "24:00:00", "000000": "00:00:00", "      ": "null", "08:15:00": "08:15:00", "08:15:00.000": "08:15:00",
			"240001": "null*", "086000": "null*", "99:99:99.999": "null*", "08:15:00.500": "null*", "x81500": "null*",
		},
		kind(record.TimeMillis): {"081500": "08:15:00", "240000": "23:59:59.999*"},
		kind(record.TimeMicros): {"000001": "1000000", "240000": "86400000000"},
		kind(record.Timestamp): {
			"20260314093000": "2026-03-14T09:30:00.000000Z", " 20260314093000.1234567 ": "2026-03-14T09:30:00.123456Z",
			"2026-03-14T09:30:00.9999999Z": "2026-03-14T09:30:00.999999Z", "2026-03-14 09:30:00,5": "2026-03-14T09:30:00.500000Z",
			"10101000000": "0001-01-01T00:00:00.000000Z", "99991231235959.9999999": "9999-12-31T23:59:59.999999Z",
			"0": "null", "0.0000000": "null", "": "null", "9999-99-99T99:99:99.9999999": "null", "0000-00-00T00:00:00.0000000": "null",
			"20260231093000": "null*", "20260314093000.12345678": "null*", "-20260314093000": "null*", "2026-03-14T09:30:00+02:00": "null*",
		},
		decimal(15, 2): {
			"    250.75-": "-250.75", "-7.25": "-7.25", "+3": "3.00", ".5": "0.50", "-0.00": "0.00", "1.5E+3": "1500.00", "1.2300000": "1.23", "   ": "null",
			"1.234": "1.234", "12345678901234567890123": "12345678901234567890123.00", "2031-04-09T08:15:00.0000000": "20310409081500.00",
			"NaN": "null*", "?": "null*", "1,5": "null*", "0,00": "null*", "*6.38600-": "null*", "-": "null*", ".": "null*", "1.2.3": "null*", "-1-": "null*", "1E+99": "null*",
		},
		kind(record.Int32): {"255": "255", "2147483648-": "-2147483648", "": "null", "2147483648": "null*", "1.5": "null*"},
		kind(record.Int64): {
			"-9223372036854775808": "-9223372036854775808", "9223372036854775807": "9223372036854775807", "9223372036854775808": "null*",
		},
		kind(record.Float): {
			"1.2500000000E+03": "1250", "0.1-": "-0.1", "-0": "0", "": "null", "NaN": "null*", "Inf": "null*", "1E+999": "null*", "0x10": "null*",
		},
		kind(record.DecFloat):            {"  1.50E+6144": "1.50E+6144", "12.5-": "-12.5", "": "null", "NaN": "null*"},
		{Kind: record.Binary, Length: 4}: {"0A00FF00": "0A00FF00", "0a00ff00": "0A00FF00", "": "null", "0A00": "null*", "CgD/AA==": "null*"},
		kind(record.Binary):              {"": "", "00": "00", "0": "null*"},
	} {
		for cell, want := range cases {
			b := convert(t, of, cell)
			if got := spell(b, 0); got != want {
				t.Errorf("%v %q = %q, want %q", of, cell, got, want)
			}
			if b.Rejected[0] > 0 && !slices.Equal(b.Rejects(0), []record.Reject{{Column: "C", Raw: cell}}) {
				t.Errorf("%v %q is kept as %q", of, cell, b.Rejects(0))
			}
		}
	}
}

func TestDatesAgreeWithTheCalendar(t *testing.T) {
	var cells []string
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 10000; day = day.AddDate(0, 0, 97) {
		cells = append(cells, day.Format(time.DateOnly))
	}
	b := convert(t, kind(record.Date), cells...)
	for row, want := range cells {
		if got := spell(b, row); got != want {
			t.Fatalf("%s became %s", want, got)
		}
	}
}

func numberCell() *rapid.Generator[string] {
	return rapid.StringMatching(`-?[0-9]{1,22}(\.[0-9]{1,14})?`)
}

func rational(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func TestDecimalsWidenAndAreNeverRounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(numberCell(), 1, 20).Draw(t, "cells")
		b := convert(t, decimal(rapid.IntRange(2, 23).Draw(t, "precision"), 2), cells...)
		of := b.Schema.Columns[0].Type
		limit := rational(fmt.Sprintf("1e%d", of.Precision-of.Scale))
		for row, cell := range cells {
			got := rational(spell(b, row))
			if got == nil || got.Cmp(rational(cell)) != 0 || got.Abs(got).Cmp(limit) >= 0 {
				t.Fatalf("%s became %s in %v", cell, spell(b, row), of)
			}
		}
	})
}

// A column whose values hardly repeat is read in another way, from some row on.
func TestDecimalsConvertAlikeAmongManyOthers(t *testing.T) {
	many := make([]string, 1100)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	rapid.Check(t, func(t *rapid.T) {
		scale := rapid.SampledFrom([]int{0, 2, 3, 7, 14, 18, 20}).Draw(t, "scale")
		of := decimal(scale+rapid.SampledFrom([]int{4, 11, 18}).Draw(t, "whole"), scale)
		cells := rapid.SliceOfN(rapid.OneOf(
			rapid.StringMatching(`-?[0-9]{0,16}(\.[0-9]{0,9})?`), rapid.StringMatching(`[-+ 0-9.:/é]{0,8}`), rapid.StringMatching(`[0-9]{0,9}[-./:][0-9.]{0,9}`),
		), 1, 30).Draw(t, "cells")
		few, all := convert(t, of, cells...), convert(t, of, slices.Concat(many, cells)...)
		for row, cell := range cells {
			if got, want := spell(all, len(many)+row), spell(few, row); got != want {
				t.Fatalf("%q became %s in %v, want %s", cell, got, of, want)
			}
		}
	})
}

func TestDecimalSizesAreTheLeastThatFit(t *testing.T) {
	for precision := 19; precision <= record.MaxPrecision; precision++ {
		bits := rational(fmt.Sprintf("1e%d", precision)).Num().BitLen() + 1
		if got := decimal(precision, 0).DecimalSize(); got != (bits+7)/8 {
			t.Errorf("precision %d takes %d bytes, want %d", precision, got, (bits+7)/8)
		}
	}
}

func TestABAPTypes(t *testing.T) {
	for field, want := range map[record.ABAPField]record.Type{
		{Kind: "P", DataType: "CURR", Length: 15, Decimals: 2}:          decimal(18, 3),
		{DataType: "CURR", Length: 23, Decimals: 2}:                     decimal(26, 3),
		{DataType: "QUAN", Length: 12, Decimals: 3}:                     decimal(13, 3),
		{Kind: "P", Length: 15, Domain: "TZNTSTMPS"}:                    kind(record.Timestamp),
		{Kind: "P", Length: 21, Decimals: 7, DataElement: "TIMESTAMPL"}: kind(record.Timestamp),
		{Kind: "P", Length: 15}:                                         decimal(15, 0),
		{DataType: "D34D", Length: 31, Decimals: 14}:                    decimal(31, 14),
		{DataType: "D34N"}:                                              kind(record.DecFloat),
		{DataType: "INT1"}:                                              kind(record.Int32),
		{DataType: "NUMC"}:                                              kind(record.Text),
		{DataType: "TIMS"}:                                              kind(record.TimeText),
		{DataType: "RAW", Length: 16}:                                   {Kind: record.Binary, Length: 16},
	} {
		if got, err := field.Type(""); got != want || err != nil {
			t.Errorf("%+v = %v, %v; want %v", field, got, err, want)
		}
	}
	for _, field := range []record.ABAPField{{Kind: "h"}, {}, {Kind: "P", Length: -1}, {Kind: "P", Length: 99}, {Kind: "P", Length: 9, Decimals: -1}} {
		if got, err := field.Type(""); err == nil {
			t.Errorf("%+v = %v, want an error", field, got)
		}
	}
}

func TestACellThatComesAgainIsWhatItWasAlone(t *testing.T) {
	spellings := []string{"", " ", "1", "1 ", "20260314", "2026-03-14", "00000000", "20260231", "240000", "3431", "41", "-7.25", "x\xff", "123456789012345678"}
	rapid.Check(t, func(t *rapid.T) {
		of := rapid.SampledFrom([]record.Type{
			kind(record.Char), kind(record.Text), kind(record.Date), kind(record.Int32), kind(record.TimeMillis), kind(record.TimeText), kind(record.Binary), decimal(30, 2),
		}).Draw(t, "type")
		cells := rapid.SliceOfN(rapid.SampledFrom(spellings), 1, 300).Draw(t, "cells")
		all := convert(t, of, cells...)
		for row, cell := range cells {
			if got, want := spell(all, row), spell(convert(t, of, cell), 0); got != want {
				t.Fatalf("%q is %s in row %d, and %s alone", cell, got, row, want)
			}
		}
	})
}
