package sqltable

import (
	"fmt"
	"strings"
	"time"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

var hanaLogs = logDialect{
	longestName: 127, terminator: ";", scripts: hanaScripts, ago: "ADD_SECONDS(CURRENT_UTCTIMESTAMP, -%d)",

	// A user who is shown no triggers gets a row without code, since there may be some.
	triggers: `SELECT LOWER(TRIGGER_EVENT), DEFINITION FROM SYS.TRIGGERS
WHERE SUBJECT_TABLE_SCHEMA = ? AND SUBJECT_TABLE_NAME = ? AND IS_ENABLED = 'TRUE' AND IS_VALID = 'TRUE'
UNION ALL SELECT '', TO_NCLOB('') FROM SYS.DUMMY WHERE NOT ` + hanaSeesAll,

	seesWriters: `SELECT 1 FROM SYS.DUMMY WHERE ` + hanaSeesAll + ` AND NOT EXISTS (SELECT 1 FROM SYS.M_INIFILE_CONTENTS
  WHERE SECTION = 'system_replication' AND "KEY" = 'actual_mode' AND "VALUE" NOT IN ('primary', 'none', ''))`,
	writers: `SELECT DISTINCT UPDATE_TRANSACTION_ID FROM SYS.M_TRANSACTIONS WHERE UPDATE_TRANSACTION_ID > 0 AND TRANSACTION_STATUS <> 'INACTIVE'`,
}

const hanaSeesAll = `EXISTS (SELECT 1 FROM SYS.EFFECTIVE_PRIVILEGES WHERE USER_NAME = CURRENT_USER AND PRIVILEGE IN ('CATALOG READ', 'DATA ADMIN'))`

const hanaCaveat = "TRUNCATE fires no trigger, and a table conversion or an upgrade may drop them: run `spile reload` after either."

// hanaTriggers gives the sequence and the triggers, which write the time as now spells it.
func hanaTriggers(l *changeLog, now string) (create, remove []string) {
	sequence := l.in(l.schema, l.derived("_SEQ"))
	write := func(operation, row string) string {
		return fmt.Sprintf("%s VALUES (%s.NEXTVAL, '%s', %s, %s);",
			l.insert(table.LogSequence, table.LogOperation, table.LogTime), sequence, operation, now, l.keyOf(":"+row+"."))
	}
	changed := l.each(" OR ", func(c *column) string {
		test := ":o.{} <> :n.{}"
		if c.nullable {
			test += " OR :o.{} IS NULL OR :n.{} IS NULL"
		}
		return strings.ReplaceAll(test, "{}", l.Quote(c.name))
	})
	create = []string{"CREATE SEQUENCE " + sequence + " START WITH 1 NO CACHE"}
	for _, t := range []struct{ event, rows, body string }{
		{"INSERT", "NEW ROW AS n", write("I", "n")},
		{"UPDATE", "NEW ROW AS n, OLD ROW AS o", fmt.Sprintf("IF %s THEN\n    %s\n  END IF;\n  %s", changed, write("D", "o"), write("U", "n"))},
		{"DELETE", "OLD ROW AS o", write("D", "o")},
	} {
		name := l.in(l.base.schema, l.derived("_"+t.event[:1]))
		create = append(create, fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s REFERENCING %s FOR EACH ROW\nBEGIN\n  %s\nEND",
			name, t.event, l.in(l.base.schema, l.base.name), t.rows, t.body))
		remove = append(remove, "DROP TRIGGER "+name)
	}
	return create, append(remove, "DROP SEQUENCE "+sequence)
}

func hanaScripts(l *changeLog) (create, remove source.Script) {
	triggers, drops := hanaTriggers(l, "CURRENT_UTCTIMESTAMP")
	create.Notes = []string{fmt.Sprintf("Run this as the table's owner, and let %s select from the log.", l.reader), hanaCaveat}
	create.Statements = append([]string{"CREATE COLUMN TABLE " + l.definition("BIGINT", "NVARCHAR(1)", "TIMESTAMP")}, triggers...)
	return create, source.Script{Notes: []string{}, Statements: append(drops, "DROP TABLE "+l.table())}
}

// DictionaryScripts gives the scripts for a log that is read over RFC, in an ABAP
// system on HANA. Only a table of the dictionary can be read there, so no statement makes it.
func DictionaryScripts(log table.Log, keep time.Duration) (source.LogScripts, error) {
	const longestTable, longestField, stamp = 16, 30, "TO_VARCHAR(%s, 'YYYYMMDDHH24MISS')"
	l := &changeLog{dialect: hana, name: strings.ToUpper(log.Name), base: member{name: log.Base.Name}}
	base := &relation{name: log.Base.Name}
	for _, f := range log.Base.Fields {
		base.columns = append(base.columns, &column{declared: declared{name: f.Name, spelt: f.SourceType}})
	}
	if log.Base.Client != "" {
		l.key = []*column{{declared: declared{name: log.Base.Client, spelt: "CHAR(3)"}}}
	}
	key, err := base.find(log.Key...)
	if l.key = append(l.key, key...); err == nil {
		err = l.fits(longestTable, longestField)
	}
	if err != nil {
		return source.LogScripts{}, err
	}
	notes := []string{
		fmt.Sprintf("First create the transparent table %s in SE11, not buffered and with no client field of its own:", l.name),
		fmt.Sprintf("  %-12s DEC(19), the key", table.LogSequence),
		fmt.Sprintf("  %-12s CHAR(1)", table.LogOperation),
		fmt.Sprintf("  %-12s CHAR(14)", table.LogTime),
	}
	for _, c := range l.key {
		if strings.Contains(c.name, "/") {
			return source.LogScripts{}, fmt.Errorf("the dictionary allows no field %s%s; choose another capture method", table.LogKeyPrefix, c.name)
		}
		notes = append(notes, fmt.Sprintf("  %-12s %s, as %s-%s", table.LogKeyPrefix+c.name, c.spelt, log.Base.Name, c.name))
	}
	create, remove := hanaTriggers(l, fmt.Sprintf(stamp, "CURRENT_UTCTIMESTAMP"))
	return source.LogScripts{
		Table: log.Base.Name, Log: l.name, Server: string(hana.Product), Terminator: hanaLogs.terminator,
		Make:   source.Script{Notes: append(notes, "Then run this in HANA, in the ABAP system's schema.", hanaCaveat), Statements: create},
		Remove: source.Script{Notes: []string{"Delete the table in SE11 only afterwards: without it, the triggers would fail every write."}, Statements: remove},
		Prune:  l.prune(fmt.Sprintf(stamp, fmt.Sprintf(hanaLogs.ago, int64(keep.Seconds())))),
	}, nil
}
