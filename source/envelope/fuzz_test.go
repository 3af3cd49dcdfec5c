package envelope_test

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

func FuzzEnvelope(f *testing.F) {
	const definition = `{"definition":[{"COLUMNNAME":"Id","IS_KEY":"X","ABAPTYPE":"CHAR"},{"COLUMNNAME":"Value","ABAPTYPE":"CURR","ABAPLEN":15,"ABAPDEC":"2"}]}`
	f.Add(wrap(`1,\"a,\"\"b\",-1.5,U\n2,\ud83d,x,D`), definition)
	f.Add(strings.Replace(wrap(`1,0A,20260314093000,\n`), `"Kind":"g"`, `"Kind":"X","Length":1`, 1), `{"plain":true}`)
	f.Add(`{"Body":"x","Attributes":{"message.lastBatch":"X","ABAP":{"Kind":"Element"}}}`, definition)
	f.Add(strings.Replace(wrap(`1,0A,1E999999999,\n`), `"Kind":"g"`, `"Kind":"X","Length":2000000000`, 1), `{}`)
	f.Fuzz(func(t *testing.T, data, context string) {
		p := source.Package{Header: source.Header{Format: envelope.Format, Context: []byte(context)}, Data: []byte(data)}
		var got source.Decoded
		var err error
		var rows, last bool
		fixture.Bounded(t, len(data)+len(context), func() {
			rows, last = envelope.Peek(p.Data)
			got, err = envelope.Decoder{}.Decode(p, &record.Schema{})
		})
		if string(p.Data) != data {
			t.Fatal("decoding changed the package")
		}
		if err != nil || got.Rows == nil {
			return
		}
		fixture.Sound(t, got.Rows)
		if last != got.Last || !rows && got.Rows.Len() > 0 {
			t.Fatalf("Peek says rows: %t, last: %t; there are %d rows, last: %t", rows, last, got.Rows.Len(), got.Last)
		}
	})
}

// Whatever encoding/csv reads as two columns of text must decode to the same.
func FuzzBody(f *testing.F) {
	for _, body := range []string{"1,a\n2,\n", "1,\"a,\"\"b\"\"\nc\"\n\n2,é", "1,5\" nail\r\n", "1,\"open", "1,2,3"} {
		f.Add(body, uint16(0))
	}
	f.Add("0123456789,\"a \"\"long\"\"\nrow that crosses the windows' ends\"\n", uint16(4000))
	f.Fuzz(func(t *testing.T, row string, repeats uint16) {
		const mostBytes = 256 << 10
		body := strings.Repeat(row, 1+min(int(repeats), mostBytes/(len(row)+1)))
		quoted, err := json.Marshal(body)
		fixture.Check(t, err)
		data := `{"Attributes":{"metadata":[{"ColumnName":"A","IsKeyField":"X"}],` +
			`"ABAP":{"Fields":[{"Name":"A","Kind":"g"},{"Name":"B","Kind":"g"}]}},"Body":` + string(quoted) + `}`
		var got source.Decoded
		fixture.Bounded(t, len(data), func() { got, err = decode(data, &record.Schema{}) })
		if err == nil {
			fixture.Sound(t, got.Rows)
		}
		reader := csv.NewReader(strings.NewReader(body))
		reader.FieldsPerRecord = 2
		want, wantErr := reader.ReadAll()
		// encoding/csv drops a carriage return inside quotes.
		if wantErr != nil || !utf8.ValidString(body) || strings.Contains(body, "\r") ||
			slices.ContainsFunc(want, func(cells []string) bool { return len(cells[0]) > record.MaxKeySize }) {
			return
		}
		fixture.Check(t, err)
		if got.Rows.Len() != len(want) {
			t.Fatalf("got %d rows, want %d", got.Rows.Len(), len(want))
		}
		for row, cells := range want {
			for i, cell := range cells {
				if text, _ := got.Rows.Vectors[i].Format(row, record.Type{Kind: record.Text}); text != cell {
					t.Fatalf("row %d, cell %d is %q, want %q", row, i, text, cell)
				}
			}
		}
	})
}
