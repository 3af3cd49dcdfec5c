package sapsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const lineWidth = 512

// variantWidths are those of the tables in which a variant returns rows.
func variantWidths() []int { return []int{128, 512, 2048, 8192, 30000} }

func commonReadInterface() []Parameter {
	return slices.Concat(
		Import.of(charParam("QUERY_TABLE", 30), charParam("DELIMITER", 1), charParam("NO_DATA", 1), int4Param("ROWSKIPS"), int4Param("ROWCOUNT")),
		Tables.of(
			tableOf("", structure("OPTIONS", "RFC_DB_OPT", charParam("TEXT", optionWidth))),
			tableOf("", structure("FIELDS", "RFC_DB_FLD", charParam("FIELDNAME", 30), scalar("OFFSET", kindNumc, 6),
				scalar("LENGTH", kindNumc, 6), charParam("TYPE", 1), charParam("FIELDTEXT", 60)))))
}

func lineTable(name string, width int) []Parameter {
	return Tables.of(tableOf("", structure(name, fmt.Sprint("TAB", width), charParam("WA", width))))
}

func classicReadInterface() []Parameter {
	return slices.Concat(commonReadInterface(), lineTable("DATA", lineWidth))
}

func readTableFunction(name string) function {
	return function{slices.Concat(
		classicReadInterface(),
		Import.of(charParam("GET_SORTED", 1), charParam("USE_ET_DATA_4_RETURN", 1)),
		Export.of(tableOf("SDTI_RESULT_TAB", structure("ET_DATA", "SDTI_RESULT", stringParam("LINE")))),
	), func(c *session, in Arguments) (Arguments, error) { return c.readTable(name, false, in) }}
}

func variantFunction(name string) function {
	parameters := slices.Concat(commonReadInterface(), Export.of(charParam("OUT_TABLE", 30)))
	for _, width := range variantWidths() {
		parameters = append(parameters, lineTable(fmt.Sprint("TBLOUT", width), width)...)
	}
	return function{parameters, func(c *session, in Arguments) (Arguments, error) { return c.readTable(name, true, in) }}
}

// tableRead is one call of RFC_READ_TABLE, of a copy or of a variant.
type tableRead struct {
	TableRequest
	switches  TableSwitches
	variant   bool
	delimiter string
	options   []string

	table *Table
	// positions and widths describe the slots.
	positions, widths []int
}

func (c *session) readTable(function string, variant bool, in Arguments) (Arguments, error) {
	db := c.server.db
	r := tableRead{switches: db.currentSwitches(), variant: variant}
	r.decode(function, in)
	if err := db.arrive(r.TableRequest); err != nil {
		return Arguments{}, err
	}
	r.table = c.server.Table(r.Table)
	switch t := r.table; {
	case c.switches.NoViewList || slices.Contains(r.switches.DeniedTables, r.Table):
		return Arguments{}, Exception("NOT_AUTHORIZED")
	// The error for a view with parameters is not known.
	case t == nil || t.spec.Name != r.Table || t.spec.Parameters || t.spec.Class == ClassViewEntity && r.switches.Old:
		return Arguments{}, Exception("TABLE_NOT_AVAILABLE")
	case t.spec.Class == ClassStructure:
		return Arguments{}, Exception("TABLE_WITHOUT_DATA")
	}
	out, err := r.answer()
	if err != nil {
		return Arguments{}, err
	}
	return out, nil
}

func (r *tableRead) decode(function string, in Arguments) {
	isSet := func(name string) bool { return strings.TrimSpace(in.Scalars[name]) != "" }
	r.Function, r.Table, r.NoData = function, in.Scalars["QUERY_TABLE"], isSet("NO_DATA")
	r.Skip, _ = strconv.Atoi(in.Scalars["ROWSKIPS"])
	r.Count, _ = strconv.Atoi(in.Scalars["ROWCOUNT"])
	r.Sorted, r.ETData = r.isNew() && isSet("GET_SORTED"), r.isNew() && isSet("USE_ET_DATA_4_RETURN")
	r.delimiter = strings.Trim(in.Scalars["DELIMITER"], " ")
	for _, field := range in.Tables["FIELDS"] {
		r.Fields = append(r.Fields, field["FIELDNAME"])
	}
	for _, line := range in.Tables["OPTIONS"] {
		r.options = append(r.options, line["TEXT"])
	}
	r.Where = strings.Join(r.options, "\n")
}

func (r *tableRead) isNew() bool { return !r.variant && !r.switches.Old }

func (r *tableRead) answer() (Arguments, error) {
	fields, width, err := r.layOut()
	out := Arguments{Scalars: values{}, Tables: map[string][]values{"FIELDS": fields}}
	if err != nil || r.NoData {
		return out, err
	}
	destination, err := r.destination(width)
	if err != nil {
		return out, err
	}
	where, err := r.condition()
	if err != nil {
		return out, err
	}
	if err := r.runtimeError(); err != nil {
		return out, err
	}
	rows := r.table.choose(where, r.TableRequest)
	switch {
	case r.switches.MostRows > 0 && len(rows) > r.switches.MostRows:
		return out, Dump{"TSV_TNEW_PAGE_ALLOC_FAILED", "No more memory available to add rows to an internal table."}
	case r.variant:
		out.Scalars["OUT_TABLE"] = destination
	case r.switches.OnlyETData && r.isNew() && !r.ETData:
		return out, nil
	}
	for _, row := range rows {
		out.Tables[destination] = append(out.Tables[destination], r.line(row))
	}
	defer r.table.db.lock()()
	r.table.db.served += len(rows)
	return out, nil
}

// layOut gives each column its slot, and returns FIELDS and the width of a row.
func (r *tableRead) layOut() (fields []values, width int, err error) {
	names := r.Fields
	if len(names) == 0 {
		names = columnNames(r.table.spec.Columns)
	}
	for _, name := range names {
		position := r.table.position(name)
		if position < 0 {
			return nil, 0, Exception("FIELD_NOT_VALID")
		}
		c := &r.table.spec.Columns[position]
		if c.isString() && r.isNew() && !r.ETData {
			continue
		}
		slot := c.Length
		if r.variant {
			slot = c.widenedSlot()
		}
		if len(fields) > 0 {
			width += unitCount(r.delimiter)
		}
		fields = append(fields, values{"FIELDNAME": name, "OFFSET": padded(width), "LENGTH": padded(slot), "TYPE": string(c.kind), "FIELDTEXT": c.label()})
		r.positions, r.widths, width = append(r.positions, position), append(r.widths, slot), width+slot
	}
	return fields, width, nil
}

func (r *tableRead) selects(test func(*Column) bool) bool {
	return slices.ContainsFunc(r.positions, func(i int) bool { return test(&r.table.spec.Columns[i]) })
}

// destination names the table that takes the rows.
func (r *tableRead) destination(width int) (string, error) {
	switch {
	case r.ETData:
		return "ET_DATA", nil
	case r.variant:
		widths := variantWidths()
		if r.selects((*Column).isString) {
			widths = widths[len(widths)-1:]
		}
		if i, _ := slices.BinarySearch(widths, width); i < len(widths) {
			return fmt.Sprint("TBLOUT", widths[i]), nil
		}
	case width <= lineWidth:
		return "DATA", nil
	}
	return "", Exception("DATA_BUFFER_EXCEEDED")
}

func (r *tableRead) condition() (condition, error) {
	where, err := parseWhere(r.table, r.options)
	_, malformed := errors.AsType[syntaxError](err)
	// The error for a ROWSKIPS that ROWCOUNT does not divide is not known.
	badSkip := r.Skip > 0 && (!r.Sorted || r.Skip%cmp.Or(r.Count, 1) != 0)
	switch {
	case r.isNew() && (malformed || badSkip):
		return nil, Exception("OPTION_NOT_VALID")
	case malformed:
		return nil, Dump{"SAPSQL_PARSE_ERROR", "An error occurred while parsing a dynamic entry: " + err.Error() + "."}
	}
	return where, err
}

// runtimeError returns the dump that the table's columns cause. Only the name of
// the one for FLTP is known.
func (r *tableRead) runtimeError() error {
	t := r.table
	switch {
	case r.Sorted && (!t.spec.Columns[t.first].Key && t.spec.Class != ClassTable || t.key[len(t.key)-1] >= len(t.key)):
		return Dump{"SAPSQL_PARSE_ERROR", "ORDER BY PRIMARY KEY needs the key to be the leading columns."}
	case r.isNew() || r.variant:
		return nil
	// Old code casts the whole row, whichever columns were asked for.
	case slices.ContainsFunc(t.spec.Columns, func(c Column) bool { return c.isString() }):
		return Dump{"ASSIGN_CASTING_ILLEGAL_CAST", "Error in an ASSIGN with CASTING."}
	case r.selects(func(c *Column) bool { return c.kind == kindFloat }):
		return Dump{"ASSIGN_BASE_WRONG_ALIGNMENT", "Error in an ASSIGN: wrong alignment."}
	}
	return nil
}

func (r *tableRead) line(row storedRow) values {
	cells, slots := row.cells(), make([]string, len(r.positions))
	for n, i := range r.positions {
		if c := &r.table.spec.Columns[i]; r.ETData {
			slots[n] = c.forUser(cells[i], r.switches.DecimalPoint)
		} else {
			slots[n] = c.slot(cells[i], r.widths[n])
		}
	}
	line := strings.Join(slots, r.delimiter)
	switch {
	case !r.ETData:
		return values{"WA": strings.TrimRight(line, " ")}
	case line == "" && r.selects(func(c *Column) bool { return c.kind == kindRawString }):
		line = r.delimiter
	}
	return values{"LINE": line}
}
