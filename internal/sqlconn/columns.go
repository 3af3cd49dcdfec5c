package sqlconn

// ColumnsQuery takes a schema and the name of a table or view. For each column it gives
//   - its name, its type without the size, and its type as a declaration has it;
//   - its length or precision, and its scale;
//   - 1 if it may be null, and its place in the primary key;
//   - its collation, where that may take different texts for equal, and its comment.
func (p Product) ColumnsQuery() string {
	return map[Product]string{Postgres: postgresColumns, HANA: hanaColumns, SQLServer: sqlServerColumns}[p]
}

// A domain is read as its base type. A parent's constraints do not bind the tables that inherit from it.
const postgresColumns = `WITH RECURSIVE typed AS (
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
  (SELECT collname FROM pg_catalog.pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic), pg_catalog.col_description(a.attrelid, a.attnum)
FROM typed JOIN pg_catalog.pg_attribute a USING (attrelid, attnum) JOIN pg_catalog.pg_type t ON t.oid = type
WHERE t.typtype <> 'd' ORDER BY a.attnum`

const hanaColumns = `SELECT c.COLUMN_NAME, c.DATA_TYPE_NAME,
  c.DATA_TYPE_NAME || CASE WHEN c.DATA_TYPE_NAME = 'DECIMAL' AND c.SCALE IS NOT NULL THEN '(' || c.LENGTH || ',' || c.SCALE || ')'
    WHEN c.DATA_TYPE_NAME IN ('CHAR', 'NCHAR', 'VARCHAR', 'NVARCHAR', 'ALPHANUM', 'SHORTTEXT', 'BINARY', 'VARBINARY') THEN '(' || c.LENGTH || ')' ELSE '' END,
  c.LENGTH, c.SCALE, CASE c.IS_NULLABLE WHEN 'TRUE' THEN 1 ELSE 0 END, k.POSITION, '', c.COMMENTS
FROM (
  SELECT SCHEMA_NAME, TABLE_NAME, COLUMN_NAME, POSITION, DATA_TYPE_NAME, LENGTH, SCALE, IS_NULLABLE, COMMENTS FROM SYS.TABLE_COLUMNS
  UNION ALL
  SELECT SCHEMA_NAME, VIEW_NAME, COLUMN_NAME, POSITION, DATA_TYPE_NAME, LENGTH, SCALE, 'TRUE', COMMENTS FROM SYS.VIEW_COLUMNS
) c
LEFT JOIN SYS.CONSTRAINTS k ON k.SCHEMA_NAME = c.SCHEMA_NAME AND k.TABLE_NAME = c.TABLE_NAME AND k.COLUMN_NAME = c.COLUMN_NAME AND k.IS_PRIMARY_KEY = 'TRUE'
WHERE c.SCHEMA_NAME = ? AND c.TABLE_NAME = ? ORDER BY c.POSITION`

// An alias is read as its base type. The types of the runtime, such as geography, have none.
const sqlServerColumns = `SELECT c.name, b.name,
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
WHERE s.name = @p1 AND o.name = @p2 ORDER BY c.column_id`
