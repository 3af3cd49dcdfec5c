package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
)

// viewListName is the SQL view of I_DataExtractionEnabledView.
const viewListName = "IXTRCTNENBLDVW"

// view is what SAP says of an entity that can be extracted.
type view struct{ released, changeCapture bool }

// views reads SAP's list of extractable entities, by their upper-case names. It
// reads them all, since SAP compares their names in mixed case.
func (s session) views() (map[string]view, error) {
	const delimiter = "|"
	fields := []rfc.Fields{
		{"FIELDNAME": rfc.Text("DATAEXTRACTIONVIEWNAME")}, {"FIELDNAME": rfc.Text("ISSAPRELEASEDVIEW")}, {"FIELDNAME": rfc.Text("DELTACHGDATACAPTUREISSUPPORTED")},
	}
	out, err := s.call("RFC_READ_TABLE", rfc.Params{
		Fields: rfc.Fields{"QUERY_TABLE": rfc.Text(viewListName), "DELIMITER": rfc.Text(delimiter)},
		Tables: map[string][]rfc.Fields{"FIELDS": fields},
	})
	views := map[string]view{}
	for _, row := range out.Tables["DATA"] {
		if cells := strings.Split(strings.ReplaceAll(row["WA"].Text, " ", ""), delimiter); len(cells) == len(fields) {
			views[strings.ToUpper(cells[0])] = view{cells[1] == "X", cells[2] == "X"}
		}
	}
	if err == nil && len(views) == 0 {
		err = errors.New("it came back empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", viewListName, err)
	}
	return views, nil
}

const (
	unreleased       = "SAP lists %s as not released, so an upgrade may change or remove it"
	unreleasedRemedy = "choose a released entity, or set `allow_unreleased: true` (--allow-unreleased for a copy)"
)

// requireRelease holds an entity that SAP lists as not released. It has a
// session of its own, since a function that the user may not call ends that.
func (c *Connection) requireRelease(ctx context.Context, object string) error {
	return c.visit(ctx, func(s session) error {
		d, err := s.definition(object)
		if err != nil || d.published() {
			return err
		}
		views, _ := s.views() // what is not known does not block
		if v, listed := views[object]; listed && !v.released {
			return fmt.Errorf("%w: "+unreleased+"; "+unreleasedRemedy, source.ErrHeld, object)
		}
		return nil
	})
}
