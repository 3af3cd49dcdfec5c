package sapsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

func (c *session) datasetDefinition(in Arguments) (Arguments, error) {
	entity, refusal := c.browsedEntity(in)
	if entity == nil {
		return refusal, nil
	}
	row, rowErr := json.Marshal(entity.browseRow(c.switches))
	columns, err := json.Marshal(entity.definitionRows(c.switches))
	if err = errors.Join(rowErr, err); err != nil {
		return Arguments{}, err
	}
	document := fmt.Appendf(bytes.TrimSuffix(row, []byte("}")), `,"COLUMNS":%s}`, columns)
	if c.switches.WrappedDefinition {
		return c.list([]json.RawMessage{document}), nil
	}
	return browserAnswer(http.StatusOK, "OK", document), nil
}

// definedColumns are the columns that the metadata browser shows.
func definedColumns(columns []Column, switches Switches) []Column {
	if switches.ClientInDefinition {
		return append([]Column{key(typed("MANDT", "CLNT", 3, nil))}, columns...)
	}
	return columns
}

func (e *Entity) definitionRows(switches Switches) []values {
	spell := func(name string) string {
		if switches.UpperCaseDefinition {
			return strings.ToUpper(name)
		}
		return name
	}
	var rows []values
	for _, c := range definedColumns(e.columns(), switches) {
		row := values{
			"COLUMNNAME": spell(c.Name), "COLUMNDESC": c.Name, "IS_KEY": flag(c.Key),
			"DATAELEMENT": c.element, "DOMAIN": c.Domain, "ABAPTYPE": c.Type,
			"ABAPLEN": padded(c.Length), "ABAPDEC": padded(c.Decimals), "OUTPUTLEN": padded(c.outputLength()),
			"REFTABLE": "", "REFFIELD": spell(c.reference), "VALUETABLE": "",
		}
		if c.reference != "" {
			row["REFTABLE"] = e.name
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
