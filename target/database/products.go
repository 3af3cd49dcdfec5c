//go:build !lite

package database

import (
	"database/sql/driver"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

func postgres() *dialect {
	const p = sqlconn.Postgres
	return &dialect{
		Product: p, longestName: 63, keyType: `text COLLATE "C"`,
		types: map[record.Kind]string{
			record.Char: "text", record.Binary: "bytea", record.Boolean: "boolean", record.Int32: "integer", record.Int64: "bigint",
			record.Decimal: "numeric", record.Float: "double precision", record.Date: "date", record.Timestamp: "timestamptz",
			record.TimeMillis: "time", record.TimeMicros: "time",
		},
		kinds: map[string]record.Kind{
			"text": record.Text, "varchar": record.Text, "bytea": record.Binary, "bool": record.Boolean, "int4": record.Int32, "int8": record.Int64,
			"numeric": record.Decimal, "float8": record.Float, "date": record.Date, "timestamptz": record.Timestamp, "timestamp": record.Timestamp,
			"time": record.TimeMicros,
		},
		// The timeout frees the lock of a writer whose host has vanished.
		setUp: func(timeout time.Duration) []string {
			return []string{
				"SET client_encoding = 'UTF8'", "SET row_security = off",
				fmt.Sprint("SET idle_in_transaction_session_timeout = ", min(timeout.Milliseconds(), math.MaxInt32)),
			}
		},
		ownSchema: "SELECT current_schema()",
		// A dump keeps a constraint's name, and not a table's oid.
		identity: `SELECT coalesce((SELECT min(conname::text) FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND conname ~ '^spile_[A-Z2-7]{26}$'), c.oid::text)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2`,
		claim:  `INSERT INTO %s ("table_name") VALUES ($1) ON CONFLICT ("table_name") DO UPDATE SET "table_name" = excluded."table_name"`,
		create: "CREATE TABLE %s (%s, CONSTRAINT %s CHECK (true))", firstRow: "SELECT 1 FROM %s%s LIMIT 1",
		add: "ALTER TABLE %s ADD COLUMN %s %s", widen: "ALTER TABLE %s ALTER COLUMN %s TYPE %s", drop: "ALTER TABLE %s DROP COLUMN %s",
		rename: func(table, from, to string) statement {
			return sqlf("ALTER TABLE %s RENAME COLUMN %s TO %s", table, p.Quote(from), p.Quote(to))
		},
		routes: func(table string, columns, key []string) routes {
			const stage = "CREATE TEMPORARY TABLE %s ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA"
			const rows, keys = "pg_temp.spile_rows", "pg_temp.spile_keys"
			return routes{
				stage:  []string{fmt.Sprintf(stage, rows, list(columns), table), fmt.Sprintf(stage, keys, list(key), table)},
				insert: route{into: table},
				upsert: route{rows, []string{
					fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s ON CONFLICT (%s) DO UPDATE SET %s", table, list(columns), rows, list(key), each(columns, "{} = excluded.{}", ", ")),
					"TRUNCATE " + rows,
				}},
				remove: route{keys, []string{fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s", table, keys, each(key, "t.{} = s.{}", " AND ")), "TRUNCATE " + keys}},
			}
		},
	}
}

// hana sends rows into a prepared statement.
func hana() *dialect {
	const p = sqlconn.HANA
	return &dialect{
		Product: p, longestName: 127, keyType: "NVARCHAR(5000)", joinKey: joinUnpadded,
		types: map[record.Kind]string{
			record.Char: "NVARCHAR(5000)", record.Binary: "VARBINARY(5000)", record.Boolean: "BOOLEAN", record.Int32: "INTEGER", record.Int64: "BIGINT",
			record.Decimal: "DECIMAL", record.Float: "DOUBLE", record.Date: "DATE", record.Timestamp: "TIMESTAMP",
		},
		kinds: map[string]record.Kind{
			"NVARCHAR": record.Text, "NCLOB": record.Text, "VARBINARY": record.Binary, "BLOB": record.Binary, "BOOLEAN": record.Boolean,
			"INTEGER": record.Int32, "BIGINT": record.Int64, "DECIMAL": record.Decimal, "DOUBLE": record.Float, "DATE": record.Date, "TIMESTAMP": record.Timestamp,
		},
		// Otherwise an ALTER TABLE would commit the rows before it.
		setUp:     func(time.Duration) []string { return []string{"SET TRANSACTION AUTOCOMMIT DDL OFF"} },
		ownSchema: "SELECT CURRENT_SCHEMA FROM SYS.DUMMY",
		identity:  "SELECT TABLE_OID FROM SYS.TABLES WHERE SCHEMA_NAME = ? AND TABLE_NAME = ?",
		claim: `MERGE INTO %s t USING (SELECT CAST(? AS NVARCHAR(256)) AS "name" FROM SYS.DUMMY) s ON t."table_name" = s."name" ` +
			`WHEN MATCHED THEN UPDATE SET t."state" = t."state" WHEN NOT MATCHED THEN INSERT ("table_name") VALUES (s."name")`,
		create: "CREATE COLUMN TABLE %[1]s (%[2]s)", firstRow: "SELECT 1 FROM %[1]s LIMIT 1",
		add: "ALTER TABLE %s ADD (%s %s)", widen: "ALTER TABLE %s ALTER (%s %s)", drop: "ALTER TABLE %s DROP (%s)",
		rename: func(table, from, to string) statement {
			return sqlf("RENAME COLUMN %s.%s TO %s", table, p.Quote(from), p.Quote(to))
		},
		routes: func(table string, columns, key []string) routes {
			values := fmt.Sprintf("%s (%s) VALUES (%s)", table, list(columns), each(columns, "?", ", "))
			return routes{
				insert: route{into: "INSERT INTO " + values},
				upsert: route{into: "UPSERT " + values + " WITH PRIMARY KEY"},
				remove: route{into: fmt.Sprintf("DELETE FROM %s WHERE %s", table, each(key, "{} = ?", " AND "))},
			}
		},
	}
}

func sqlServer() *dialect {
	return &dialect{
		// An index takes 900 bytes.
		Product: sqlconn.SQLServer, longestName: 128, keyType: "nvarchar(450) COLLATE Latin1_General_100_BIN2", joinKey: joinUnpadded,
		types: map[record.Kind]string{
			record.Char: "nvarchar(4000)", record.Text: "nvarchar(max)", record.Binary: "varbinary(max)", record.Boolean: "bit", record.Int32: "int",
			record.Int64: "bigint", record.Decimal: "decimal", record.Float: "float", record.Date: "date", record.Timestamp: "datetime2(6)",
		},
		kinds: map[string]record.Kind{
			"nvarchar": record.Text, "varbinary": record.Binary, "bit": record.Boolean, "int": record.Int32, "bigint": record.Int64,
			"decimal": record.Decimal, "numeric": record.Decimal, "float": record.Float, "date": record.Date, "datetime2": record.Timestamp,
		},
		setUp: func(time.Duration) []string {
			return []string{"SET XACT_ABORT, ANSI_PADDING, ANSI_WARNINGS, ANSI_NULL_DFLT_ON ON"}
		},
		ownSchema: "SELECT SCHEMA_NAME()",
		identity:  "SELECT o.object_id FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id WHERE s.name = @p1 AND o.name = @p2",
		claim: "MERGE %s WITH (HOLDLOCK) t USING (SELECT @p1 AS name) s ON t.[table_name] = s.name " +
			"WHEN MATCHED THEN UPDATE SET [state] = t.[state] WHEN NOT MATCHED THEN INSERT ([table_name]) VALUES (s.name);",
		create: "CREATE TABLE %[1]s (%[2]s)", firstRow: "SELECT TOP 1 1 FROM %[1]s",
		add: "ALTER TABLE %s ADD %s %s", widen: "ALTER TABLE %s ALTER COLUMN %s %s", drop: "ALTER TABLE %s DROP COLUMN %s",
		rename: func(table, from, to string) statement {
			return statement{"EXEC sp_rename @p1, @p2, 'COLUMN'", []driver.Value{table + "." + sqlconn.SQLServer.Quote(from), to}}
		},
		routes: func(table string, columns, key []string) routes {
			const stage, rows, keys = "SELECT TOP 0 %s INTO %s FROM %s", "#spile_rows", "#spile_keys"
			same := each(key, "t.{} = s.{}", " AND ")
			others := slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return slices.Contains(key, c) })
			return routes{
				stage:  []string{fmt.Sprintf(stage, list(columns), rows, table), fmt.Sprintf(stage, list(key), keys, table)},
				insert: route{into: table},
				upsert: route{rows, []string{
					fmt.Sprintf("MERGE %s t USING %s s ON %s WHEN MATCHED THEN UPDATE SET %s WHEN NOT MATCHED THEN INSERT (%s) VALUES (%s);",
						table, rows, same, each(others, "{} = s.{}", ", "), list(columns), each(columns, "s.{}", ", ")),
					"TRUNCATE TABLE " + rows,
				}},
				remove: route{keys, []string{fmt.Sprintf("DELETE t FROM %s t JOIN %s s ON %s", table, keys, same), "TRUNCATE TABLE " + keys}},
			}
		},
	}
}
