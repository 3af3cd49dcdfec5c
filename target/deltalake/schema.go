package deltalake

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/spile-agent/spile/record"
)

// entityProperty marks a table as spile's.
const entityProperty = "spile.entity"

type schema struct {
	Type   string  `json:"type"`
	Fields []field `json:"fields"`
}

type field struct {
	Name string `json:"name"`
	// Type is a text, or an object in a nested column that someone has added.
	Type     json.RawMessage            `json:"type"`
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

func typeName(t record.Type) string {
	switch {
	case t.IsText():
		return "string"
	case t.Kind == record.Int32:
		return "integer"
	case t.Kind == record.Int64, t.Kind == record.TimeMicros:
		return "long"
	case t.Kind == record.Float:
		return "double"
	}
	return t.String() // binary, boolean, date, timestamp and decimal(p,s)
}

// checkNames fails for what Spark takes only with column mapping, which needs a higher protocol.
func checkNames(columns []record.Column) error {
	for _, c := range columns {
		if strings.ContainsAny(c.Name, " ,;{}()=\n\t") {
			return fmt.Errorf("a Delta table cannot have the column %q, since Spark refuses blanks and ,;{}()= in a name; give the entity `safe_names: true`, or `rename` the column", c.Name)
		}
	}
	return nil
}

// describe returns the actions that give the table some columns, and none where it
// has them. Properties and comments stay.
func (t *table) describe(columns []record.Column, now time.Time) (actions []action, err error) {
	m, old := t.metadata, schema{}
	if t.version == none {
		actions = []action{{Protocol: &protocol{readerVersion, writerVersion}}}
		m = metadata{ID: uuid.NewString(), Properties: map[string]string{entityProperty: t.Name}, Created: now.UnixMilli()}
	} else if err := json.Unmarshal([]byte(m.Schema), &old); err != nil {
		return nil, fmt.Errorf("the schema of %s cannot be read (%w); %s", t.Locate(t.Name), err, startAfresh)
	}
	wanted := schema{Type: "struct"}
	for _, c := range columns {
		f := field{c.Name, fmt.Appendf(nil, "%q", typeName(c.Type)), true, map[string]json.RawMessage{}}
		if at := slices.IndexFunc(old.Fields, func(o field) bool { return o.Name == c.Name && o.Metadata != nil }); at >= 0 {
			f.Metadata = old.Fields[at].Metadata
		}
		if f.Metadata["delta.invariants"] != nil {
			return nil, fmt.Errorf("the column %s of %s has an invariant, which spile cannot enforce; drop it, or %s", c.Name, t.Locate(t.Name), startAfresh)
		}
		wanted.Fields = append(wanted.Fields, f)
	}
	same := func(a, b field) bool {
		return a.Name == b.Name && slices.Equal(a.Type, b.Type) && a.Nullable == b.Nullable
	}
	if slices.EqualFunc(old.Fields, wanted.Fields, same) && len(m.PartitionBy) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(wanted)
	m.Schema, m.Format, m.PartitionBy = string(text), fileFormat{"parquet", map[string]string{}}, []string{}
	return append(actions, action{Metadata: &m}), err
}
