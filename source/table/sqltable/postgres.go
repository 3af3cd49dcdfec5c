package sqltable

import (
	"slices"

	"github.com/spile-agent/spile/record"
)

var postgres = &dialect{
	name: "PostgreSQL", scheme: "postgres", port: "5432",
	open: `"`, close: `"`, placeholder: numbered("$"), maxParams: 65535, comparesRows: true,
	typed: postgresColumn,

	objects: `SELECT n.nspname AS "schema", c.relname AS "name", n.nspname || '.' || c.relname AS "qualified",
  pg_catalog.obj_description(c.oid, 'pg_class') AS "comment", CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS "kind"
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'`,

	// A domain is read as its base type. A parent's constraints do not bind the tables that inherit from it.
	columns: `WITH RECURSIVE typed AS (
  SELECT a.attrelid, a.attnum, a.atttypid AS type, a.atttypmod AS mod,
    c.relkind = 'r' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid) AS inherited
  FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = $1 AND c.relname = $2 AND a.attnum > 0 AND NOT a.attisdropped
  UNION ALL
  SELECT attrelid, attnum, typbasetype, typtypmod, inherited FROM typed JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd'
)
SELECT a.attname,
  CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname WHEN t.typtype = 'e' OR t.typtype = 'b' AND pg_catalog.pg_type_is_visible(t.oid) THEN 'own' ELSE 'unordered' END,
  pg_catalog.format_type(type, mod),
  CASE WHEN mod < 0 THEN -1 WHEN t.typname = 'numeric' THEN (mod - 4) >> 16 WHEN t.typname IN ('bpchar', 'varchar') THEN mod - 4 ELSE -1 END,
  CASE WHEN mod >= 0 AND t.typname = 'numeric' THEN (((mod - 4) & 2047) # 1024) - 1024 WHEN t.typname = 'time' THEN mod ELSE -1 END,
  (NOT a.attnotnull OR inherited)::int,
  (SELECT array_position(conkey, a.attnum) FROM pg_catalog.pg_constraint WHERE conrelid = a.attrelid AND contype = 'p' AND NOT inherited),
  '', pg_catalog.col_description(a.attrelid, a.attnum)
FROM typed JOIN pg_catalog.pg_attribute a USING (attrelid, attnum) JOIN pg_catalog.pg_type t ON t.oid = type
WHERE t.typtype <> 'd' ORDER BY a.attnum`,

	clock: `SELECT moment AT TIME ZONE current_setting('spile.zone'), moment::timestamp FROM clock_timestamp() AS moment`,
}

// postgresColumn leaves most parameters untyped, so that they take the column's
// type without its size, and nothing is cut or rounded. It relies on the
// session's settings for the spelling of dates, floats and timestamps.
func postgresColumn(d declared, timeOfDay record.Kind) column {
	const bytewise = `{}::text COLLATE "C"`
	switch d.base {
	case "text", "varchar", "name":
		return column{kind: kind(record.Text), bytewise: bytewise}
	case "bpchar":
		return column{kind: kind(record.Char), bytewise: bytewise}
	case "bool":
		return column{kind: kind(record.Boolean), selected: "{}::boolean::int"}
	case "int2", "int4":
		return column{kind: kind(record.Int32), bound: "{}::int8"}
	case "int8", "oid":
		return column{kind: kind(record.Int64)}
	case "float4", "float8":
		// The shortest spelling of a real would be another number as a double.
		return column{kind: kind(record.Float), selected: "{}::float8", bound: "{}::float8"}
	case "numeric":
		return column{kind: decimal(d.size, d.scale)}
	case "money":
		// A locale with three decimals widens the column.
		return column{kind: decimal(19, 2), selected: "{}::numeric", bound: "{}::numeric::money"}
	case "bytea":
		return column{kind: kind(record.Binary), selected: "encode({}, 'hex')", bound: "decode({}, 'hex')"}
	case "date":
		return column{kind: kind(record.Date)}
	case "time":
		return column{kind: timeType(d.scale, timeOfDay), opaque: d.scale != 0}
	case "timestamp":
		return column{kind: kind(record.Timestamp)}
	case "timestamptz":
		return column{kind: kind(record.Timestamp), selected: "{}::timestamp"}
	}
	c := column{kind: kind(record.Text), selected: "{}::text", bytewise: bytewise, opaque: true}
	if d.base == "unordered" || slices.Contains([]string{"json", "xml", "point", "polygon"}, d.base) {
		// These have no order. Off the search path, a type's > and its ORDER BY could be two, and a page would skip rows.
		c.ordered = bytewise
	}
	return c
}
