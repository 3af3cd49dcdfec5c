package builtin

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/rfc"
)

// everyShape has the parameters that the simulator's functions lack.
func everyShape() *signature {
	raw := shape{Type: "string", ContentEncoding: "base64"}
	line := shape{Type: "object", Properties: map[string]shape{"GUID": raw, "N": {Type: "integer"}}}
	all := shape{Properties: map[string]shape{
		"COUNT": {Type: "integer"}, "PRICE": {Type: "number"}, "RATE": {Type: "number"}, "RAW": raw,
		"CHAR": {Type: "string"}, "STRING": {Type: "string", Description: "STRING"},
		"HEAD": line, "ROWS": {Type: "array", Items: &line},
	}}
	return &signature{Inputs: all, Outputs: all, int4: map[string]bool{"COUNT": true}}
}

type reply map[string]any

func (r reply) Get(name string) any { return r[name] }

func (r reply) Table(name string) []map[string]any {
	rows, _ := r[name].([]map[string]any)
	return rows
}

func TestEncode(t *testing.T) {
	got, err := everyShape().encode(rfc.Params{
		Fields: rfc.Fields{"COUNT": rfc.Int(-7), "PRICE": rfc.Text("0.10"), "HEAD-GUID": rfc.Text("0A00"), "HEAD-N": rfc.Int(1)},
		Tables: map[string][]rfc.Fields{"ROWS": {{"GUID": rfc.Text("FF00")}}},
	})
	check(t, err)
	want := map[string]any{
		"COUNT": json.Number("-7"), "PRICE": json.Number("0.10"),
		"HEAD": map[string]any{"GUID": []byte{10, 0}, "N": json.Number("1")},
		"ROWS": []map[string]any{{"GUID": []byte{255, 0}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	_, err = everyShape().encode(rfc.Params{Fields: rfc.Fields{"COUNT": rfc.Text("2147483648")}})
	wantError(t, err, `COUNT: "2147483648" is no INT4`)
	_, err = everyShape().encode(rfc.Params{Fields: rfc.Fields{"RAW": rfc.Text("xy")}})
	wantError(t, err, "RAW: encoding/hex")
}

func TestDecode(t *testing.T) {
	got, err := everyShape().decode(reply{
		"COUNT": int32(-7), "RATE": 1.5, "RAW": []byte{10, 0}, "CHAR": " a  ", "STRING": " a  ",
		"HEAD": map[string]any{"N": uint8(255)}, "ROWS": []map[string]any{{"GUID": []byte{255}, "N": int16(2)}},
	})
	check(t, err)
	want := rfc.Params{
		Fields: rfc.Fields{
			"COUNT": rfc.Int(-7), "RATE": rfc.Text("1.5000000000000000E+00"), "RAW": rfc.Text("0A00"),
			"CHAR": rfc.Text(" a"), "STRING": rfc.Text(" a  "), "HEAD-N": rfc.Int(255),
		},
		Tables: map[string][]rfc.Fields{"ROWS": {{"GUID": rfc.Text("FF"), "N": rfc.Int(2)}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	_, err = everyShape().decode(reply{"PRICE": []byte{0x12, 0xff}})
	wantError(t, err, "output PRICE: the builtin driver cannot decode the value 12FF")
}
