package pipeline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source/envelope"
)

const (
	cdsFolder   = "/CDS"
	tableRemedy = "a table or view is read with `reader: table` (--reader table)"
)

// Refused tells whether SAP itself turned a call down, as where it has no engine.
func Refused(err error) bool {
	_, aborted := rfc.AbortedWith(err)
	return aborted || is[*rfc.Exception](err)
}

// browserError is an answer of the metadata browser that is no success.
type browserError struct{ status, text string }

func (e *browserError) Error() string { return fmt.Sprintf("status %s: %.300s", e.status, e.text) }

// browser calls the metadata browser, with parameters' names and values in turn.
func (s session) browser(service, path string, parameters ...string) ([]byte, error) {
	in := rfc.Params{Fields: rfc.Fields{"IV_PATH": rfc.Text(path)}, Tables: map[string][]rfc.Fields{}}
	for pair := range slices.Chunk(parameters, 2) {
		in.Tables["IT_PARAMETERS"] = append(in.Tables["IT_PARAMETERS"], rfc.Fields{"NAME": rfc.Text(pair[0]), "VALUE": rfc.Text(pair[1])})
	}
	out, err := s.call("DHAMB_SERVICE_"+service, in)
	if Refused(err) {
		return nil, fmt.Errorf("%w; the pipeline engine is missing or closed to this user, and %s", err, tableRemedy)
	} else if err != nil {
		return nil, err
	}
	result := out.Fields["EV_RESULT_JSON"].Text
	if status := strings.TrimSpace(out.Fields["EV_HTTP_STATUS"].Text); status != "200" {
		return nil, &browserError{status, strings.TrimSpace(out.Fields["EV_STATUS"].Text + " " + result)}
	}
	return []byte(result), nil
}

// definition is what the metadata browser says of an entity.
type definition struct {
	columns []column
	result  []byte
}

type column struct {
	envelope.Column
	Text string `json:"COLUMNDESC"`
}

func (s session) definition(object string) (d definition, err error) {
	d.result, err = s.browser("DSET_DEFINITION", cdsFolder+"/"+object)
	if is[*browserError](err) {
		return d, fmt.Errorf("SAP has no definition of CDS entity %s for this user (%w); check `object` and the user's authorisations; %s", object, err, tableRemedy)
	} else if err != nil {
		return d, err
	}
	if err := json.Unmarshal(findKey(d.result, "COLUMNS"), &d.columns); err != nil || len(d.columns) == 0 {
		return d, fmt.Errorf("SAP's definition of %s has no COLUMNS that can be read: %.300s", object, d.result)
	}
	return d, nil
}

// dictionary returns what decoding needs.
func (d definition) dictionary() (columns []envelope.Column) {
	for _, c := range d.columns {
		columns = append(columns, c.Column)
	}
	return columns
}

// published tells whether the definition calls the entity released. Some systems never do.
func (d definition) published() bool { return slices.ContainsFunc(nodes(d.result), isPublished) }

func isPublished(n node) bool { return n.fields["CDS_PUBLISHED"].IsSet() }

// noteColumns owes a full read when a transport has added, dropped or retyped a
// column, or changed the key: SAP logs no change for the rows that this touches.
// A column's place and length play no part.
func (r *reader) noteColumns() error {
	var columns []string
	for _, c := range r.definition {
		columns = append(columns, fmt.Sprintln(strings.ToUpper(c.Name), c.DataType, c.InKey()))
	}
	slices.Sort(columns)
	was, is := r.notes.Columns, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(columns, ""))))
	if was == is {
		return nil
	}
	if was != "" && r.Subscribes() {
		if err := r.Owe("the entity's columns have changed in SAP"); err != nil {
			return err
		}
	}
	r.notes.Columns = is
	return r.saveNotes()
}
