package sapsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// dictionary is the base of the tables that describe the others.
const dictionary = "the dictionary"

// fieldInfoInterface leaves out X030L_WA, LINES_DESCR and FIXED_VALUES.
func fieldInfoInterface() []Parameter {
	numc := func(name string, length int) Parameter { return scalar(name, kindNumc, length) }
	fields := []Parameter{
		charParam("TABNAME", 30), charParam("FIELDNAME", 30), charParam("LANGU", 1), numc("POSITION", 4), numc("OFFSET", 6),
		charParam("DOMNAME", 30), charParam("ROLLNAME", 30), charParam("CHECKTABLE", 30), numc("LENG", 6), numc("INTLEN", 6),
		numc("OUTPUTLEN", 6), numc("DECIMALS", 6), charParam("DATATYPE", 4), charParam("INTTYPE", 1), charParam("REFTABLE", 30),
		charParam("REFFIELD", 30), charParam("PRECFIELD", 30), charParam("AUTHORID", 3), charParam("MEMORYID", 20),
		charParam("LOGFLAG", 1), charParam("MASK", 20), numc("MASKLEN", 4), charParam("CONVEXIT", 5), numc("HEADLEN", 2),
		numc("SCRLEN1", 2), numc("SCRLEN2", 2), numc("SCRLEN3", 2), charParam("FIELDTEXT", 60), charParam("REPTEXT", 55),
		charParam("SCRTEXT_S", 10), charParam("SCRTEXT_M", 20), charParam("SCRTEXT_L", 40),
	}
	for name := range strings.FieldsSeq("KEYFLAG LOWERCASE MAC GENKEY NOFORKEY VALEXI NOAUTHCH SIGN DYNPFLD F4AVAILABL COMPTYPE") {
		fields = append(fields, charParam(name, 1))
	}
	return slices.Concat(
		Import.of(charParam("TABNAME", 30), charParam("FIELDNAME", 30), charParam("LANGU", 1), charParam("LFIELDNAME", 132),
			charParam("ALL_TYPES", 1), charParam("GROUP_NAMES", 1), scalar("UCLEN", kindRaw, 1)),
		Export.of(charParam("DDOBJTYPE", 8)),
		Tables.of(tableOf("", structure("DFIES_TAB", "DFIES", append(fields, charParam("LFIELDNAME", 132))...))))
}

// fieldInfo answers DDIF_FIELDINFO_GET. The DDOBJTYPE of a view entity is not
// known; here it is STOB.
func (c *session) fieldInfo(in Arguments) (Arguments, error) {
	t := c.server.Table(in.Scalars["TABNAME"])
	if t == nil || t.spec.Name != in.Scalars["TABNAME"] || t.spec.Class == ClassViewEntity && c.server.db.currentSwitches().Old {
		return Arguments{}, Exception("NOT_FOUND")
	}
	var rows []values
	offset := 0
	for i := range t.spec.Columns {
		column := &t.spec.Columns[i]
		bytes := scalar("", column.kind, cmp.Or(column.internalLength(), 8)).size()
		table, field, _ := strings.Cut(column.reference, "-")
		if only := in.Scalars["FIELDNAME"]; only == "" || only == column.Name {
			rows = append(rows, values{
				"TABNAME": t.spec.Name, "FIELDNAME": column.Name, "LFIELDNAME": column.Name, "LANGU": "E", "COMPTYPE": "E",
				"POSITION": fmt.Sprintf("%04d", i+1), "OFFSET": padded(offset), "DOMNAME": column.Domain, "ROLLNAME": column.element,
				"LENG": padded(column.Length), "INTLEN": padded(bytes), "OUTPUTLEN": padded(column.outputLength()),
				"DECIMALS": padded(column.Decimals), "DATATYPE": column.Type, "INTTYPE": string(column.kind),
				"REFTABLE": table, "REFFIELD": field, "FIELDTEXT": column.label(), "KEYFLAG": flag(column.Key),
			})
		}
		offset += bytes
	}
	if rows == nil {
		return Arguments{}, Exception("NOT_FOUND")
	}
	return Arguments{Scalars: values{"DDOBJTYPE": t.spec.Class}, Tables: map[string][]values{"DFIES_TAB": rows}}, nil
}

func (c *Column) label() string { return "Field " + c.Name }

// catalogues have only the columns that a reader needs. View entities are in
// DDLDEPENDENCY alone; whether DD02L lists them is not known.
func (db *database) catalogues() []TableSpec {
	name, active, language := key(plain("TABNAME", 30)), key(plain("AS4LOCAL", 1)), key(typed("DDLANGUAGE", "LANG", 1, nil))
	class, dependent, text := plain("TABCLASS", 8), plain("CLIDEP", 1), plain("DDTEXT", 60)
	return []TableSpec{
		db.catalogue("DD02L", "SAP tables", tableEntries, name, active, class, dependent),
		db.catalogue("DD02T", "SAP table texts", tableEntries, name, language, active, text),
		db.catalogue("DD02V", "SAP tables with their texts", tableEntries, name, language, class, dependent, text),
		db.catalogue("DDLDEPENDENCY", "Objects of a DDL source", dependencyEntries,
			key(plain("DDLNAME", 40)), key(plain("OBJECTNAME", 40)), key(plain("STATE", 1)), key(plain("OBJECTTYPE", 4))),
		// NAME and VALUE are far wider than 100 after 7.40; by how much is not known.
		db.catalogue("DDHEADANNO", "Header annotations", annotationEntries,
			key(plain("STRUCOBJN", 30)), key(plain("NAME", 240)), key(typed("POSITION", "INT4", 10, nil)), plain("VALUE", 1300)),
		// The widths of the two texts are a guess.
		{Name: "IXTRCTNENBLDVW", Description: "Views enabled for data extraction", Class: ClassView, derive: db.server.viewList, Columns: []Column{
			key(plain("DATAEXTRACTIONVIEWNAME", 40)), plain("DATAEXTRACTIONVIEWDESCRIPTION", 60),
			plain("ISSAPRELEASEDVIEW", 1), plain("DELTACHGDATACAPTUREISSUPPORTED", 1),
		}},
	}
}

// catalogue is a table with some columns of the entries of every table.
func (db *database) catalogue(name, description string, entries func(*Table) []Row, columns ...Column) TableSpec {
	names := columnNames(columns)
	derive := func() (rows []Row) {
		seen := map[string]bool{}
		for _, t := range db.tables {
			for _, r := range entries(t) {
				maps.DeleteFunc(r, func(column, _ string) bool { return !slices.Contains(names, column) })
				if text := fmt.Sprint(r); !seen[text] {
					rows, seen[text] = append(rows, r), true
				}
			}
		}
		return rows
	}
	return TableSpec{Name: name, Description: description, Columns: columns, derive: derive, bases: []string{dictionary}}
}

// tableEntries has a text in German too, so that a search must choose a language.
func tableEntries(t *Table) (rows []Row) {
	if t.spec.Class == ClassViewEntity {
		return nil
	}
	for language, text := range (values{"E": t.spec.Description, "D": "Tabelle " + t.spec.Name}) {
		rows = append(rows, Row{
			"TABNAME": t.spec.Name, "AS4LOCAL": "A", "TABCLASS": t.spec.Class, "CLIDEP": flag(t.first == 1),
			"DDLANGUAGE": language, "DDTEXT": fit(text, 60),
		})
	}
	return rows
}

func dependencyEntries(t *Table) []Row {
	entry := func(object, kind string) Row {
		return Row{"DDLNAME": t.cdsName(), "OBJECTNAME": object, "STATE": "A", "OBJECTTYPE": kind}
	}
	switch {
	case t.spec.DDLName != "":
		return []Row{entry(t.cdsName(), "STOB"), entry(t.spec.Name, "VIEW")}
	case t.spec.Class == ClassViewEntity:
		return []Row{entry(t.cdsName(), "STOB")}
	}
	return nil
}

func annotationEntries(t *Table) (rows []Row) {
	for i, name := range slices.Sorted(maps.Keys(t.spec.Annotations)) {
		rows = append(rows, Row{"STRUCOBJN": t.cdsName(), "NAME": strings.ToUpper(name), "POSITION": fmt.Sprint(i + 1), "VALUE": t.spec.Annotations[name]})
	}
	return rows
}

func (t *Table) cdsName() string { return strings.ToUpper(cmp.Or(t.spec.DDLName, t.spec.Name)) }

func (s *Server) viewList() (rows []Row) {
	for _, e := range s.entitiesByName() {
		if !e.noExtraction {
			capitals := strings.Index(e.name, "_") + 2
			rows = append(rows, Row{
				"DATAEXTRACTIONVIEWNAME": e.name[:capitals] + strings.ToLower(e.name[capitals:]), "DATAEXTRACTIONVIEWDESCRIPTION": e.description,
				"ISSAPRELEASEDVIEW": flag(!e.unreleased), "DELTACHGDATACAPTUREISSUPPORTED": flag(!e.noChangeCapture),
			})
		}
	}
	return rows
}
