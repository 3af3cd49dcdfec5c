package rfctable

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source/table"
)

var orders = []profile{newSystem, oldSystem, oldIndexed}

func TestThroughResumes(t *testing.T) {
	forEach(t, orders, 30, func(r *rig) {
		q := r.query("VBAP")
		for _, q.PageRows = range []int{1, 13} {
			r.exact(q)
		}
		pages, err := r.pages(q)
		r.check(err)
		resumed := 0
		for i, p := range pages {
			if q.After = p.Through; p.Through != nil {
				r.same(append(r.typed(q, pages[:i+1]...), r.read(q)...), r.truth(q, nil))
				resumed++
			}
		}
		if resumed < 6 {
			r.Errorf("only %d of %d pages can be resumed after", resumed, len(pages))
		}
	})
}

func TestPageBytesAndStopping(t *testing.T) {
	r := newRig(t, newSystem, 100)
	q := r.query("ZALLTYPES")
	q.Columns, q.PageBytes = []string{"ID", "LONGSTRING"}, 600
	r.exact(q)
	q = r.query("VBAP")
	q.PageBytes = 2000
	pages, err := r.pages(q)
	r.check(err)
	if i := slices.IndexFunc(pages, func(p table.Page) bool { return len(p.Rows) > 2200 }); i >= 0 {
		t.Errorf("page %d has %d bytes", i, len(pages[i].Rows))
	}
	stop, calls := errors.New("stop"), 0
	err = r.reader.Read(t.Context(), q, func(table.Page) error {
		r.exact(r.query("T001"))
		calls = r.sim.TableCalls()
		return stop
	})
	if !errors.Is(err, stop) || r.sim.TableCalls() != calls {
		t.Errorf("got %v, and %d calls after it", err, r.sim.TableCalls()-calls)
	}
}

// Before each call, for a page or for a column group, rows come, go and change.
func TestWritesBetweenCalls(t *testing.T) {
	forEach(t, append(slices.Clone(orders), oldVariant), 1, func(r *rig) {
		wide := r.create("ZWIDE", keyOf("ID", "CHAR", 10), plain("A", "CHAR", 400, 0), plain("B", "CHAR", 400, 0), plain("C", "CHAR", 400, 0), plain("N", "DEC", 5, 2))
		put := func(n, version int) {
			wide.Put(sapsim.Row{"ID": id(n), "A": "a" + id(n), "B": "b" + id(n), "C": fmt.Sprint(version), "N": fmt.Sprintf("%d.25", 100+n%5)})
		}
		const rows = 150
		for n := range rows {
			put(n, 0)
		}
		calls := 0
		r.sim.OnTableRead(func(string) {
			calls++
			for n := 0; n < rows; n += 3 {
				// Each third row comes and goes, at its own time.
				if (calls+n)%47 < 1+n%7 {
					wide.Delete(id(n))
				} else {
					put(n, calls)
				}
				put(n+1, calls)
			}
		})
		q := r.query("ZWIDE")
		q.PageRows = 20
		seen := map[string]int{}
		for _, row := range r.read(q) {
			if seen[row[0]]++; row[1] != "a"+row[0] || row[2] != "b"+row[0] || row[3] == "" || row[4] != fmt.Sprintf("%d.25", 100+int(row[0][9]-'0')%5) {
				r.Errorf("a row was never %q", row)
			}
		}
		for n := range rows {
			if seen[id(n)] > 1 || seen[id(n)] == 0 && n%3 != 0 {
				r.Errorf("row %d came %d times", n, seen[id(n)])
			}
		}
	})
}

// collated serves one CHAR key in an order that is not Go's.
func (r *rig) collated(keys []string, order func(a, b string) int, arrange func(matching []string)) {
	r.create("ZKEYS", keyOf("K", "CHAR", 10))
	r.tamper(func(_ string, in rfc.Params, call func() (rfc.Params, error)) (rfc.Params, error) {
		out, err := call()
		if in.Fields["QUERY_TABLE"].Text != "ZKEYS" || in.Fields["USE_ET_DATA_4_RETURN"].Text != "" {
			return out, err
		}
		matching := slices.SortedFunc(slices.Values(keys), order)
		for _, line := range in.Tables["OPTIONS"] {
			for test := range strings.SplitSeq(line["TEXT"].Text, "AND") {
				words := strings.Fields(test)
				matching = slices.DeleteFunc(matching, func(k string) bool { return order(k, strings.Trim(words[2], "'")) > 0 != (words[1] == ">") })
			}
		}
		arrange(matching)
		for _, k := range matching[:min(len(matching), number(in.Fields["ROWCOUNT"]))] {
			out.Tables["DATA"] = append(out.Tables["DATA"], rfc.Fields{"WA": rfc.Text(k)})
		}
		return out, err
	})
}

func TestTheDatabaseIsTheJudgeOfOrder(t *testing.T) {
	var keys []string
	var want [][]string
	for n := range 400 {
		keys = append(keys, fmt.Sprintf("%c%d", "aBcD"[n%4], n))
		want = append(want, []string{keys[n]})
	}
	folded := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	backwards := func(a, b string) int { return strings.Compare(b, a) }
	for name, c := range map[string]struct {
		order   func(a, b string) int
		arrange func([]string)
	}{
		"case is folded":         {folded, func([]string) {}},
		"all is backwards":       {backwards, func([]string) {}},
		"GET_SORTED is not used": {strings.Compare, slices.Reverse[[]string]},
	} {
		for _, p := range []profile{newSystem, oldSystem} {
			t.Run(name+", "+p.name, func(t *testing.T) {
				r, calls := newRig(t, p, 1), 0
				r.collated(keys, c.order, func(k []string) { calls++; c.arrange(k) })
				q := r.query("ZKEYS")
				q.PageRows = 20
				if r.same(r.read(q), want); calls > len(keys) {
					t.Errorf("%d calls", calls)
				}
			})
		}
	}
}

func TestKeysThatAreNotUnique(t *testing.T) {
	forEach(t, orders, 20, func(r *rig) {
		q := r.query("VBAP")
		q.Key, q.PageRows = []string{"VBELN"}, 7
		r.exact(q) // whoever takes the rows names the key
		q.PageRows = 2
		r.fails(q, "the key (VBELN) is not unique")
		q = r.query("BSEG")
		q.Key = q.Key[:3]
		r.fails(q, "is not unique")

		twins := r.create("ZTWINS", keyOf("ID", "CHAR", 1), plain("V", "CHAR", 1, 0))
		r.check(twins.LoadCSV(strings.NewReader("100,1,a\n100,2,b\n100,2,c\n100,3,d\n"), "100"))
		q = r.query("ZTWINS")
		q.PageRows = 2
		r.exact(q)
	})
}

func TestWithoutAKey(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem, oldVariant}, 30, func(r *rig) {
		q := r.query("VBAK")
		q.Key, q.PageRows = nil, 7
		r.exact(q)
		r.exact(r.query("TTZCU"))
		q = r.query("BSEG")
		if q.Key = nil; r.switches.Old && !r.switches.BODS {
			r.fails(q, "does not fit one line", "`key`")
			return
		}
		var calls []string
		r.exact(q)
		r.sim.OnTableRead(func(name string) { calls = append(calls, name) })
		r.exact(q)
		if calls = slices.DeleteFunc(calls, func(name string) bool { return name != "BSEG" }); len(calls) != 1 {
			r.Errorf("the rows are from %d calls", len(calls))
		}
	})
}

func TestManyColumnsFitTheBuiltinDriver(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem}, 1, func(r *rig) {
		columns := []sapsim.Column{keyOf("K1", "CHAR", 30), keyOf("K2", "CHAR", 40)}
		for n := range 300 {
			columns = append(columns, plain(fmt.Sprint("FLAG", n), "CHAR", 1, 0))
		}
		flags, match := r.create("ZFLAGS", columns...), &table.Match{Columns: []string{"K1", "K2"}}
		for n := range 120 {
			key := []string{strings.Repeat(id(n), 3), strings.Repeat(id(n), 4)}
			flags.Put(sapsim.Row{"K1": key[0], "K2": key[1], fmt.Sprint("FLAG", 2*n): "X"})
			match.Values = append(match.Values, key)
		}
		q := r.query("ZFLAGS")
		q.Match, q.PageRows = match, 15
		r.exact(q)
	})
}

type cost struct{ calls, served, examined int }

// drain reads a table, and returns what that took of the system.
func (r *rig) drain(q table.Query) cost {
	before, rows := cost{r.sim.TableCalls(), r.sim.RowsServed(), r.sim.RowsExamined()}, 0
	r.check(r.reader.Read(r.Context(), q, func(p table.Page) error {
		rows += strings.Count(string(p.Rows), "\n")
		return nil
	}))
	if want := r.sim.Table(q.Table.Name).Len(); rows != want {
		r.Fatalf("%d rows, want %d", rows, want)
	}
	return cost{r.sim.TableCalls() - before.calls, r.sim.RowsServed() - before.served, r.sim.RowsExamined() - before.examined}
}

func TestCostIsLinear(t *testing.T) {
	for _, p := range orders {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for _, rows := range []int{1500, 12_000} {
				r := newRig(t, p, rows/3)
				q := r.query("VBAP")
				q.Columns, q.PageRows = q.Key, 100
				got, most := r.drain(q), cost{calls: 3 * rows / 100, served: rows * 23 / 10}
				if !p.switches.Old {
					most = cost{calls: rows/100 + 1, served: rows * 102 / 100}
				}
				if t.Logf("%d rows: %+v", rows, got); got.calls > most.calls || got.served > most.served {
					t.Errorf("%d rows took %+v, over %+v", rows, got, most)
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for _, p := range orders {
		for _, rows := range []int{30_000, 120_000} {
			b.Run(fmt.Sprint(p.name, "/", rows), func(b *testing.B) {
				r := newRig(b, p, rows/3)
				q := r.query("VBAP")
				q.PageRows = 2000
				r.drain(q) // the simulator makes its rows at the first read
				var c cost
				for b.Loop() {
					c = r.drain(q)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*rows), "µs/row")
				b.ReportMetric(float64(c.calls), "calls")
				b.ReportMetric(float64(c.served)/float64(rows), "served/row")
			})
		}
	}
}

func TestARowIsNeverAMixOfTwoVersions(t *testing.T) {
	forEach(t, orders, 1, func(r *rig) {
		wide := r.create("ZWIDE", keyOf("ID", "CHAR", 10), plain("A", "CHAR", 400, 0), plain("B", "CHAR", 400, 0), plain("C", "CHAR", 400, 0))
		const rows = 60
		calls, restless := 0, false
		put := func(n int, a, rest string) { wide.Put(sapsim.Row{"ID": id(n), "A": a, "B": rest, "C": rest}) }
		for n := range rows {
			put(n, "0", "0")
		}
		r.sim.OnTableRead(func(string) {
			calls++
			version := fmt.Sprint(calls)
			put(0, version, "only A changes")
			for n := 1; n < rows; n++ {
				if (calls+n)%41 == 0 || restless && n == 1 {
					put(n, version, version)
				}
			}
		})
		q := r.query("ZWIDE")
		q.PageRows = 20
		got := r.read(q)
		if len(got) != rows {
			r.Errorf("%d rows came", len(got))
		}
		for _, row := range got {
			if row[0] != id(0) && (row[1] != row[2] || row[1] != row[3]) {
				r.Errorf("a row was never %q", row)
			}
		}
		restless = true
		if err := r.reader.Read(r.Context(), q, func(table.Page) error { return nil }); !errors.Is(err, errRestless) {
			r.Errorf("got %v, want the restless row refused", err)
		}
	})
}
