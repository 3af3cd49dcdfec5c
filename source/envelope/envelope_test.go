package envelope_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

func TestMain(m *testing.M) { fixture.Main(m) }

const (
	metadata = `"metadata":[{"Field":{"ColumnName":"Id","IsKeyField":"X"}},{"Field":{"ColumnName":"Note"}}],`
	fields   = `{"Name":"ID","Kind":"C","Length":10},{"Name":"NOTE","Kind":"g"},` +
		`{"Name":"VALUE","Kind":"P","Length":8,"Decimals":2},{"Name":"/1DH/OPERATION","Kind":"C","Length":1}`
)

// wrap makes an envelope of a Body that is spelt as in JSON.
func wrap(body string) string {
	return `{"Encoding":"csv","Wireformat":"` + envelope.Wireformat + `","Attributes":{"message.lastBatch":false,` + metadata +
		`"ABAP":{"Kind":"Table","Fields":[` + fields + `]}},"Body":"` + body + `"}`
}

func decode(text string, known *record.Schema) (source.Decoded, error) {
	return envelope.Decoder{}.Decode(source.Package{Header: source.Header{Format: envelope.Format}, Data: []byte(text)}, known)
}

// spell returns each row as its operation and cells, with a star for each reject.
func spell(b *record.Batch) (rows []string) {
	for row, op := range b.Ops {
		text := string(op)
		for i, c := range b.Schema.Columns {
			cell, _ := b.Vectors[i].Format(row, c.Type)
			text += "|" + cell
		}
		rows = append(rows, text+strings.Repeat("*", int(b.Rejected[row])))
	}
	return rows
}

func TestBodies(t *testing.T) {
	for body, want := range map[string][]string{
		``:                                     nil,
		`1,a,1.5,\n2,b,, \n3,c,0,U\n4,d,0,I\n`: {"L|1|a|1.50", "L|2|b|", "U|3|c|0.00", "U|4|d|0.00"},
		`1,junk,junk,D\n2,,,A`:                 {"D|1||", "A|2||"},
		`1,a,1,U\r\n2,\"b\",2,\"U\"\r\n\r\n`:   {"U|1|a|1.00", "U|2|b|2.00"},
		`1,\"bolt;M8, \"\"zinc\"\"\n\",1,\n`:   {"L|1|bolt;M8, \"zinc\"\n|1.00"},
		`1,5\" back\\slash\/\t\\,1,\n`:         {"L|1|5\" back\\slash/\t\\|1.00"},
		"1,raw\x01control,1,\n":                {"L|1|raw\x01control|1.00"},
		`1,\u00e9\ud83d\ude9a\u0000,1,\n`:      {"L|1|é🚚\x00|1.00"},
		`1,half\ud83d,x,\n2,\ude9a\u0041,1,\n`: {"L|1|half\uFFFD|**", "L|2|\uFFFDA|1.00*"},
		"1,Latin \xE9,1,\\n":                   {"L|1|Latin \uFFFD|1.00*"},
	} {
		got, err := decode("\uFEFF"+wrap(body), &record.Schema{})
		if err != nil {
			t.Errorf("%q: %v", body, err)
		} else if diff := cmp.Diff(want, spell(got.Rows)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", body, diff)
		}
	}
}

func TestBadEnvelopesNameTheCause(t *testing.T) {
	good := wrap(`1,a,1,\n`)
	change := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for text, want := range map[string]string{
		"":                                 "cut off",
		good[:len(good)-1]:                 "cut off",
		good[:len(good)-5]:                 "cut off",
		good + good:                        "more than one Body",
		`<html>`:                           "not valid JSON",
		`{"rows":[1]}`:                     "no Attributes",
		`{"Attributes":{},"Body":"1,a"}`:   "no Fields",
		`{"Attributes":{},"Body":["1,a"]}`: "Body",
		wrap(`1,a,1,\n2,b,\n`):             "row 2: it has 3 cells, but the package has 4 Fields",
		wrap(`1,a,b,1,\n`):                 "row 1: it has 5 cells",
		wrap(`1,a,1,Z\n`):                  `row 1: unknown operation "Z"`,
		wrap(`1,\"a,1,\n`):                 "row 1: cell 2 opens a quote",
		wrap(`1,\"a\"b,1,\n`):              "row 1: cell 2 goes on after",
		wrap(`1,\x,1,\n`):                  "unknown escape",
		wrap(`1,\u12,1,\n`):                "unknown escape",
		wrap(strings.Repeat("k", 9000) + `,a,1,`):    "longer than 8192 bytes",
		change(`"csv"`, `"xml"`):                     `Encoding is "xml"`,
		change(`"Kind":"g"`, `"Kind":"h"`):           `column NOTE: ABAP type "h"`,
		change(`"NOTE"`, `"id"`):                     "used twice",
		change(`"Length":8`, `"Length":-1`):          "column VALUE",
		change(metadata, ""):                         "set `key:`",
		change(`"Id"`, `"Other"`):                    `key column "Other"`,
		change(" Plus Time Format and Currency", ""): "may lack the currency shift",
	} {
		if _, err := decode(text, &record.Schema{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestEnvelopesWithoutRows(t *testing.T) {
	for text, last := range map[string]bool{
		`{"Wireformat":"Enhanced Format Conversions","Body":"x","Attributes":{"message.lastBatch":true,"ABAP":{"Kind":"Element"}}}`: true,
		`{"Attributes":{"message.lastBatch":"true"},"Body":null}`:                                                                   true,
		`{"Attributes":{"Body":"nested"}}`:                                                                                          false,
	} {
		got, err := decode(text, &record.Schema{})
		if rows, peeked := envelope.Peek([]byte(text)); err != nil || got.Rows != nil || rows || got.Last != last || peeked != last {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}

func TestAPackageWithoutMetadataTakesWhatIsKnown(t *testing.T) {
	withDomain := strings.Replace(wrap(`1,a,20260314093000,\n`), `{"Field":{"ColumnName":"Note"}}`, `{"ColumnName":"Value","MD_DOMNAME":"TZNTSTMPS"}`, 1)
	withDomain = strings.Replace(withDomain, `"Decimals":2`, `"Decimals":0`, 1)
	first, err := decode(withDomain, &record.Schema{})
	fixture.Check(t, err)
	later, err := decode(strings.Replace(withDomain, `"metadata"`, `"other"`, 1), first.Rows.Schema)
	fixture.Check(t, err)
	if !later.Rows.Schema.Same(first.Rows.Schema) || spell(later.Rows)[0] != "L|1|a|2026-03-14T09:30:00.000000Z" {
		t.Errorf("rows = %q of %+v", spell(later.Rows), later.Rows.Schema)
	}
}

// The long cells put every kind of byte on the edge of a window.
func TestBodiesAgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var body strings.Builder
		var want []string
		w := csv.NewWriter(&body)
		for i := range rapid.IntRange(1, 12).Draw(t, "rows") {
			unit := rapid.StringOfN(rapid.SampledFrom([]rune("a,\"\n\r\\é🚚<")), 0, 5, -1).Draw(t, "unit")
			note := strings.Repeat(unit, rapid.SampledFrom([]int{1, 1, 1, 3, 7001, 60_000}).Draw(t, "times"))
			fixture.Check(t, w.Write([]string{fmt.Sprint(i), note, "1", "U"}))
			want = append(want, fmt.Sprintf("U|%d|%s|1.00", i, note))
		}
		w.Flush()
		quoted, err := json.Marshal(body.String())
		fixture.Check(t, err)
		got, err := decode(wrap(string(quoted[1:len(quoted)-1])), &record.Schema{})
		fixture.Check(t, err)
		if !cmp.Equal(want, spell(got.Rows)) {
			t.Fatalf("the rows differ")
		}
	})
}

func TestACellThatCannotJoinItsWidenedColumnIsAReject(t *testing.T) {
	first, err := decode(wrap(`1,a,1E33,\n`), &record.Schema{})
	fixture.Check(t, err)
	later, err := decode(wrap(`2,b,0.00001,\n`), first.Rows.Schema)
	fixture.Check(t, err)
	if got := spell(later.Rows)[0]; got != "L|2|b|*" {
		t.Errorf("row = %q", got)
	}
}

func TestADefinitionThatCannotBeTypedDoesNotFailAnEnvelopeWithNoRows(t *testing.T) {
	got, err := envelope.Decoder{}.Decode(source.Package{
		Header: source.Header{Format: envelope.Format, Context: []byte(`{"definition":[{"COLUMNNAME":"A","IS_KEY":"X","ABAPTYPE":"NEW"}]}`)},
		Data:   []byte(`{"Attributes":{"message.lastBatch":true}}`),
	}, &record.Schema{})
	if err != nil || !got.Last {
		t.Errorf("result = %+v, %v", got, err)
	}
}

func TestShortFirstRowsDoNotBlowUpMemory(t *testing.T) {
	var body strings.Builder
	for i := range 1400 {
		note := ""
		if i >= 120 {
			note = fmt.Sprintf("%3000d", i)
		}
		fmt.Fprintf(&body, `%d,%s,,\n`, i, note)
	}
	got, err := decode(wrap(body.String()), &record.Schema{})
	fixture.Check(t, err)
	if size := cap(got.Rows.Vectors[1].Blobs.Data); size > 3*body.Len() {
		t.Errorf("%d bytes of Body reserve %d", body.Len(), size)
	}
}

func BenchmarkDecodeSalesOrders(b *testing.B) {
	sim, err := sapsim.Start(sapsim.Options{Rows: 25_000})
	fixture.Check(b, err)
	defer sim.Close()
	first := slices.Collect(sim.Entity("I_SalesOrder").Load(25_000, false))[0]
	p := source.Package{Header: source.Header{Format: envelope.Format}, Data: first.Envelope}
	b.SetBytes(int64(len(p.Data)))
	for b.Loop() {
		_, err := envelope.Decoder{}.Decode(p, &record.Schema{})
		fixture.Check(b, err)
	}
}
