package sapsim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const lineWidth = 512

func readTableInterface() []Parameter {
	return slices.Concat(
		Import.of(charParam("QUERY_TABLE", 30), charParam("DELIMITER", 1), charParam("NO_DATA", 1), int4Param("ROWSKIPS"), int4Param("ROWCOUNT")),
		Tables.of(
			tableOf("", structure("OPTIONS", "RFC_DB_OPT", charParam("TEXT", 72))),
			tableOf("", structure("FIELDS", "RFC_DB_FLD", charParam("FIELDNAME", 30), scalar("OFFSET", kindNumc, 6),
				scalar("LENGTH", kindNumc, 6), charParam("TYPE", 1), charParam("FIELDTEXT", 60))),
			tableOf("", structure("DATA", "TAB512", charParam("WA", lineWidth)))))
}

// readTable knows one table, the list of extractable views, and no condition.
func (c *session) readTable(in Arguments) (Arguments, error) {
	switch {
	case c.switches.NoViewList:
		return Arguments{}, Exception("NOT_AUTHORIZED")
	case in.Scalars["QUERY_TABLE"] != "IXTRCTNENBLDVW":
		return Arguments{}, Exception("TABLE_NOT_AVAILABLE")
	}
	columns, rows := c.server.viewList()
	columns, err := chooseColumns(columns, in.Tables["FIELDS"])
	if err != nil {
		return Arguments{}, err
	}
	delimiter, width := in.Scalars["DELIMITER"], 0
	out := Arguments{Tables: map[string][]values{}}
	for _, column := range columns {
		out.Tables["FIELDS"] = append(out.Tables["FIELDS"], values{
			"FIELDNAME": column.Name, "OFFSET": padded(width), "LENGTH": padded(column.Length), "TYPE": string(column.Kind),
		})
		width += column.Length + len(delimiter)
	}
	switch {
	case in.Scalars["NO_DATA"] != "":
		return out, nil
	case width-len(delimiter) > lineWidth:
		return Arguments{}, Exception("DATA_BUFFER_EXCEEDED")
	case len(in.Tables["OPTIONS"]) > 0:
		return Arguments{}, Exception("OPTION_NOT_VALID")
	}
	for _, row := range page(rows, in.Scalars["ROWSKIPS"], in.Scalars["ROWCOUNT"]) {
		slots := make([]string, len(columns))
		for i, column := range columns {
			slots[i] = fmt.Sprintf("%-*s", column.Length, row[column.Name])
		}
		out.Tables["DATA"] = append(out.Tables["DATA"], values{"WA": strings.Join(slots, delimiter)})
	}
	return out, nil
}

func chooseColumns(all []Parameter, wanted []values) (chosen []Parameter, err error) {
	if len(wanted) == 0 {
		return all, nil
	}
	for _, field := range wanted {
		i := slices.IndexFunc(all, func(p Parameter) bool { return p.Name == field["FIELDNAME"] })
		if i < 0 {
			return nil, Exception("FIELD_NOT_VALID")
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// page skips and limits rows; a count that is not positive sets no limit.
func page(rows []values, skip, count string) []values {
	if n, _ := strconv.Atoi(skip); n > 0 {
		rows = rows[min(n, len(rows)):]
	}
	if n, _ := strconv.Atoi(count); n > 0 {
		rows = rows[:min(n, len(rows))]
	}
	return rows
}

// viewList is IXTRCTNENBLDVW. The widths of its two texts are a guess.
func (s *Server) viewList() (columns []Parameter, rows []values) {
	const name, text, released, capture = "DATAEXTRACTIONVIEWNAME", "DATAEXTRACTIONVIEWDESCRIPTION", "ISSAPRELEASEDVIEW", "DELTACHGDATACAPTUREISSUPPORTED"
	for _, e := range s.entitiesByName() {
		if !e.noExtraction {
			capitals := strings.Index(e.name, "_") + 2
			rows = append(rows, values{
				name: e.name[:capitals] + strings.ToLower(e.name[capitals:]), text: e.description,
				released: flag(!e.unreleased), capture: flag(!e.noChangeCapture),
			})
		}
	}
	return []Parameter{charParam(name, 40), charParam(text, 60), charParam(released, 1), charParam(capture, 1)}, rows
}
