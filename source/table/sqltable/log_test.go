//go:build !lite

package sqltable

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// logged makes the log of a table.
func (r rig) logged(object, name string) (table.Log, source.LogScripts) {
	q := r.all(object)
	log := table.Log{Name: name, Base: q.Table, Key: q.Key}
	scripts := must(r.scripts(r.t.Context(), log, time.Hour))
	r.db.Exec(r.t, strings.Join(scripts.Make.Statements, ";"))
	return log, scripts
}

// entries lists a log without its times.
func (r rig) entries(log table.Log) []string {
	q := r.all(log.Name)
	q.Columns = append(q.Columns[:2], q.Columns[3:]...)
	return r.rows(q)
}

func TestTheTriggersLogEveryKeyThatChanges(t *testing.T) {
	const base, column = `"s.$spile$"."t'\%d"`, `"a$spile$"" '"`
	r := newRig(t, `CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false); CREATE SCHEMA "s.$spile$";
		CREATE TABLE `+base+` (`+column+` varchar(9) COLLATE anycase, found int, v int, PRIMARY KEY (`+column+`, found))`)
	log, scripts := r.logged(`s.$spile$.t'\%d`, `S.$spile$."`+strings.Repeat("ä", 31))
	r.db.Exec(t, "INSERT INTO "+base+" VALUES ('a', 1, 0), ('b', 2, 0), ('c', 3, 0)", "UPDATE "+base+" SET v = 1 WHERE found = 1",
		"UPDATE "+base+" SET "+column+" = 'B' WHERE found = 2", "DELETE FROM "+base+" WHERE found = 3", "TRUNCATE "+base)
	all := []string{"1|I|a|1", "2|I|b|2", "3|I|c|3", "4|U|a|1", "5|D|b|2", "6|U|B|2", "7|D|c|3", "8|D|a|1", "9|D|B|2"}
	same(t, r.entries(log), all)
	same(t, must(r.MissingTriggers(t.Context(), log)), nil)

	age := func(upTo int) string {
		return fmt.Sprintf(`UPDATE %s SET "TS" = now() - interval '61 minutes' WHERE "SEQ" <= %d`, postgres.Quote("s.$spile$", `"`+strings.Repeat("ä", 31)), upTo)
	}
	r.db.Exec(t, scripts.Prune.Statements[0], age(4), scripts.Prune.Statements[0])
	same(t, r.entries(log), all[3:])
	r.db.Exec(t, age(9), scripts.Prune.Statements[0])
	same(t, r.entries(log), all[8:])

	r.db.Exec(t, append(scripts.Remove.Statements, "INSERT INTO "+base+" VALUES ('a', 1, 0)")...)
	same(t, must(r.MissingTriggers(t.Context(), log)), []string{"insert", "update", "delete"})
	same(t, len(must(r.Search(t.Context(), "*", 9))), 1)

	log.Name += "x"
	_, err := r.scripts(t.Context(), log, time.Hour)
	fails(t, err, "longer than 63")
}

func TestPartitionsAreLoggedAndALostTriggerIsNoticed(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)`)
	log, _ := r.logged("t", "zlog_t")
	r.logged("t", "zlog_t2")
	r.db.Exec(t, "INSERT INTO low VALUES (1)", "UPDATE t SET id = 11", "TRUNCATE high")
	same(t, r.entries(log), []string{"1|I|1", "2|D|1", "3|I|11", "4|D|11"})
	same(t, must(r.MissingTriggers(t.Context(), log)), nil)
	r.db.Exec(t, "CREATE TABLE later PARTITION OF t DEFAULT")
	same(t, must(r.MissingTriggers(t.Context(), log)), []string{"truncate"})
	r.db.Exec(t, "DROP TABLE later; ALTER TABLE low DISABLE TRIGGER zlog_t_rows")
	same(t, must(r.MissingTriggers(t.Context(), log)), []string{"insert", "update", "delete"})
}

func TestAnotherUsersOpenTransactionKeepsItsName(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int)`)
	log, _ := r.logged("t", "zlog_t")
	writer := must(pgx.Connect(t.Context(), r.db.AdminURL))
	defer writer.Close(t.Context())
	after := func(sql string) []string {
		must(writer.Exec(t.Context(), sql))
		return must(r.OpenWriters(t.Context(), log))
	}
	same(t, after("SET session_replication_role = replica; BEGIN; INSERT INTO other VALUES (1)"), nil)
	open := after("SAVEPOINT s; INSERT INTO t VALUES (1); RELEASE s")
	same(t, len(open), 1)
	same(t, after("INSERT INTO t VALUES (2)"), open)
	same(t, after("COMMIT"), nil)
	same(t, r.entries(log), []string{"1|I|1", "2|I|2"})
}

func TestTheScriptsForTheOtherServers(t *testing.T) {
	var all []source.LogScripts
	for _, c := range []struct {
		d            *dialect
		text, number string
	}{{hana, "NVARCHAR", "INTEGER"}, {sqlServer, "varchar", "int"}} {
		client, number := catalogued("MANDT", c.text, 3, 0, 1), catalogued("N", c.number, 10, 0, 2)
		if client[2], number[7] = c.text+"(3)", nil; c.d == hana {
			client[7] = nil
		}
		r, script, q := scriptedRig(t, c.d, client, number)
		log := table.Log{Name: "s.ZLOG", Base: q.Table, Key: q.Key}
		all = append(all, must(r.scripts(t.Context(), log, time.Hour)))

		script.replies = [][][]driver.Value{nil, {{"insert", "INSERT INTO zlog (a)"}, {"update", "INSERT INTO ZLOG2"}, {"delete", c.d.Quote("ZLOG")}}}
		same(t, must(r.MissingTriggers(t.Context(), log)), []string{"update"})
		script.replies = [][][]driver.Value{nil, {{"insert", nil}}}
		_, err := r.MissingTriggers(t.Context(), log)
		fails(t, err, "may not read")
		if _, err := r.OpenWriters(t.Context(), log); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("a user who sees no transactions gets %v", err)
		}
	}
	vbak := &table.Table{Name: "VBAK", Client: "MANDT", Fields: []source.Field{{Column: record.Column{Name: "VBELN"}, SourceType: "CHAR(10)"}}}
	all = append(all, must(DictionaryScripts(table.Log{Name: "zlog_vbak", Base: vbak, Key: []string{"VBELN"}}, time.Hour)))
	_, err := DictionaryScripts(table.Log{Name: "ZLOG_OF_SEVENTEEN", Base: vbak}, time.Hour)
	fails(t, err, "longer than 16")

	var text strings.Builder
	for _, s := range all {
		fmt.Fprintf(&text, "-- %s: %s for %s\n", s.Server, s.Log, s.Table)
		for _, script := range []source.Script{s.Make, s.Prune, s.Remove} {
			text.WriteString(script.Text(s.Terminator))
		}
		text.WriteString("\n")
	}
	same(t, text.String(), string(must(os.ReadFile("testdata/logs.sql"))))
}
