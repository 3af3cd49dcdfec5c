package sapsim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const tabkeyWidth = 70

func changeDocumentTables() []TableSpec {
	header := []Column{clientKey("MANDANT"), key(plain("OBJECTCLAS", 15)), key(plain("OBJECTID", 90)), key(plain("CHANGENR", 10))}
	return []TableSpec{
		{Name: "CDHDR", Description: "Change document header", Columns: slices.Concat(header, []Column{
			plain("USERNAME", 12), date("UDATE", nil), typed("UTIME", "TIMS", 6, nil), plain("TCODE", 20), plain("PLANCHNGNR", 12),
			plain("ACT_CHNGNO", 10), plain("WAS_PLANND", 1), plain("CHANGE_IND", 1), typed("LANGU", "LANG", 1, nil), plain("VERSION", 3),
		})},
		{Name: "CDPOS", Description: "Change document items", Columns: slices.Concat(header, []Column{
			key(plain("TABNAME", 30)), key(plain("TABKEY", tabkeyWidth)), key(plain("FNAME", 30)), key(plain("CHNGIND", 1)),
			plain("TEXT_CASE", 1), typed("UNIT_OLD", "UNIT", 3, nil), typed("UNIT_NEW", "UNIT", 3, nil),
			typed("CUKY_OLD", "CUKY", 5, nil), typed("CUKY_NEW", "CUKY", 5, nil), plain("VALUE_NEW", 254), plain("VALUE_OLD", 254),
		})},
		// That this table holds the long keys is known. Its columns are not: they are recalled.
		{Name: "CDPOS_UID", Description: "Change document items with long keys", Columns: []Column{
			clientKey("MANDANT"), key(plain("KEYGUID", 32)), plain("OBJECTCLAS", 15), plain("OBJECTID", 90),
			plain("CHANGENR", 10), plain("TABNAME", 30), plain("TABKEY", 254),
		}},
	}
}

// document writes the change document of one write, which leaves out the stamps.
// An update that changes nothing else has none.
func (tx *Tx) document(t *Table, before, after storedRow) {
	db := tx.db
	if t.spec.ChangeClass == "" || tx.direct || before == "" && db.switches.CreationNotLogged {
		return
	}
	subject, indicator, items := after, "U", []Row{{"FNAME": "KEY"}}
	switch {
	case before == "":
		indicator = "I"
	case after == "":
		subject, indicator = before, "D"
	default:
		if items = t.changedFields(before, after); items == nil {
			return
		}
	}
	db.changeNumber++
	object := t.key[t.first : t.first+1]
	if t.spec.objectKeys > 0 {
		object = t.key[:t.spec.objectKeys]
	}
	header := Row{"OBJECTCLAS": t.spec.ChangeClass, "OBJECTID": t.fullWidth(subject, object), "CHANGENR": fmt.Sprintf("%010d", db.changeNumber)}
	if t.first == 1 {
		header["MANDANT"] = subject.cell(0)
	}
	add := func(name string, parts ...Row) {
		table := db.tables[name]
		r := table.merge("", header)
		for _, part := range parts {
			r = table.merge(r, part)
		}
		tx.change(table, "", r)
	}
	now := db.now()
	add("CDHDR", Row{"USERNAME": "CLERK", "UDATE": now.Format(dateLayout), "UTIME": now.Format(timeLayout), "CHANGE_IND": indicator, "LANGU": "E"})
	where := Row{"TABNAME": t.spec.Name, "TABKEY": t.fullWidth(subject, t.key)}
	if unitCount(where["TABKEY"]) > tabkeyWidth {
		guid := fmt.Sprintf("%016X%016X", mix(uint64(db.changeNumber)), db.changeNumber)
		add("CDPOS_UID", where, Row{"KEYGUID": guid})
		where["TABKEY"] = guid
	} else if db.switches.BlankClientInTabkey && t.first == 1 {
		where["TABKEY"] = "   " + where["TABKEY"][len(Client):]
	}
	for _, item := range items {
		add("CDPOS", where, item, Row{"CHNGIND": indicator})
	}
}

func (t *Table) changedFields(before, after storedRow) (items []Row) {
	old := t.named(before.cells())
	for name, value := range t.unstamped(after.cells()) {
		if value != old[name] {
			items = append(items, Row{"FNAME": name, "VALUE_OLD": fit(old[name], 254), "VALUE_NEW": fit(value, 254)})
		}
	}
	slices.SortFunc(items, func(a, b Row) int { return strings.Compare(a["FNAME"], b["FNAME"]) })
	return items
}

// fullWidth joins cells, each padded to its column's length.
func (t *Table) fullWidth(r storedRow, positions []int) (joined string) {
	for _, i := range positions {
		joined += padRight(r.cell(i), t.spec.Columns[i].Length)
	}
	return joined
}

// InstallTriggers logs each later write, in any client, to the table that it
// returns: ZLOG_ and this table's name, with SEQ, OP (I, U or D), TS in UTC and
// K_ before each key column. A changed key logs the old one as D. A log that
// is there already goes on.
func (t *Table) InstallTriggers() (log *Table) {
	defer t.db.lock()()
	if t.log == nil {
		columns := []Column{key(decimal("SEQ", "DEC", 19, 0, nil)), plain("OP", 1), plain("TS", 14)}
		for _, i := range t.key {
			c := t.spec.Columns[i]
			c.Name, c.Key = "K_"+c.Name, false
			if c.Type == "CLNT" {
				c = plain(c.Name, c.Length)
			}
			columns = append(columns, c)
		}
		t.log = t.db.create(TableSpec{Name: "ZLOG_" + t.spec.Name, Description: "Change log of " + t.spec.Name, Columns: columns})
	}
	t.triggers = true
	return t.log
}

// DropTriggers stops the logging and leaves the log, as an upgrade may.
func (t *Table) DropTriggers() {
	defer t.db.lock()()
	t.triggers = false
}

// PruneLog deletes the log's entries up to and including a sequence number.
func (t *Table) PruneLog(through int) {
	defer t.db.lock()()
	t.log.replace(slices.DeleteFunc(t.log.all(), func(entry storedRow) bool {
		sequence, _ := strconv.Atoi(entry.cell(0))
		return sequence <= through
	}))
}

// LogSequence returns the last sequence number that the triggers drew.
func (t *Table) LogSequence() int {
	defer t.db.lock()()
	return t.sequence
}

func (tx *Tx) fireTrigger(t *Table, op string, r storedRow) {
	if !t.triggers {
		return
	}
	t.sequence++
	cells := []string{strconv.Itoa(t.sequence), op, tx.db.now().UTC().Format(dateLayout + timeLayout)}
	for _, i := range t.key {
		cells = append(cells, r.cell(i))
	}
	tx.change(t.log, "", joinCells(cells))
}
