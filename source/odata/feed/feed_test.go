package feed_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

var (
	id      = feed.Property{Path: "Id", Type: "Edm.String"}
	mode    = feed.Property{Path: "M", Type: "Edm.String", Role: feed.ChangeMode}
	counter = feed.Property{Path: "N", Type: "Edm.Decimal", Role: feed.Counter}
)

func decodePage(page string, delta bool, properties ...feed.Property) (*record.Batch, error) {
	context, err := json.Marshal(feed.Context{Properties: append([]feed.Property{id}, properties...), Key: []string{"Id"}, Delta: delta})
	if err != nil {
		return nil, err
	}
	out, err := feed.Decoder{}.Decode(source.Package{Header: source.Header{Context: context}, Data: []byte(page)}, &record.Schema{})
	return out.Rows, err
}

// decode spells each row as its operation, its cells, and ! before each reject.
func decode(rows string, delta bool, properties ...feed.Property) (string, error) {
	b, err := decodePage(`{"d":{"results":[`+rows+`]}}`, delta, properties...)
	if err != nil {
		return "", err
	}
	var lines []string
	for row, op := range b.Ops {
		line := string(op)
		for i, c := range b.Schema.Columns {
			text, present := b.Vectors[i].Format(row, c.Type)
			line += "|" + map[bool]string{true: text, false: "null"}[present]
		}
		for _, r := range b.Rejects(row) {
			line += "!" + r.Raw
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " "), nil
}

func TestValuesAreReadByTheirDeclaredType(t *testing.T) {
	date, raw16 := feed.Property{Type: "Edm.DateTime", DateOnly: true}, feed.Property{Type: "Edm.Binary", MaxLength: 16}
	for p, cases := range map[feed.Property]map[string]string{
		{Type: "Edm.String"}: {
			`""`: "", `null`: "null", `" a "`: " a ", `"\/Date(0)\/"`: "/Date(0)/", `"a\"\n\u00e4\ud83d\ude9a"`: "a\"\nä🚚",
			`"cut\ud83d"`: "cut\uFFFD!cut\xed\xa0\xbd", "\"\xff\"": "\uFFFD!\xff", `"null"`: "null",
		},
		{Type: "Edm.Boolean"}:                         {`true`: "true", `"false"`: "false", `null`: "null", `"maybe"`: "null!maybe"},
		{Type: "Edm.Byte"}:                            {`255`: "255", `"0"`: "0", `null`: "null"},
		{Type: "Edm.Int64"}:                           {`"9223372036854775807"`: "9223372036854775807", `-9007199254740993`: "-9007199254740993"},
		{Type: "Edm.Double"}:                          {`"1.5E+300"`: "1.5e+300", `0.25`: "0.25", `"INF"`: "null!INF"},
		{Type: "Edm.Decimal", Precision: 5, Scale: 2}: {`"-250.75"`: "-250.75", `"250.75-"`: "-250.75", `"123456.789"`: "123456.789", `1.1`: "1.10"},
		{Type: "Edm.Decimal"}:                         {`"1E+6144"`: "1E+6144"},
		date: {
			`"/Date(1773446400000)/"`: "2026-03-14", `"\/Date(253402214400000)\/"`: "9999-12-31", `"/Date(-62135596800000)/"`: "0001-01-01",
			`"2026-03-14T00:00:00"`: "2026-03-14", `null`: "null", `"/Date(1773446400001)/"`: "null!/Date(1773446400001)/", `"20260231"`: "null!20260231",
		},
		{Type: "Edm.DateTimeOffset"}: {
			`"/Date(1773480600120+0000)/"`: "2026-03-14T09:30:00.120000Z", `"/Date(-1)/"`: "1969-12-31T23:59:59.999000Z",
			`"20260314093000.1234567"`: "2026-03-14T09:30:00.123456Z", `"0.0000000"`: "null", `"/Date(0+0060)/"`: "null!/Date(0+0060)/",
			`"/Date(999999999999999999)/"`: "null!/Date(999999999999999999)/",
		},
		{Type: "Edm.Time"}: {
			`"PT09H30M00S"`: "09:30:00", `"PT24H00M00S"`: "24:00:00", `"PT9H5S"`: "09:00:05", `"PT1H2M3.000S"`: "01:02:03",
			`"PT1H2M3.5S"`: "null!PT1H2M3.5S", `"PT100H"`: "null!PT100H", `"PT"`: "null!PT",
		},
		{Type: "Edm.Guid"}: {
			`"0a00ff00-0000-1000-8000-00000000000b"`: "0A00FF0000001000800000000000000B", `"0A00FF0000001000800000000000000B"`: "0A00FF0000001000800000000000000B",
			`"0a00"`: "null!0a00",
		},
		{Type: "Edm.Binary"}:               {`"CgD\/AA=="`: "0A00FF00", `""`: "", `null`: "null", `"ABCD"`: "001083", `"0A00FF0000001000800000000000000B"`: "0A00FF0000001000800000000000000B", `"a*b"`: "null!a*b"},
		{Type: "Edm.Binary", MaxLength: 4}: {`"0A00FF00"`: "0A00FF00", `"CgD/AA=="`: "0A00FF00", `"CgD/AAAA"`: "null!CgD/AAAA"},
		raw16:                              {`"0A00FF0000001000800000000000000B"`: "0A00FF0000001000800000000000000B", `"CgD/AAAAEACAAAAAAAAACw=="`: "0A00FF0000001000800000000000000B"},
	} {
		p.Path = "V"
		for value, want := range cases {
			if got, err := decode(`{"Id":"1","V":`+value+`}`, false, p); err != nil || got != "L|1|"+want {
				t.Errorf("%s %s = %q, %v; want %q", p.TypeName(), value, got, err, want)
			}
		}
	}
}

func TestChangeModes(t *testing.T) {
	for change, want := range map[string]string{
		`"","0"`: "U|1|x", `"C","1"`: "U|1|x", `"U","1"`: "U|1|x", `"U","0"`: "U|1|x", `"U","-1"`: "", `"D","-1"`: "D|1|null", `"D",0`: "D|1|null",
		`"X","1"`: "not known", `"D","1"`: "not known", `"C","-1"`: "not known", `"U","2"`: "not known", `"","-1"`: "not known",
	} {
		m, n, _ := strings.Cut(change, ",")
		got, err := decode(fmt.Sprintf(`{"M":%s,"Id":"1","V":"x","N":%s}`, m, n), true, feed.Property{Path: "V", Type: "Edm.String"}, mode, counter)
		if err != nil && want == "not known" && strings.Contains(err.Error(), want) {
			continue
		}
		if err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", change, got, err, want)
		}
	}
}

func TestRowsOfEveryShape(t *testing.T) {
	properties := []feed.Property{{Path: "To/City", Type: "Edm.String"}, {Path: "To/At/Floor", Type: "Edm.Int32"}, mode}
	for rows, want := range map[string]string{
		`{"__metadata":{"uri":"x"},"Id":"1","To":{"__metadata":{},"At":{"Floor":3},"City":"Ulm"},"Items":{"__deferred":{}},"New":1,"M":""}`: "U|1|Ulm|3",
		`{"\u0049d":"1","To":null,"M":""}`:     "U|1|null|null",
		`{"Id":"1","M":"D"}`:                   "D|1|null|null",
		`{"Id":null,"M":"D"}`:                  "its key Id is null",
		`{"M":"D"}`:                            "row 1: it lacks the property Id",
		`{"Id":"1","To":null}`:                 "row 1: it lacks the property M",
		`{"Id":"1","Id":"1","Id":"1","M":"U"}`: "row 1: it lacks the property To/City",
		`{"Id":["1"]}`:                         "Id is not a single value",
		`7`:                                    "row 1: it has no object where one belongs",
	} {
		got, err := decode(rows, true, properties...)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %q, %v; want %q", rows, got, err, want)
		}
	}
}

func TestAnOldImageLeavesNothingInTheNextRow(t *testing.T) {
	got, err := decode(`{"Id":"1","V":"old","M":"U","N":"-1"},{"Id":"1","V":null,"M":"U","N":"1"}`, true, feed.Property{Path: "V", Type: "Edm.String"}, mode, counter)
	if err != nil || got != "U|1|null" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPageIsCutAsItStreamsIn(t *testing.T) {
	const page = `{"d": {"__next": "a\/b", "__count": "2", "results": [ {"Id": "1", "__next": "]"} , {"Id":"2"} ], "__delta": null}} `
	var cutter feed.Cutter
	var packages []string
	links, err := feed.EachRow(iotest.OneByteReader(strings.NewReader(page)), func(row []byte) error {
		cutter.Add(row)
		packages = append(packages, string(cutter.Cut()))
		return nil
	})
	fixture.Check(t, err)
	want := `{"d":{"results":[{"Id": "1", "__next": "]"}]}} {"d":{"results":[{"Id":"2"}]}}`
	if got := strings.Join(packages, " "); got != want || links != (feed.Links{Next: "a/b"}) {
		t.Errorf("packages %s, links %+v", got, links)
	}
	for n := range len(strings.TrimSpace(page)) {
		if _, err := feed.EachRow(strings.NewReader(page[:n]), func([]byte) error { return nil }); err == nil {
			t.Errorf("%s passes for a whole page", page[:n])
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestWhatIsNoPageIsRefused(t *testing.T) {
	for want, page := range map[string]io.Reader{
		`no "d" with "results"`: strings.NewReader(`{"value":[]}`),
		"holds an error":        strings.NewReader(`{"d":{"results":[]},"error":{"code":"X"}}`),
		"does not end":          strings.NewReader(`{"d":{"results":[]}}{"error":{}}`),
		"link is not a string":  strings.NewReader(`{"d":{"results":[],"__next":{"uri":"x"}}}`),
		"over 256 MiB":          io.MultiReader(strings.NewReader(`{"d":[{"Id":"`), endless{}),
	} {
		if _, err := feed.EachRow(page, func([]byte) error { return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
