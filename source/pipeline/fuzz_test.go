package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

const seedDefinition = `{"CDS_PUBLISHED":"X","COLUMNS":[{"COLUMNNAME":"Id","IS_KEY":"X","ABAPTYPE":"CHAR","ABAPLEN":"000010"},` +
	`{"COLUMNNAME":"Total","ABAPTYPE":"CURR","ABAPLEN":15,"ABAPDEC":2}]}`

func TestNodesComeInTheOrderOfTheText(t *testing.T) {
	got := fmt.Sprint(nodes([]byte(`{"z":[1.50,null,"a\u00e9"],"key":true,"a":{"n":"x"}}`)))
	if want := "[{map[KEY:true] []} {map[] [1.50  aé]} {map[N:x] []}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzResult(f *testing.F) {
	f.Add(seedDefinition)
	f.Add(`[{"a":"COLUMNS","b":{"columns" : [1,"x",null,[true]]}}]`)
	f.Add(strings.Repeat("[", 5000) + strings.Repeat("]", 5000))
	f.Fuzz(func(t *testing.T, result string) {
		text := []byte(result)
		var array json.RawMessage
		var all []node
		fixture.Bounded(t, len(text), func() { array, all = findKey(text, "COLUMNS"), nodes(text) })
		if array != nil && (array[0] != '[' || !json.Valid(array) || !bytes.Contains(text, array)) {
			t.Fatalf("found %s", array)
		}
		trimmed := strings.TrimSpace(result)
		if nests := json.Valid(text) && (trimmed[0] == '{' || trimmed[0] == '['); nests && len(all) == 0 || !json.Valid(text) && len(all) > 0 {
			t.Fatalf("found %d nodes", len(all))
		}
	})
}

func FuzzPreview(f *testing.F) {
	f.Add(seedDefinition, `{"rows":[{"ID":"1","TOTAL":1.5},{"id":"2","total":"x"}]}`)
	f.Add(seedDefinition, `[["Id","Total"],["1","2.50"],["2",null],["3",1]]`)
	f.Fuzz(func(t *testing.T, described, result string) {
		const limit = 2
		fixture.Bounded(t, len(described)+len(result), func() {
			var d definition
			if json.Unmarshal(findKey([]byte(described), "COLUMNS"), &d.columns) != nil || len(d.columns) == 0 {
				return
			}
			schema, err := envelope.Decoder{Settings: source.Settings{NoKey: true}}.Schema(d.dictionary())
			if err != nil {
				return
			}
			if rows, err := d.previewRows([]byte(result), schema, limit); err == nil {
				if fixture.Sound(t, rows); rows.Len() > limit {
					t.Fatalf("%d rows, and the limit is %d", rows.Len(), limit)
				}
			}
		})
	})
}
