//go:build !lite

package sqltable

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// scripted is a database/sql driver that gives prepared replies in turn, and notes what it is sent.
type scripted struct {
	driver.Conn
	replies [][][]driver.Value
	sent    []string
}

type reply struct{ rows [][]driver.Value }

func (s *scripted) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (s *scripted) Driver() driver.Driver                        { return nil }
func (s *scripted) Close() error                                 { return nil }
func (s *scripted) Commit() error                                { return nil }
func (s *scripted) Rollback() error                              { return nil }
func (s *scripted) CheckNamedValue(*driver.NamedValue) error     { return nil }

func (s *scripted) BeginTx(_ context.Context, o driver.TxOptions) (driver.Tx, error) {
	s.sent = append(s.sent, fmt.Sprint("begin ", o))
	return s, nil
}

func (s *scripted) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func (s *scripted) QueryContext(_ context.Context, sql string, args []driver.NamedValue) (driver.Rows, error) {
	for _, arg := range args {
		sql += fmt.Sprintf(" <%T %[1]v>", arg.Value)
	}
	s.sent = append(s.sent, sql)
	r := &reply{}
	if len(s.replies) > 0 {
		r.rows, s.replies = s.replies[0], s.replies[1:]
	}
	return r, nil
}

func (r *reply) Close() error { return nil }

func (r *reply) Columns() []string {
	if len(r.rows) == 0 {
		return nil
	}
	return make([]string, len(r.rows[0]))
}

func (r *reply) Next(row []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(row, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

// catalogued is a row of a dialect's query for columns.
func catalogued(name, base string, size, scale, keyPlace int64) []driver.Value {
	return []driver.Value{name, base, base, size, scale, int64(0), keyPlace, "SQL_Latin1_General_CP850_BIN2", nil}
}

// scriptedRig has described the table S.T with some columns, and asks for them all.
func scriptedRig(t *testing.T, d *dialect, columns ...[]driver.Value) (rig, *scripted, table.Query) {
	script := &scripted{replies: [][][]driver.Value{{{"S", `T"]`, "", nil, "table"}}, columns}}
	r := rig{t: t, reader: newReader(d, source.Logon{User: "SPILE", Client: "100"}, func(ctx context.Context) (session, error) {
		return openStandard(ctx, d.Product, must(sqlconn.NewLink(ctx, script)))
	})}
	t.Cleanup(func() { r.Close() })
	q := r.all(`s.t"]`)
	script.sent = nil
	return r, script, q
}

func TestTheStatementsForHANA(t *testing.T) {
	r, script, q := scriptedRig(t, hana,
		catalogued("MANDT", "NVARCHAR", 3, -1, 1), catalogued("/B/N", "NVARCHAR", 10, -1, 2), catalogued("AT", "DECIMAL", 21, 7, 3))
	script.replies = [][][]driver.Value{{{[]byte("a'"), hanaDecimal{15, -1}}}}
	q.PageRows, q.Where = 1, test("AT", filter.Ge, "0.25")
	same(t, r.rows(q), []string{"a'|1.5"})
	q.Key, q.Where, q.Match = nil, nil, &table.Match{Columns: []string{"/B/N"}, Values: [][]string{{"y"}, {"x"}}}
	r.rows(q)
	const from = `SELECT t."/B/N", t."AT" FROM "S"."T""]" t WHERE t."MANDT" = ? AND `
	same(t, script.sent, []string{
		from + `t."AT" >= ? ORDER BY t."/B/N", t."AT" LIMIT 1 <string 100> <*big.Rat 1/4>`,
		from + `t."AT" >= ? AND (t."/B/N" > ? OR t."/B/N" = ? AND t."AT" > ?) ORDER BY t."/B/N", t."AT" LIMIT 1` +
			` <string 100> <*big.Rat 1/4> <string a'> <string a'> <*big.Rat 3/2>`,
		"begin {4 true}",
		from + `t."/B/N" IN (?, ?) <string 100> <string x> <string y>`,
	})
}

func TestTheStatementsForSQLServer(t *testing.T) {
	r, script, q := scriptedRig(t, sqlServer, catalogued("a", "varchar", 10, 0, 1), catalogued("b", "datetime", 23, 3, 2), catalogued("c", "nvarchar", 9, 0, 0))
	script.replies = [][][]driver.Value{{{"k", time.Date(2024, 1, 2, 0, 0, 0, 3e6, time.UTC), nil}}}
	q.PageRows = 1
	same(t, r.rows(q), []string{"k|2024-01-02T00:00:00.003|NULL"})
	q.Key, q.Where = nil, &filter.Expr{Op: filter.Or, Terms: []*filter.Expr{test("c", filter.Eq, "x"), test("b", filter.Gt, "2024-01-02T00:00:00.003100Z")}}
	r.rows(q)
	const from = `CAST(t.[a] AS nvarchar(4000)), t.[b], t.[c] FROM [S].[T"]]] t `
	const narrow = " COLLATE SQL_Latin1_General_CP850_BIN2 AS varchar(8000))"
	same(t, script.sent, []string{
		"SELECT TOP (1) " + from + "ORDER BY t.[a], t.[b]",
		"SELECT TOP (1) " + from + "WHERE (t.[a] > CAST(@p1" + narrow + " OR t.[a] = CAST(@p2" + narrow + " AND t.[b] > CAST(@p3 AS datetime))" +
			" ORDER BY t.[a], t.[b] <string k> <string k> <time.Time 2024-01-02 00:00:00.003 +0000 UTC>",
		"begin {5 false}",
		"SELECT " + from + "WHERE (t.[c] = @p1 AND CAST(t.[c] AS nvarchar(max)) COLLATE Latin1_General_100_BIN2 = @p2 OR t.[b] > CAST(@p3 AS datetime2(7)))" +
			" <string x> <string x> <time.Time 2024-01-02 00:00:00.0045 +0000 UTC>",
	})

	script.replies = [][][]driver.Value{{{"\uFFFD", time.Time{}, nil}}}
	q.Key = q.Table.Key
	_, err := r.try(q)
	fails(t, err, "does not read back")
}

func TestAMatchKeepsToSQLServersParameters(t *testing.T) {
	var columns [][]driver.Value
	for i := range int64(16) {
		columns = append(columns, catalogued(fmt.Sprint("k", i), "int", 10, 0, i+1))
	}
	r, script, q := scriptedRig(t, sqlServer, columns...)
	q.Match, q.After = &table.Match{Columns: q.Key}, strings.Fields(strings.Repeat("0 ", 16))
	for i := range 300 {
		q.Match.Values = append(q.Match.Values, strings.Fields(strings.Repeat(fmt.Sprint(i, " "), 16)))
	}
	r.rows(q)
	var params []int
	for _, sql := range script.sent {
		params = append(params, strings.Count(sql, "@p"))
	}
	same(t, params, []int{122*16 + 136, 122*16 + 136, 56*16 + 136})
}

// hanaDecimal stands for the driver's decimal, whose type is internal.
type hanaDecimal struct {
	coefficient int64
	exponent    int32
}

func (d hanaDecimal) Decompose([]byte) (byte, bool, []byte, int32) {
	return 0, d.coefficient < 0, big.NewInt(d.coefficient).Bytes(), d.exponent
}

func TestTheDriversValues(t *testing.T) {
	moment := time.Date(2024, 2, 29, 23, 59, 58, 123456700, time.UTC)
	for _, c := range []struct {
		d           *dialect
		base        string
		size, scale int64
		value       driver.Value
		want, back  string
	}{
		{hana, "NVARCHAR", 8, -1, []byte("00000000"), "text 00000000", "string 00000000"},
		{hana, "NVARCHAR", 8, -1, []byte{}, "text ", "string "},
		{hana, "NCLOB", -1, -1, strings.NewReader("a\tb"), "text a\tb", "string a\tb"},
		{hana, "BLOB", -1, -1, strings.NewReader("\x00\xff"), "binary 00FF", "[]uint8 [0 255]"},
		{hana, "TINYINT", 3, 0, int64(255), "int32 255", "int64 255"},
		{hana, "BOOLEAN", 1, -1, false, "boolean false", "bool false"},
		{hana, "DECIMAL", 23, 2, hanaDecimal{-5, -2}, "decimal(23,2) -0.05", "*big.Rat -1/20"},
		{hana, "DECIMAL", 5, 0, hanaDecimal{12, 3}, "decimal(5,0) 12000", "*big.Rat 12000/1"},
		{hana, "DECIMAL", 34, -1, hanaDecimal{12, 50}, "decfloat 12E50", "*big.Rat 12" + strings.Repeat("0", 50) + "/1"},
		{hana, "REAL", 7, -1, float64(float32(0.1)), "float 0.10000000149011612", "float64 0.10000000149011612"},
		{hana, "DATE", 10, -1, firstDay, "date 0001-01-01", "time.Time 0001-01-01 00:00:00 +0000 UTC"},
		{hana, "DATE", 10, -1, firstDay.AddDate(0, 0, -1), "date NULL", "time.Time 0000-12-31 00:00:00 +0000 UTC"},
		{hana, "TIME", 8, -1, firstDay.Add(time.Second), "time-text 00:00:01", "time.Time 2000-01-01 00:00:01 +0000 UTC"},
		{hana, "TIMESTAMP", 27, 7, moment, "timestamp 2024-02-29T23:59:58.123456Z", "time.Time " + moment.String()},
		{hana, "TIMESTAMP", 27, 7, firstDay.Add(-100), "timestamp NULL", "time.Time 0000-12-31 23:59:59.9999999 +0000 UTC"},
		{sqlServer, "nchar", 4, 0, "ä   ", "char ä", "string ä   "},
		{sqlServer, "bit", 1, 0, true, "boolean true", "bool true"},
		{sqlServer, "bigint", 19, 0, int64(1<<63 - 1), "int64 9223372036854775807", "int64 9223372036854775807"},
		{sqlServer, "money", 19, 4, []byte("-922337203685477.5808"), "decimal(19,4) -922337203685477.5808", "string -922337203685477.5808"},
		{sqlServer, "real", 24, 0, float32(0.1), "float 0.10000000149011612", "float64 0.10000000149011612"},
		{sqlServer, "timestamp", 8, 0, []byte{0, 1}, "binary 0001", "[]uint8 [0 1]"},
		{sqlServer, "time", 16, 7, moment, "text 23:59:58.1234567", "time.Time 2000-01-01 23:59:58.1234567 +0000 UTC"},
		{sqlServer, "datetimeoffset", 34, 7, moment.In(time.FixedZone("", 7200)), "timestamp 2024-02-29T23:59:58.123456Z", "time.Time " + moment.String()},
	} {
		r, script, q := scriptedRig(t, c.d, catalogued("v", c.base, c.size, c.scale, 0))
		script.replies = [][][]driver.Value{{{c.value}, {nil}}}
		rows := r.rows(q)
		q.Match = &table.Match{Columns: q.Columns, Values: [][]string{{rows[0]}}}
		r.rows(q)
		_, back, _ := strings.Cut(script.sent[3], " <")
		same(t, []string{c.base, stored(q.Table.Fields[0].Type, rows[0]), rows[1], back}, []string{c.base, c.want, "NULL", c.back + ">"})
	}
}
