package sqltable

import (
	"fmt"
	"strings"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

const (
	postgresRelation = `(SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2)`
	onTruncate       = `TG_OP = 'TRUNCATE'`
)

var postgresLogs = logDialect{
	longestName: 63, terminator: ";", scripts: postgresScripts, ago: "now() - interval '%d seconds'",

	family: `WITH RECURSIVE heirs AS (
  SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = ` + postgresRelation + `
  UNION SELECT i.inhrelid FROM pg_catalog.pg_inherits i JOIN heirs ON i.inhparent = heirs.inhrelid
)
SELECT n.nspname, c.relname, c.relispartition::int
FROM heirs JOIN pg_catalog.pg_class c ON c.oid = inhrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace ORDER BY 1, 2`,

	// A trigger with a condition, or on only some columns, lets changes pass.
	triggers: `SELECT operation, p.prosrc || ' ' || pg_catalog.pg_get_triggerdef(t.oid)
FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_proc p ON p.oid = t.tgfoid
JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update'), (32, 'truncate')) fires (bit, operation) ON t.tgtype & fires.bit <> 0
WHERE t.tgenabled IN ('O', 'A') AND t.tgqual IS NULL AND (operation <> 'update' OR cardinality(t.tgattr::int2[]) = 0) AND t.tgrelid = ` + postgresRelation,

	// Every user sees all locks. A writer has the log's before it draws a number, and keeps it until
	// its rows show. Its id is the name, since that outlives a prepared transaction's session.
	seesWriters: `SELECT 1 WHERE NOT pg_catalog.pg_is_in_recovery()`,
	writers: `WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_locks WHERE granted)
SELECT DISTINCT own.transactionid::text FROM locks log JOIN locks own USING (virtualtransaction)
WHERE own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock' AND log.mode = 'RowExclusiveLock'
  AND log.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()) AND log.relation = ` + postgresRelation,
}

// dollarQuoted is a literal that means the same under any setting.
func dollarQuoted(text string) string {
	tag := "$spile$"
	for n := 1; strings.Contains(text+"$", tag); n++ {
		tag = fmt.Sprintf("$spile%d$", n)
	}
	return tag + text + tag
}

// postgresScripts compares keys by their bytes, with *<>, since a collation may take a changed
// key for the same. The function has its owner's rights, so writers need none on the log.
func postgresScripts(l *changeLog) (create, remove source.Script) {
	insert, function := l.insert(table.LogOperation), l.in(l.schema, l.derived("_write"))+"()"
	body := fmt.Sprintf(`
BEGIN
  IF %s THEN
    PERFORM txid_current();
    EXECUTE %s || TG_RELID::regclass;
  ELSIF TG_OP = 'INSERT' THEN
    %s VALUES ('I', %s);
  ELSIF TG_OP = 'DELETE' THEN
    %[3]s VALUES ('D', %[5]s);
  ELSE
    IF ROW(%[5]s)::record *<> ROW(%[4]s)::record THEN
      %[3]s VALUES ('D', %[5]s);
    END IF;
    %[3]s VALUES ('U', %[4]s);
  END IF;
  RETURN NULL;
END
`, onTruncate, dollarQuoted(insert+" SELECT 'D', "+l.keyOf("")+" FROM "), insert, l.keyOf("NEW."), l.keyOf("OLD."))
	create.Notes = []string{"Run this as the table's owner, in one transaction (psql -1)."}
	create.Statements = []string{
		"CREATE TABLE " + l.definition("bigint GENERATED ALWAYS AS IDENTITY", "char(1)", "timestamptz DEFAULT clock_timestamp()"),
		fmt.Sprintf("GRANT SELECT ON %s TO %s", l.table(), l.Quote(l.reader)),
		fmt.Sprintf("CREATE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %s",
			function, dollarQuoted(body)),
		"REVOKE ALL ON FUNCTION " + function + " FROM PUBLIC",
	}
	for _, m := range append([]member{l.base}, l.heirs...) {
		add := func(suffix, when, each string) {
			// ALWAYS is for the sessions of logical replication and of restores, in which other triggers rest.
			name, on := l.Quote(l.derived(suffix)), l.in(m.schema, m.name)
			create.Statements = append(create.Statements,
				fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH %s EXECUTE FUNCTION %s", name, when, on, each, function),
				fmt.Sprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", on, name))
		}
		if !m.inheritsTriggers {
			add("_rows", "AFTER INSERT OR UPDATE OR DELETE", "ROW")
		}
		add("_truncate", "BEFORE TRUNCATE", "STATEMENT")
	}
	remove.Notes = []string{"The triggers go with their function."}
	remove.Statements = []string{"DROP FUNCTION IF EXISTS " + function + " CASCADE", "DROP TABLE IF EXISTS " + l.table()}
	return create, remove
}
