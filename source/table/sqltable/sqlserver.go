package sqltable

import (
	"fmt"
	"regexp"
	"time"

	"github.com/spile-agent/spile/record"
)

var sqlServer = &dialect{
	name: "SQL Server", scheme: "sqlserver", port: "1433",
	// The call that carries a statement takes two of the 2,100 parameters.
	open: "[", close: "]", placeholder: numbered("@p"), maxParams: 2098, top: true,
	typed: sqlServerColumn,

	objects: `SELECT s.name AS [schema], o.name AS [name], s.name + N'.' + o.name AS [qualified],
  CAST(e.value AS nvarchar(4000)) AS [comment], CASE o.type WHEN 'V' THEN N'view' ELSE N'table' END AS [kind]
FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
LEFT JOIN sys.extended_properties e ON e.class = 1 AND e.major_id = o.object_id AND e.minor_id = 0 AND e.name = N'MS_Description'
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0`,

	// An alias is read as its base type. The types of the runtime, such as geography, have none.
	columns: `SELECT c.name, b.name,
  b.name + CASE WHEN b.name IN (N'decimal', N'numeric') THEN CONCAT(N'(', c.precision, N',', c.scale, N')')
    WHEN b.name IN (N'time', N'datetime2', N'datetimeoffset') THEN CONCAT(N'(', c.scale, N')')
    WHEN b.name NOT IN (N'char', N'varchar', N'nchar', N'nvarchar', N'binary', N'varbinary') THEN N''
    WHEN b.size < 0 THEN N'(max)' ELSE CONCAT(N'(', b.size, N')') END,
  b.size, c.scale, CAST(c.is_nullable AS int), k.key_ordinal, c.collation_name, CAST(e.value AS nvarchar(4000))
FROM sys.columns c JOIN sys.objects o ON o.object_id = c.object_id JOIN sys.schemas s ON s.schema_id = o.schema_id
CROSS APPLY (SELECT COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)) AS name,
  CASE WHEN c.precision > 0 THEN CAST(c.precision AS int) WHEN c.max_length > 0 AND c.system_type_id IN (231, 239) THEN c.max_length / 2 ELSE c.max_length END AS size) b
LEFT JOIN sys.indexes i ON i.object_id = c.object_id AND i.is_primary_key = 1 AND i.is_disabled = 0
LEFT JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id AND k.column_id = c.column_id
LEFT JOIN sys.extended_properties e ON e.class = 1 AND e.major_id = c.object_id AND e.minor_id = c.column_id AND e.name = N'MS_Description'
WHERE s.name = @p1 AND o.name = @p2 ORDER BY c.column_id`,

	clock: `SELECT CONVERT(varchar(27), SYSDATETIME(), 121), CONVERT(varchar(27), SYSUTCDATETIME(), 121)`,
}

var plainName = regexp.MustCompile(`^\w+$`)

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
			if d.size > 0 && plainName.MatchString(d.collation) {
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
