package sqltable

import (
	"fmt"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

var sqlServer = &dialect{
	Product: sqlconn.SQLServer,
	// The call that carries a statement takes two of the 2,100 parameters.
	maxParams: 2098, pageBytes: 4 << 20, top: true,
	typed: sqlServerColumn, logs: sqlServerLogs,

	objects: `SELECT s.name AS [schema], o.name AS [name], s.name + N'.' + o.name AS [qualified],
  CAST(e.value AS nvarchar(4000)) AS [comment], CASE o.type WHEN 'V' THEN N'view' ELSE N'table' END AS [kind]
FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
LEFT JOIN sys.extended_properties e ON e.class = 1 AND e.major_id = o.object_id AND e.minor_id = 0 AND e.name = N'MS_Description'
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0`,

	clock: `SELECT CONVERT(varchar(27), SYSDATETIME(), 121), CONVERT(varchar(27), SYSUTCDATETIME(), 121)`,
}

var plainName = lazy.Regexp(`^\w+$`)

// sqlServerColumn casts each parameter to its column's type, since the server
// would otherwise convert the column, and scan its index.
func sqlServerColumn(d declared, timeOfDay record.Kind) column {
	const wide, bytewise = "CAST({} AS nvarchar(max))", "CAST({} AS nvarchar(max)) COLLATE Latin1_General_100_BIN2"
	switch d.base {
	case "char", "varchar", "nchar", "nvarchar":
		c := column{kind: kind(record.Text), bytewise: bytewise}
		if d.base == "char" || d.base == "nchar" {
			c.kind = kind(record.Char)
		}
		if d.base[0] != 'n' {
			// The server knows its code pages better than the driver does.
			if c.selected = wide; d.size > 0 && d.size <= 4000 {
				c.selected = "CAST({} AS nvarchar(4000))"
			}
			if d.size > 0 && plainName().MatchString(d.collation) {
				c.bound = pattern("CAST({} COLLATE " + d.collation + " AS varchar(8000))")
			}
		}
		return c
	case "binary", "varbinary", "image", "timestamp":
		return column{kind: kind(record.Binary), form: asBytes}
	case "bit":
		return column{kind: kind(record.Boolean), form: asBool}
	case "tinyint", "smallint", "int":
		return column{kind: kind(record.Int32), form: asInt}
	case "bigint":
		return column{kind: kind(record.Int64), form: asInt}
	case "real", "float":
		return column{kind: kind(record.Float), form: asFloat}
	case "decimal", "numeric":
		return column{kind: decimal(d.size, d.scale), bound: pattern(fmt.Sprintf("CAST({} AS decimal(38, %d))", d.scale))}
	case "money", "smallmoney":
		return column{kind: decimal(d.size, d.scale), bound: "CAST({} AS money)"}
	case "date":
		return column{kind: kind(record.Date), form: asDate, bound: "CAST({} AS date)"}
	case "time":
		return column{kind: timeType(d.scale, timeOfDay), form: asTime, bound: "CAST({} AS time(7))", opaque: d.scale != 0}
	case "datetime":
		return column{kind: kind(record.Timestamp), form: asStamp, nearest: nearestTick}
	case "datetime2", "smalldatetime":
		return column{kind: kind(record.Timestamp), form: asStamp, bound: "CAST({} AS datetime2(7))"}
	case "datetimeoffset":
		return column{kind: kind(record.Timestamp), form: asStamp}
	case "uniqueidentifier":
		const text = "LOWER(CAST({} AS nchar(36)))"
		return column{
			kind: kind(record.Text), selected: text, bound: "CAST({} AS uniqueidentifier)",
			bytewise: text + " COLLATE Latin1_General_100_BIN2", opaque: true,
		}
	case "sql_variant":
		// Style 126 keeps a float's digits and a time's fractions, which a plain cast rounds.
		return column{kind: kind(record.Text), selected: "CONVERT(nvarchar(max), {}, 126)", ordered: "CONVERT(nvarchar(max), {}, 126)", bytewise: bytewise, opaque: true}
	}
	return column{kind: kind(record.Text), selected: wide, bytewise: bytewise, opaque: true}
}

// nearestTick compares with a datetime, which counts 300ths of a second and
// shows them as .000, .003 and .007. Only a datetime equals one of those. Any
// other moment moves well between its two neighbours, where both readings agree.
func nearestTick(cell string) (pattern, string) {
	t, ok := parseMoment(cell)
	past := t.Sub(t.Truncate(10 * time.Millisecond))
	for _, tick := range []time.Duration{7 * time.Millisecond, 3 * time.Millisecond, 0} {
		if ok && past > tick {
			return "CAST({} AS datetime2(7))", t.Add(tick - past + 1500*time.Microsecond).Format(stampLayout)
		}
		if past == tick {
			break
		}
	}
	return "CAST({} AS datetime)", cell
}
