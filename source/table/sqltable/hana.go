package sqltable

import (
	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

var hana = &dialect{
	Product:   sqlconn.HANA,
	maxParams: 32767, pageBytes: 8 << 20,
	typed: hanaColumn, logs: hanaLogs,

	objects: `SELECT SCHEMA_NAME AS "schema", TABLE_NAME AS "name", SCHEMA_NAME || '.' || TABLE_NAME AS "qualified", COMMENTS AS "comment", 'table' AS "kind"
FROM SYS.TABLES WHERE IS_SYSTEM_TABLE = 'FALSE' AND IS_USER_DEFINED_TYPE = 'FALSE'
UNION ALL
SELECT SCHEMA_NAME, VIEW_NAME, SCHEMA_NAME || '.' || VIEW_NAME, COMMENTS, 'view' FROM SYS.VIEWS WHERE SCHEMA_NAME <> 'SYS'`,

	clock: `SELECT TO_VARCHAR(CURRENT_TIMESTAMP, 'YYYY-MM-DD HH24:MI:SS.FF6'), TO_VARCHAR(CURRENT_UTCTIMESTAMP, 'YYYY-MM-DD HH24:MI:SS.FF6') FROM SYS.DUMMY`,
}

// hanaColumn types a column as the database has it. What the ABAP dictionary
// knows besides, such as that an NVARCHAR(8) is a date, is not known here.
// HANA compares text by its bytes, and a parameter takes its column's type.
func hanaColumn(d declared, timeOfDay record.Kind) column {
	switch d.base {
	case "CHAR", "NCHAR":
		return column{kind: kind(record.Char)}
	case "VARCHAR", "NVARCHAR", "SHORTTEXT":
		return column{kind: kind(record.Text)}
	case "ALPHANUM":
		return column{kind: kind(record.Text), bytewise: "TO_NVARCHAR({})", opaque: true}
	case "CLOB", "NCLOB", "TEXT", "BINTEXT", "ST_POINT", "ST_GEOMETRY":
		return column{kind: kind(record.Text), opaque: true}
	case "BINARY", "VARBINARY", "BLOB":
		return column{kind: kind(record.Binary), form: asBytes}
	case "BOOLEAN":
		return column{kind: kind(record.Boolean), form: asBool}
	case "TINYINT", "SMALLINT", "INTEGER":
		return column{kind: kind(record.Int32), form: asInt, bound: "CAST({} AS BIGINT)"}
	case "BIGINT":
		return column{kind: kind(record.Int64), form: asInt}
	case "REAL", "DOUBLE", "FLOAT":
		return column{kind: kind(record.Float), form: asFloat, bound: "CAST({} AS DOUBLE)"}
	case "DECIMAL", "SMALLDECIMAL":
		if d.scale < 0 || d.base == "SMALLDECIMAL" {
			return column{kind: kind(record.DecFloat), form: asDecimal}
		}
		return column{kind: decimal(d.size, d.scale), form: asDecimal}
	case "DATE":
		return column{kind: kind(record.Date), form: asDate}
	case "TIME":
		return column{kind: kind(timeOfDay), form: asTime}
	case "SECONDDATE", "TIMESTAMP":
		return column{kind: kind(record.Timestamp), form: asStamp, bound: "CAST({} AS TIMESTAMP)"}
	}
	return column{kind: kind(record.Text), selected: "TO_NCLOB({})", opaque: true}
}
