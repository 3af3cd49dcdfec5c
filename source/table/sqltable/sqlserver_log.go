package sqltable

import (
	"fmt"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

var sqlServerLogs = logDialect{
	longestName: 128, terminator: ";\nGO", scripts: sqlServerScripts, ago: "DATEADD(second, -%d, SYSUTCDATETIME())",

	triggers: `SELECT LOWER(e.type_desc), OBJECT_DEFINITION(t.object_id)
FROM sys.triggers t JOIN sys.trigger_events e ON e.object_id = t.object_id
WHERE t.is_disabled = 0 AND t.parent_id = OBJECT_ID(QUOTENAME(@p1) + N'.' + QUOTENAME(@p2))`,

	// Edition 5 is Azure SQL Database, which has no rights on the server.
	seesWriters: `SELECT 1 WHERE DATABASEPROPERTYEX(DB_NAME(), 'Updateability') = N'READ_WRITE' AND (HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') = 1
  OR SERVERPROPERTY('EngineEdition') = 5 AND HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'VIEW DATABASE STATE') = 1)`,
	writers: `SELECT transaction_id FROM sys.dm_tran_database_transactions WHERE database_id = DB_ID() AND database_transaction_begin_time IS NOT NULL`,
}

// sqlServerScripts numbers the entries from a sequence, since an identity would change the writer's
// @@IDENTITY. It compares keys by their bytes too, since a collation may take a changed key for the same.
func sqlServerScripts(l *changeLog) (create, remove source.Script) {
	sequence, trigger := l.in(l.schema, l.derived("_seq")), l.in(l.base.schema, l.derived("_write"))
	n := 0
	bytes := l.each(", ", func(c *column) string {
		n++
		return fmt.Sprintf("CAST(%s AS varbinary(8000)) AS [bytes %d]", l.Quote(c.name), n)
	})
	create.Notes = []string{
		fmt.Sprintf("Run this as the table's owner, and let %s select from the log.", l.reader),
		"TRUNCATE, partition switches and bulk loads without FIRE_TRIGGERS fire no trigger: run `spile reload` after them.",
		"A table with a trigger refuses statements that have OUTPUT without INTO. Make sure that its writers use none.",
	}
	create.Statements = []string{
		"CREATE SEQUENCE " + sequence + " AS bigint START WITH 1",
		"CREATE TABLE " + l.definition("bigint DEFAULT (NEXT VALUE FOR "+sequence+")", "char(1)", "datetime2(6) DEFAULT SYSUTCDATETIME()"),
		fmt.Sprintf(`CREATE TRIGGER %s ON %s AFTER INSERT, UPDATE, DELETE AS
BEGIN
  SET NOCOUNT ON;
  %s SELECT 'D', %s
  FROM (SELECT %[4]s, %[5]s FROM deleted EXCEPT SELECT %[4]s, %[5]s FROM inserted) gone;
  %[3]s SELECT CASE WHEN EXISTS (SELECT 1 FROM deleted) THEN 'U' ELSE 'I' END, %[4]s FROM inserted;
END`, trigger, l.in(l.base.schema, l.base.name), l.insert(table.LogOperation), l.keyOf(""), bytes),
	}
	return create, source.Script{
		Notes: []string{}, Statements: []string{"DROP TRIGGER IF EXISTS " + trigger, "DROP TABLE IF EXISTS " + l.table(), "DROP SEQUENCE IF EXISTS " + sequence},
	}
}
