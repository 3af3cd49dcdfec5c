package filter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

var schema = &record.Schema{Columns: []record.Column{
	{Name: "Org", Type: record.Type{Kind: record.Char}},
	{Name: "Day", Type: record.Type{Kind: record.Date}},
	{Name: "Price", Type: record.Type{Kind: record.Decimal, Precision: 7, Scale: 2}},
	{Name: "Amount", Type: record.Type{Kind: record.Decimal, Precision: 26, Scale: 3}, Amount: record.Shifted},
	{Name: "At", Type: record.Type{Kind: record.Timestamp}},
	{Name: "/BIC/N", Type: record.Type{Kind: record.Int32}},
	{Name: "Time", Type: record.Type{Kind: record.TimeText}},
	{Name: "Open", Type: record.Type{Kind: record.Boolean}},
	{Name: "Rate", Type: record.Type{Kind: record.Float}},
	{Name: "Huge", Type: record.Type{Kind: record.DecFloat}},
	{Name: "Raw", Type: record.Type{Kind: record.Binary}},
}}

func rows(t testing.TB) *record.Batch {
	var all []fixture.Row
	for _, row := range []string{
		"1010|20240101|-0.01|-5|20240101000000|1|000000|true|0.5|1E+400|0A",
		"1710|20231231|12.50|99999999999999999999|20240101120000.5|2|240000|false|-1|9|0B",
		"O'N%_|00000000|||0||||||",
	} {
		all = append(all, fixture.Row{Op: record.Load, Cells: strings.Split(row, "|")})
	}
	b, err := fixture.Batch(schema, all...)
	fixture.Check(t, err)
	return b
}

// passing spells the numbers of the rows that pass.
func passing(e *filter.Expr, b *record.Batch) (string, error) {
	passed, err := e.Match(b)
	text := ""
	for row, p := range passed {
		if p {
			text += fmt.Sprint(row)
		}
	}
	return text, err
}

var conditions = map[string]string{
	"Org eq '1010'": "0", "org = '1010  '": "0", "ORG<>'1010'": "12", `"Org" != 'O''N%_'`: "01", "Org in ('1010', '1710')": "01", "Org NOT IN ('1010')": "12",
	"Org like '1_10'": "01", "Org like '%!%!_' escape '!'": "2", "Org not like '1%'": "2", "Org like '.*'": "", "Org lt '1710'": "0",
	"Day ge 2024-01-01": "0", "Day ge datetime'2024-01-01T00:00:00'": "0", "Day gt datetime'2023-12-31T00:01'": "0", "Day lt '20240101'": "1",
	"Day is null": "2", "Day is not null": "01", "Day eq null": "2", "not Day eq 2024-01-01": "1", "Day between 2023-12-31 and 2024-01-01": "01",
	"Price lt 0": "0", "Price le -0.011": "", "Price ge -0.011": "01", "Price gt 12.499": "1", "Price eq 12.5": "1", "Price eq 12.501": "", "Price ne 12.501": "01",
	"Price lt 1e30": "01", "Price not between 0 and 100": "0", "Amount gt 99999999999999999998.9999": "1", "Amount == -5": "0",
	"At gt 2024-01-01": "1", "At le datetimeoffset'2024-01-01T12:00:00.5Z'": "01", "/BIC/N gt 1.5": "1", "Time ge 12:00:00": "1",
	"Open eq true": "0", "Open ne TRUE": "1", "Rate lt 0": "1", "Huge gt 10": "0", "Raw eq '0b'": "1",
	"Org eq '1010' or Org eq '1710' and Price lt 0": "0", "(Org eq '1010' or Org eq '1710') and Price gt 0": "1", "not (Price lt 0 or Day is null)": "1",
	"Org eq 'x'' or ''1''=''1'": "",
}

func TestConditions(t *testing.T) {
	b := rows(t)
	for text, want := range conditions {
		e, err := filter.Parse(text)
		fixture.Check(t, err)
		if got, err := passing(e, b); got != want || err != nil {
			t.Errorf("%s passes %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"": "ends where a column belongs", "Org": "a comparison", "Org eq": "a value", "Org eq 'a": "cannot be read", "Org eq ‘a’": "straight single quotes",
		"(Org eq 'a'": "where ) belongs", "Org eq 'a' Day": "has Day where and, or", "Org eq Day": "a value", "Org eq 1010": "put 1010 in quotes",
		"Plant eq 'a'": "no such column", "Day eq 2024-02-30": "which is a date", "Price eq 'x'": `with "x"`, "Day like '2%'": "is no text",
		strings.Repeat("(", 100): "nested", strings.Repeat("x", 300_000): "at most 256 KiB", "Org like 'a' escape 'ab'": "one character",
	} {
		e, err := filter.Parse(text)
		if err == nil {
			err = e.Check(schema)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: %v; want %q", text, err, want)
		}
	}
}

func TestOnlyWhatCannotLoseARowIsPushed(t *testing.T) {
	for text, want := range map[string]string{
		"org in ('1', '2') and Org like 'x%' and Day ge '20240101'": `(("Org" eq '1' or "Org" eq '2') and "Day" ge '2024-01-01')`,
		"Org eq '1' or Org gt '2'":                                  "", "Org ne '1'": "", "Amount gt 5": "", "Day is null": "", "Price gt 1.005": "",
		"Day gt datetime'2024-01-01T12:00:00'": "", "At le 2024-01-01": "", "At ge 2024-01-01": `"At" ge datetime'2024-01-01T00:00:00.000000Z'`,
		"not Price lt 2": `"Price" ge datetime'2.00'`, "/BIC/N lt 3000000000": "",
	} {
		e, err := filter.Parse(text)
		fixture.Check(t, err)
		if got := e.Pushable(schema).String(); got != want {
			t.Errorf("%s pushes %s", text, got)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for text := range conditions {
		f.Add(text)
	}
	b := rows(f)
	f.Fuzz(func(t *testing.T, text string) {
		e, err := filter.Parse(text)
		if err != nil {
			return
		}
		if again, err := filter.Parse(e.String()); err == nil && !cmp.Equal(e, again) || err != nil && len(text) < 100 {
			t.Fatalf("%s parses to %v, %v", e, again, err)
		}
		passed, err := passing(e, b)
		if pushed := e.Pushable(schema); pushed != nil && err == nil {
			wider, err := passing(pushed, b)
			if err != nil || strings.Trim(passed, wider) != "" {
				t.Fatalf("%s passes %q, and %s only %q, %v", e, passed, pushed, wider, err)
			}
		}
	})
}
