package sapsim

import (
	"encoding/json"
	"fmt"
	"strings"
)

func (c *session) datasetDefinition(in request) (outputs, error) {
	path := in.text("IV_PATH")
	name, ok := strings.CutPrefix(path, "/CDS/")
	entity := c.server.Entity(strings.TrimPrefix(name, "TMP/"))
	if !ok || entity == nil {
		return outputs{scalars: values{"EV_HTTP_STATUS": "404", "EV_STATUS": "Object " + path + " not found"}}, nil
	}
	document, err := json.Marshal(struct {
		Name    string   `json:"OBJECTNAME"`
		Text    string   `json:"OBJECTDESCR"`
		Type    string   `json:"OBJECTTYPE"`
		Path    string   `json:"OBJECTPATH"`
		Columns []values `json:"COLUMNS"`
	}{entity.name, entity.description, "CDS", "/CDS/TMP/" + entity.name, entity.definitionRows(c.switches)})
	if c.switches.WrappedDefinition {
		document = fmt.Appendf(nil, `{"RESULT":{"COUNT":1,"ARRAY":[%s]}}`, document)
	}
	return outputs{scalars: values{"EV_RESULT_JSON": string(document), "EV_HTTP_STATUS": "200", "EV_STATUS": "OK"}}, err
}

func (v view) definitionRows(switches Switches) []values {
	columns := v.columns
	if switches.ClientInDefinition {
		columns = append([]Column{key(typed("MANDT", "CLNT", 3, nil))}, columns...)
	}
	spell := func(name string) string {
		if switches.UpperCaseDefinition {
			return strings.ToUpper(name)
		}
		return name
	}
	var rows []values
	for _, c := range columns {
		row := values{
			"COLUMNNAME": spell(c.Name), "COLUMNDESC": c.Name, "IS_KEY": flag(c.Key),
			"DATAELEMENT": c.element, "DOMAIN": c.Domain, "ABAPTYPE": c.Type,
			"ABAPLEN": padded(c.Length), "ABAPDEC": padded(c.Decimals), "OUTPUTLEN": padded(c.outputLength()),
			"REFTABLE": "", "REFFIELD": spell(c.reference), "VALUETABLE": "",
		}
		if c.reference != "" {
			row["REFTABLE"] = v.name
		}
		rows = append(rows, row)
	}
	return rows
}

func flag(set bool) string {
	if set {
		return "X"
	}
	return ""
}

func padded(n int) string { return fmt.Sprintf("%06d", n) }
