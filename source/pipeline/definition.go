package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source/envelope"
)

// definition asks the metadata browser for an entity's columns.
func (s session) definition(object string) ([]envelope.Column, error) {
	out, err := s.call("DHAMB_SERVICE_DSET_DEFINITION", rfc.Params{Fields: rfc.Fields{"IV_PATH": rfc.Text("/CDS/" + object)}})
	if err != nil {
		return nil, err
	}
	result := out.Fields["EV_RESULT_JSON"].Text
	if status := strings.TrimSpace(out.Fields["EV_HTTP_STATUS"].Text); status != "200" {
		return nil, fmt.Errorf("SAP has no definition of CDS entity %s for this user (status %s: %.300s); check `object` and the user's authorisations", object, status, result)
	}
	var columns []envelope.Column
	if err := json.Unmarshal(findKey([]byte(result), "COLUMNS"), &columns); err != nil || len(columns) == 0 {
		return nil, fmt.Errorf("SAP's definition of %s has no COLUMNS that can be read: %.300s", object, result)
	}
	return columns, nil
}

// findKey returns the first array under a key, at any depth of a JSON text,
// since what SAP wraps its results in is not known.
func findKey(text []byte, key string) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil
		}
		name, _ := token.(string)
		after := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n:")
		if strings.EqualFold(name, key) && bytes.HasPrefix(after, []byte("[")) {
			var array json.RawMessage
			_ = decoder.Decode(&array) // a cut-off array is no array
			return array
		}
	}
}

// chunkSize returns the most rows that a package is to have.
func (r *reader) chunkSize() int {
	if r.PackageRows > 0 {
		return r.PackageRows
	}
	const sapDefault = 50_000
	width := 0
	for _, c := range r.definition {
		width += c.Width()
	}
	return min(max(r.PackageBytes/width, 1), sapDefault)
}
