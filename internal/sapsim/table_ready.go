package sapsim

import (
	"slices"
	"strings"
)

const taskUsers = 8

func newDatabase(s *Server, seed uint64, orders int, switches TableSwitches) *database {
	db := &database{
		server: s, seed: seed, tables: map[string]*Table{}, open: map[*Tx]bool{}, switches: switches,
		dice: dice(mix(seed)), traffic: traffic{faults: map[int]error{}},
	}
	tenth := (orders + 9) / 10
	for _, spec := range slices.Concat(
		salesTables(orders), accountingTables(orders), customizingTables(), changeDocumentTables(),
		awkwardTables(tenth), db.taskTables(tenth), db.cdsViews(tenth), db.catalogues(),
	) {
		db.create(spec)
	}
	return db
}

func clientKey(name string) Column { return key(typed(name, "CLNT", 3, nil)) }

// plain is a CHAR whose values do not matter.
func plain(name string, length int) Column { return char(name, length, nil) }

func fixedRows(rows ...Row) func() []Row { return func() []Row { return rows } }

// awkwardTables each hold something that a reader gets wrong.
func awkwardTables(rows int) []TableSpec {
	client, id, text := clientKey("MANDT"), key(char("ID", 10, serial(1))), char("TEXT", 40, changing(code("Text ", 6, 1_000_000)))
	edges := append(edgeRows(), values{"Text": "a|b;c,d\te~f^g\x00h", "ShortText": "|", "ShortString": "|x|", "LongString": "one|two"})
	every := append([]Column{client}, allTypesColumns()...)
	classic := slices.DeleteFunc(slices.Clone(every), func(c Column) bool {
		return c.isString() || c.isFloating() || c.Type == "LCHR" || c.Type == "LRAW"
	})
	// The halves that a slot keeps are all equal.
	guid := joined(oneOf("0050568A1B2C1EDF000000"), serial(1))
	return []TableSpec{
		{Name: "ZALLTYPES", Description: "Every dictionary type", Columns: every, edges: edges, seeded: len(edges) + rows},
		{Name: "ZPLAINTYPES", Description: "The types that make no old system dump", Columns: classic, edges: edges, seeded: len(edges) + rows},
		{Name: "ZGUIDKEY", Description: "A RAW 16 key", seeded: rows, Columns: []Column{client, key(typed("GUID", "RAW", 16, guid)), text}},
		{Name: "ZLONGKEY", Description: "A key over 70 characters", seeded: rows, ChangeClass: "ZLONGKEY", Columns: []Column{
			client, id, key(char("PATH", 60, oneOf("/plant/north/"+strings.Repeat("hall/", 8)))), key(char("VARIANT", 10, oneOf("A", "B"))), text,
		}},
		{Name: "ZPRICE", Description: "No column leads to the currency", seeded: rows, Columns: []Column{
			client, id, amount("PRICE", 13, "T001-WAERS", changing(number(1, 6, 2, 0))),
		}},
		{Name: "ZSTRUCTURE", Description: "A structure", Class: ClassStructure, Columns: []Column{text}},
	}
}

func (db *database) taskTables(tasks int) []TableSpec {
	task := []Column{
		clientKey("MANDT"), key(char("TASK_ID", 10, serial(1))), char("TITLE", 40, changing(code("Task ", 6, 1_000_000))),
		// Some tasks have no user, and U0000 does not exist.
		char("USER_ID", 12, changing(sometimes(90, "", code("U", 4, taskUsers+1)))),
	}
	name := char("USER_NAME", 40, changing(code("Name ", 6, 1_000_000)))
	userID := func(r *row, b []byte) []byte { return appendDigits(append(b, 'U'), r.index+1, 4) }
	join := func() (rows []Row) {
		left, users := db.tables["ZTASK"], db.tables["ZUSER"]
		for _, stored := range left.all() {
			r := left.named(stored.cells())
			if user := users.find(users.merge("", Row{"MANDT": r["MANDT"], "USER_ID": r["USER_ID"]})); user != "" {
				r[name.Name] = user.cell(users.position(name.Name))
			}
			rows = append(rows, r)
		}
		return rows
	}
	return []TableSpec{
		{Name: "ZTASK", Description: "Tasks", seeded: tasks, Columns: task},
		{Name: "ZUSER", Description: "Users", seeded: taskUsers, Columns: []Column{clientKey("MANDT"), key(char("USER_ID", 12, userID)), name}},
		{
			Name: "ZV_TASK", Description: "Tasks with their users", Class: ClassView,
			Columns: slices.Concat(task, []Column{name}), derive: join, bases: []string{"ZTASK", "ZUSER"},
		},
	}
}

func (db *database) cdsViews(rows int) []TableSpec {
	const delta = "Analytics.dataExtraction.delta.byElement."
	columns := []Column{
		key(char("ID", 10, serial(1))), char("Note", 40, changing(code("Note ", 6, 1_000_000))),
		longTimestamp("LastChangeDateTime", "ZLASTCHANGE", changedAt(7)),
	}
	orders := func() (rows []Row) {
		headers := db.tables["VBAK"]
		for _, stored := range headers.all() {
			r := headers.named(stored.cells())
			rows = append(rows, Row{"MANDT": r["MANDT"], "SALESORDER": r["VBELN"], "AMOUNT": r["NETWR"], "CURRENCY": r["WAERK"]})
		}
		return rows
	}
	return []TableSpec{
		{
			Name: "ZI_STAMPED", Description: "Delta by element", Class: ClassViewEntity, seeded: rows, Columns: columns,
			Stamps: Stamps{Timestamp: "LASTCHANGEDATETIME"},
			Annotations: values{
				"Analytics.dataExtraction.enabled": "true", delta + "name": "'LastChangeDateTime'", delta + "maxDelayInSeconds": "300",
				delta + "detectDeletedRecords": "true", "EndUserText.label": "'Delta by element'",
			},
		},
		{Name: "ZI_PARAMETERS", Description: "A view with parameters", Class: ClassViewEntity, seeded: rows, Columns: columns, Parameters: true},
		{Name: "ZVORDER", DDLName: "ZI_ORDER", Description: "Order values", Class: ClassView, derive: orders, bases: []string{"VBAK"}, Columns: []Column{
			clientKey("MANDT"), key(plain("SALESORDER", 10)), amount("AMOUNT", 15, "CURRENCY", nil), typed("CURRENCY", "CUKY", 5, nil),
		}},
	}
}
