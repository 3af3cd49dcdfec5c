//go:build !lite

package sqltable

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

func TestEachTypeArrivesExactlyAndGoesBackAsItself(t *testing.T) {
	r := newRig(t, `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN cents AS numeric(9,2); CREATE DOMAIN price AS cents;
		CREATE TYPE pair AS (a int, b text);
		ALTER USER CURRENT_USER SET DateStyle = 'German'; ALTER USER CURRENT_USER SET TimeZone = 'America/St_Johns';
		ALTER USER CURRENT_USER SET extra_float_digits = -5; ALTER USER CURRENT_USER SET client_encoding = 'LATIN1'`)
	big := strings.Repeat("9", 38)
	cases := []struct{ declared, literal, want string }{
		{"boolean", "t", "boolean true"},
		{"boolean", "f", "boolean false"},
		{"smallint", "-32768", "int32 -32768"},
		{"integer", "2147483647", "int32 2147483647"},
		{"bigint", "-9223372036854775808", "int64 -9223372036854775808"},
		{"oid", "4294967295", "int64 4294967295"},
		{"real", "0.1", "float 0.10000000149011612"},
		{"real", "NaN", "float reject"},
		{"float8", "0.30000000000000004", "float 0.30000000000000004"},
		{"float8", "5e-324", "float 5e-324"},
		{"float8", "-Infinity", "float reject"},
		{"numeric(23,2)", "-5", "decimal(23,2) -5.00"},
		{"numeric(38,0)", big, "decimal(38,0) " + big},
		{"numeric(2,5)", "0.00012", "decimal(5,5) 0.00012"},
		{"numeric(3,-2)", "12300", "decimal(5,0) 12300"},
		{"numeric(5,2)", "NaN", "decimal(5,2) reject"},
		{"numeric(50,10)", big + ".0000000001", "decfloat " + big + ".0000000001"},
		{"numeric", "-1.500", "decfloat -1.500"},
		{"numeric", "Infinity", "decfloat reject"},
		{"price", "12.5", "decimal(9,2) 12.50"},
		{"money", "-92233720368547758.07", "decimal(19,2) -92233720368547758.07"},
		{"text", "", "text "},
		{"text", "bolt;M8, \"zinc\"\n\t\r\\N \U0001F69A ", "text bolt;M8, \"zinc\"\n\t\r\\N \U0001F69A "},
		{"text", `\N`, `text \N`},
		{"varchar(6)", "  12  ", "text   12  "},
		{"char(6)", " a", "char  a"},
		{"bytea", `\x0a00ff00`, "binary 0A00FF00"},
		{"bytea", "", "binary "},
		{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "text a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"date", "0001-01-01", "date 0001-01-01"},
		{"date", "9999-12-31", "date 9999-12-31"},
		{"date", "10000-01-01", "date reject"},
		{"date", "0044-03-15 BC", "date reject"},
		{"date", "infinity", "date reject"},
		{"time(0)", "24:00:00", "time-text 24:00:00"},
		{"time", "01:02:03.000004", "text 01:02:03.000004"},
		{"timetz", "01:02:03+05:30", "text 01:02:03+05:30"},
		{"timestamp", "2024-03-10 02:30:00.000001", "timestamp 2024-03-10T02:30:00.000001Z"},
		{"timestamp", "-infinity", "timestamp reject"},
		{"timestamp", "0044-03-15 12:00 BC", "timestamp reject"},
		{"timestamp", "0044-03-15 12:00:00.5 BC", "timestamp reject"},
		{"timestamptz", "2024-01-01 00:30:00.5+02", "timestamp 2023-12-31T22:30:00.500000Z"},
		{"timestamptz", "infinity", "timestamp reject"},
		{"interval", "1 mon -2 days 3.5 sec", "text P1M-2DT3.5S"},
		{"json", `{"a": 1.10,  "a": 2}`, `text {"a": 1.10,  "a": 2}`},
		{"jsonb", `{"a":12345678901234567890.10}`, `text {"a": 12345678901234567890.10}`},
		{"int[]", "{1,NULL}", "text {1,NULL}"},
		{"bit(3)", "101", "text 101"},
		{"mood", "glad", "text glad"},
		{"pair", "(,)", "text (,)"},
	}
	var columns, values []string
	for i, c := range cases {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.declared)), append(values, "$$"+c.literal+"$$")
	}
	r.db.Exec(t, "SET client_encoding = 'UTF8'", fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, %s); INSERT INTO t VALUES (1, %s); INSERT INTO t VALUES (2)`,
		strings.Join(columns, ", "), strings.Join(values, ", ")))
	q := r.all("t")
	var rows [][]*string
	if err := r.Read(t.Context(), q, func(p table.Page) error { rows = slices.Collect(p.Rows.All()); return nil }); err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		field, cell := q.Table.Fields[i+1], *rows[0][i+1]
		if got := stored(field.Type, cell); got != c.want || rows[1][i+1] != nil {
			t.Errorf("%s %q is %q, want %q; its null is %v", c.declared, c.literal, got, c.want, rows[1][i+1])
		}
		for name, back := range map[string]table.Query{
			"Match": {Match: &table.Match{Columns: []string{field.Name}, Values: [][]string{{cell}}}},
			"Where": {Where: test(field.Name, filter.Eq, cell)},
			"null":  {Where: test(field.Name, filter.NotNull, "")},
		} {
			back.Table, back.Columns, back.Key = q.Table, q.Key, q.Key
			if got, err := r.try(back); err != nil || !slices.Equal(got, []string{"1"}) {
				t.Errorf("%s on %s %q gives %q, %v", name, c.declared, cell, got, err)
			}
		}
	}
}

func TestDescribeAndSearch(t *testing.T) {
	r := newRig(t, `CREATE SCHEMA a; CREATE SCHEMA b;
		CREATE TABLE a.items (gone int, pos varchar(6), doc char(10), at time(0), PRIMARY KEY (doc, pos)); ALTER TABLE a.items DROP gone;
		COMMENT ON TABLE a.items IS 'Items'; COMMENT ON COLUMN a.items.pos IS 'Position';
		CREATE TABLE a.twin (x int); CREATE TABLE a."Twin" (y int); CREATE VIEW b.items_2 AS SELECT 1 AS one; CREATE TABLE b.twin (z int);
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)`)
	described := must(r.Describe(t.Context(), "A.ITEMS", table.Options{TimeOfDay: record.TimeMicros}))
	same(t, described, &table.Table{
		Name: "a.items", Version: described.Version, Key: []string{"doc", "pos"}, Lengths: map[string]int{"doc": 10, "pos": 6},
		Fields: []source.Field{
			{Column: record.Column{Name: "pos", Type: kind(record.Text)}, Key: true, SourceType: "character varying(6)", Text: "Position"},
			{Column: record.Column{Name: "doc", Type: kind(record.Char)}, Key: true, SourceType: "character(10)"},
			{Column: record.Column{Name: "at", Type: kind(record.TimeMicros)}, SourceType: "time(0) without time zone"},
		},
	})
	same(t, r.all("ITEMS").Table.Name, "a.items")
	same(t, r.all("a.Twin").Columns, []string{"y"})
	same(t, r.all("parent").Key, nil)
	for object, want := range map[string]string{"a.TWIN": `["a.Twin" "a.twin"]`, "twin": `"b.twin"`, "a.item_": "no table or view", "pg_class": "no table or view"} {
		_, err := r.Describe(t.Context(), object, table.Options{})
		fails(t, err, want)
	}
	items := []source.Object{{Name: "a.items", Text: "Items", Note: "table"}, {Name: "b.items_2", Note: "view"}}
	same(t, must(r.Search(t.Context(), "ITEM", 9)), items)
	same(t, must(r.Search(t.Context(), "item*", 1)), items[:1])
	same(t, must(r.Search(t.Context(), "b.i*", 9)), items[1:])
}

func TestNamesAndLiteralsNeverBecomeSyntax(t *testing.T) {
	const name, column, literal = `t"; DROP TABLE kept; -- $1 ?`, `a"b {} $2`, `'); DROP TABLE kept; -- \ $1 {}`
	r := newRig(t, fmt.Sprintf(`CREATE TABLE kept (x int); CREATE SCHEMA "my.Schema";
		CREATE TABLE "my.Schema".%s (%s text PRIMARY KEY, "select" bytea); INSERT INTO "my.Schema".%[1]s VALUES ($x$%[3]s$x$, 'a'), ('z', 'b')`,
		postgres.Quote(name), postgres.Quote(column), literal))
	q, first := r.all("my.Schema."+name), []string{literal + "|61"}
	q.PageRows = 1
	same(t, r.rows(q), append(first, "z|62"))
	q.Where, q.Hint = test(column, filter.Eq, literal), test(column, filter.Eq, literal)
	q.Match = &table.Match{Columns: []string{column}, Values: [][]string{{literal}, {"z"}}}
	same(t, r.rows(q), first)
	same(t, r.all("kept").Columns, []string{"x"})
}

func TestWhereIsExactUnderAnyCollation(t *testing.T) {
	r := newRig(t, `CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (id smallint PRIMARY KEY, s text COLLATE anycase, u uuid, n numeric(5,2), at timestamptz);
		INSERT INTO t VALUES (1, 'a', NULL, 1.25, '2024-01-01 00:00+01'), (2, 'A', NULL, 1.26, '2024-01-01 00:00+00'), (3, 'B', NULL, NULL, NULL)`)
	q := r.all("t")
	q.Columns = q.Key
	for want, where := range map[string]*filter.Expr{
		"1":     test("s", filter.Eq, "a"),
		"2 3":   test("S", filter.Ne, "a"),
		"1 3":   test("s", filter.Gt, "A"),
		"1 2 3": test("id", filter.Lt, "70000"),
		"":      test("u", filter.Eq, "no uuid"),
		"2":     {Op: filter.And, Terms: []*filter.Expr{test("n", filter.Gt, "1.255"), test("at", filter.Ge, "2024-01-01T00:00:00.000000Z")}},
		"3": {Op: filter.And, Terms: []*filter.Expr{
			{Op: filter.Or, Terms: []*filter.Expr{test("id", filter.Eq, "1"), test("at", filter.Null, "")}}, test("id", filter.Gt, "1"),
		}},
	} {
		q.Where = where
		same(t, strings.Join(r.rows(q), " "), want)
	}
}

func TestOnlyTheClientsRowsAreRead(t *testing.T) {
	db := newRig(t, `CREATE TABLE vbak (mandt varchar(3), vbeln text, PRIMARY KEY (mandt, vbeln)); INSERT INTO vbak VALUES ('001', 'a'), ('001', 'b'), ('200', 'a');
		CREATE TABLE t000 (mandt varchar(3) PRIMARY KEY); INSERT INTO t000 VALUES ('001'), ('200')`).db
	r := openRig(t, db, Options{URL: db.URL, Client: "1"})
	q := r.all("vbak")
	q.PageRows = 1
	same(t, []string{q.Table.Client, strings.Join(q.Key, " ")}, []string{"mandt", "vbeln"})
	same(t, r.rows(q), []string{"a", "b"})
	same(t, r.rows(r.all("t000")), []string{"001", "200"})
}

func TestTheClockIsInTheServersZone(t *testing.T) {
	r := newRig(t, `ALTER USER CURRENT_USER SET TimeZone = 'Asia/Kolkata'`)
	var before, after time.Time
	conn := r.db.Connect(t)
	_ = conn.QueryRow(t.Context(), "SELECT clock_timestamp()").Scan(&before)
	now := must(r.Now(t.Context()))
	_ = conn.QueryRow(t.Context(), "SELECT clock_timestamp()").Scan(&after)
	if now.Format("-07:00") != "+05:30" || now.Before(before) || now.After(after) {
		t.Errorf("the clock shows %v, between %v and %v", now, before, after)
	}
}

func TestFailuresQuoteNoValueAndHideNoRow(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'private');
		CREATE VIEW casts AS SELECT s::int FROM t;
		CREATE SEQUENCE counter; CREATE VIEW writes AS SELECT nextval('counter');
		CREATE TABLE guarded AS TABLE t; ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
	for object, want := range map[string]string{"casts": "22P02", "writes": "read-only", "guarded": "BYPASSRLS"} {
		_, err := r.try(r.all(object))
		if fails(t, err, want); strings.Contains(fmt.Sprint(err), "private") {
			t.Errorf("%v quotes a value", err)
		}
	}
	allowed := openRig(t, r.db, Options{URL: r.db.URL + "?row_security=on"})
	same(t, allowed.rows(allowed.all("guarded")), nil)
}
