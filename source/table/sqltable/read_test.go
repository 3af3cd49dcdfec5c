//go:build !lite

package sqltable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spile-agent/spile/source/table"
)

// pages reads, and calls between with the number of each page.
func (r rig) pages(q table.Query, between func(n int)) (pages []table.Page, rows []string) {
	r.t.Helper()
	err := r.Read(r.t.Context(), q, func(p table.Page) error {
		pages, rows = append(pages, p), append(rows, lines(p.Rows)...)
		between(len(pages))
		return nil
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return pages, rows
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func TestPagesMissNoRowUnderWrites(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (a text COLLATE "und-x-icu", b int, stays boolean, PRIMARY KEY (a, b));
		INSERT INTO t SELECT a, b, b % 2 = 0 FROM unnest('{a,B,c,"",ä,_,10,9}'::text[]) a, generate_series(1, 12) b`)
	q, writer := r.all("t"), r.db.Connect(t)
	leaves := func(row string) bool { return strings.HasSuffix(row, "|0") }
	want := slices.DeleteFunc(r.rows(q), leaves)
	q.PageRows = 7
	_, got := r.pages(q, func(n int) {
		must(writer.Exec(t.Context(), fmt.Sprintf(`DELETE FROM t WHERE NOT stays AND b = %d;
			INSERT INTO t VALUES ('', -%[1]d, false), ('zz', -%[1]d, false); UPDATE t SET stays = stays`, n)))
	})
	same(t, len(want), 48)
	same(t, slices.DeleteFunc(got, leaves), want)
}

func TestAReadResumesFromEachPage(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (a timestamptz, b bytea, c real);
		INSERT INTO t SELECT * FROM unnest('{NULL,-infinity,2024-01-01,infinity}'::timestamptz[]) a,
			unnest(ARRAY[NULL, '', '\x00']::bytea[]) b, unnest('{0.1,0.2,NaN}'::real[]) c`)
	q := r.all("t", "a", "b", "c")
	q.PageRows = 4
	pages, all := r.pages(q, func(int) {})
	same(t, len(all), 36)
	same(t, sorted(all), sorted(r.rows(r.all("t"))))
	resumed, done := 0, 0
	for _, p := range pages {
		if done += len(lines(p.Rows)); p.Through != nil {
			q.After, resumed = p.Through, resumed+1
			same(t, append([]string{}, openRig(t, r.db, Options{URL: r.db.URL}).rows(q)...), all[done:])
		}
	}
	same(t, resumed, 5)
}

func TestAKeyThatIsNotUniqueIsNeverCutThrough(t *testing.T) {
	r := newRig(t, `CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (id int PRIMARY KEY, s text COLLATE anycase); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'B'), (4, 'c')`)
	q := r.all("t", "s")
	q.PageRows = 2
	_, err := r.try(q)
	fails(t, err, "the key (s) is not unique")
}

func TestAnExtensionsKeyOffTheSearchPathPagesInOneOrder(t *testing.T) {
	r := newRig(t, `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext;
		CREATE TABLE t (s ext.citext PRIMARY KEY); INSERT INTO t VALUES ('a'), ('B'), ('c'), ('D')`)
	q := r.all("t")
	q.PageRows = 1
	same(t, sorted(r.rows(q)), []string{"B", "D", "a", "c"})
}

func TestPagesKeepToTheirBytes(t *testing.T) {
	r := newRig(t, `CREATE TABLE t AS SELECT id, repeat('x', CASE WHEN id BETWEEN 2000 AND 2100 THEN 2000 ELSE 1 END) FROM generate_series(1, 3000) id;
		ALTER TABLE t ADD PRIMARY KEY (id)`)
	q := r.all("t")
	want := r.rows(q)
	q.PageBytes = 8000
	pages, got := r.pages(q, func(int) {})
	same(t, got, want)
	for i, p := range pages[:len(pages)-1] {
		if size := len(p.Rows); size < 7000 || size > 9000+2010 {
			t.Errorf("page %d has %d bytes", i, size)
		}
	}
}

func TestAMatchOfAnySize(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (a int, b text, c int, PRIMARY KEY (a, b, c));
		INSERT INTO t SELECT a, 'b' || a % 2, c FROM generate_series(1, 900) a, generate_series(1, 2) c`)
	q := r.all("t")
	q.Match, q.PageRows = &table.Match{Columns: []string{"a", "b"}}, 100
	same(t, r.rows(q), nil)
	var want []string
	for a := range 1000 {
		q.Match.Values = append(q.Match.Values, []string{strconv.Itoa(a), "b1"}, []string{"1", "b1"})
		if a%2 == 1 && a <= 900 {
			want = append(want, fmt.Sprint(a, "|b1|1"), fmt.Sprint(a, "|b1|2"))
		}
	}
	pages, got := r.pages(q, func(int) {})
	same(t, sorted(got), sorted(want))
	same(t, len(pages), 9)
	same(t, pages[0].Through, nil)

	// Without a key, the later batches must not see what is written after the first.
	q.Key = nil
	_, got = r.pages(q, func(int) { r.db.Exec(t, "DELETE FROM t") })
	same(t, sorted(got), sorted(want))
}

func TestAKeylessReadIsOnePointInTimeAndMayBeInterrupted(t *testing.T) {
	r := newRig(t, `CREATE TABLE t AS SELECT 1 AS same FROM generate_series(1, 10);
		CREATE VIEW endless AS SELECT generate_series(1, 1e12)`)
	q := r.all("t")
	q.PageRows = 4
	var inner []int
	_, got := r.pages(q, func(int) {
		r.db.Exec(t, "INSERT INTO t VALUES (2)")
		inner = append(inner, len(r.rows(r.all("t"))))
	})
	same(t, got, slices.Repeat([]string{"1"}, 10))
	same(t, inner, []int{11, 12, 13})

	enough := errors.New("enough")
	if err := r.Read(t.Context(), r.all("endless"), func(table.Page) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("the read ended with %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := r.Read(ctx, r.all("endless"), func(table.Page) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("the read ended with %v", err)
	}
	same(t, len(r.rows(q)), 13)
}

func TestAPageIsARangeOfTheKeysIndex(t *testing.T) {
	db := newRig(t, `CREATE TABLE t (mandt varchar(3), a char(4), b smallint, c varchar(9) COLLATE "und-x-icu", PRIMARY KEY (mandt, a, b, c));
		INSERT INTO t SELECT '100', 'a', n % 2, n FROM generate_series(1, 20000) n; ANALYZE t`).db
	r := openRig(t, db, Options{URL: db.URL, Client: "100"})
	x := must(r.plan(t.Context(), r.all("t")))
	s := x.selection(x.table, x.columns, x.key, join("and", x.parts[0], x.beyond(x.key, []string{"a", "1", "5"})), 100)
	s.text = "EXPLAIN " + s.text
	var plan string
	if err := r.query(t.Context(), s, func(cells [][]byte) error { plan += string(cells[0]) + "\n"; return nil }); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(plan, "Index Cond") || strings.Contains(plan, "Filter") || strings.Contains(plan, "Sort") {
		t.Errorf("the plan is\n%s", plan)
	}
}
