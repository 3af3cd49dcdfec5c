package sqltable

import (
	"slices"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

var postgres = &dialect{
	Product:   sqlconn.Postgres,
	maxParams: 65535, pageBytes: 8 << 20, comparesRows: true,
	typed: postgresColumn, logs: postgresLogs,

	objects: `SELECT n.nspname AS "schema", c.relname AS "name", n.nspname || '.' || c.relname AS "qualified",
  pg_catalog.obj_description(c.oid, 'pg_class') AS "comment", CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS "kind"
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'`,

	version: `SELECT md5(concat_ws(' ', c.oid, c.relfilenode, c.relnatts, pg_catalog.pg_get_viewdef(c.oid),
  (SELECT string_agg(t.oid || ':' || t.xmin::text, ' ' ORDER BY t.oid) FROM pg_catalog.pg_trigger t WHERE t.tgrelid = c.oid AND NOT t.tgisinternal)))
FROM pg_catalog.pg_class c WHERE c.oid = ` + postgresRelation,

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
