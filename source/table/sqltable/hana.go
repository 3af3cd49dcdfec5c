package sqltable

import "github.com/spile-agent/spile/record"

var hana = &dialect{
	name: "SAP HANA", scheme: "hdb", port: "443",
	open: `"`, close: `"`, placeholder: func(int) string { return "?" }, maxParams: 32767,
	typed: hanaColumn,

	objects: `SELECT SCHEMA_NAME AS "schema", TABLE_NAME AS "name", SCHEMA_NAME || '.' || TABLE_NAME AS "qualified", COMMENTS AS "comment", 'table' AS "kind"
FROM SYS.TABLES WHERE IS_SYSTEM_TABLE = 'FALSE' AND IS_USER_DEFINED_TYPE = 'FALSE'
UNION ALL
SELECT SCHEMA_NAME, VIEW_NAME, SCHEMA_NAME || '.' || VIEW_NAME, COMMENTS, 'view' FROM SYS.VIEWS WHERE SCHEMA_NAME <> 'SYS'`,

	columns: `SELECT c.COLUMN_NAME, c.DATA_TYPE_NAME,
  c.DATA_TYPE_NAME || CASE WHEN c.DATA_TYPE_NAME = 'DECIMAL' AND c.SCALE IS NOT NULL THEN '(' || c.LENGTH || ',' || c.SCALE || ')'
    WHEN c.DATA_TYPE_NAME IN ('CHAR', 'NCHAR', 'VARCHAR', 'NVARCHAR', 'ALPHANUM', 'SHORTTEXT', 'BINARY', 'VARBINARY') THEN '(' || c.LENGTH || ')' ELSE '' END,
  c.LENGTH, c.SCALE, CASE c.IS_NULLABLE WHEN 'TRUE' THEN 1 ELSE 0 END, k.POSITION, '', c.COMMENTS
FROM (
  SELECT SCHEMA_NAME, TABLE_NAME, COLUMN_NAME, POSITION, DATA_TYPE_NAME, LENGTH, SCALE, IS_NULLABLE, COMMENTS FROM SYS.TABLE_COLUMNS
  UNION ALL
  SELECT SCHEMA_NAME, VIEW_NAME, COLUMN_NAME, POSITION, DATA_TYPE_NAME, LENGTH, SCALE, 'TRUE', COMMENTS FROM SYS.VIEW_COLUMNS
) c
LEFT JOIN SYS.CONSTRAINTS k ON k.SCHEMA_NAME = c.SCHEMA_NAME AND k.TABLE_NAME = c.TABLE_NAME AND k.COLUMN_NAME = c.COLUMN_NAME AND k.IS_PRIMARY_KEY = 'TRUE'
WHERE c.SCHEMA_NAME = ? AND c.TABLE_NAME = ? ORDER BY c.POSITION`,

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
