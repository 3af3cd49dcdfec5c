package rfctable

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source/table"
)

func TestWhere(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem}, 1, func(r *rig) {
		things := r.create("ZTHINGS", keyOf("ID", "CHAR", 1), plain("C", "CHAR", 3, 0), plain("N", "NUMC", 4, 0), plain("D", "DATS", 8, 0),
			plain("T", "TIMS", 6, 0), plain("P", "DEC", 5, 2), plain("I", "INT1", 3, 0), plain("U", "UTCL", 27, 0),
			sapsim.Column{Name: "S", Type: "DEC", Length: 21, Decimals: 7, Domain: "TZNTSTMPL"})
		things.Put(sapsim.Row{"ID": "a", "D": "00000000", "T": "000000"})
		things.Put(sapsim.Row{"ID": "b", "C": "abc", "N": "0120", "D": "20260314", "T": "081500", "P": "-2.50", "I": "7", "U": "20260314093000.1234567", "S": "20260314093000.1234567"})
		things.Put(sapsim.Row{"ID": "c", "C": "abd", "N": "1200", "D": "        ", "T": "      ", "P": "999.99", "I": "255", "U": "20270101000000.0", "S": "20270101000000.0"})
		q := r.query("ZTHINGS")
		for where, want := range map[string]string{
			"C = 'abc'": "b", "C = ''": "a", "C = 'abcd'": "", "C <> 'abcd'": "abc", "C > 'abcd'": "c", "C >= 'abcd'": "c", "C < 'abcd'": "ab",
			"N = '0120'": "b", "N = '120'": "", "N >= '12'": "c", "N <= '12'": "ab", "N = '01200'": "",
			"D = '2026-03-14'": "b", "D >= '20260314'": "b", "D < '2026-03-14'": "ac", "D is null": "ac", "D is not null": "b",
			"T > '08:14:59'": "b", "T = '081500'": "b", "T is null": "c", "T = 29700000000": "b",
			"P = -2.5": "b", "P > -2.505": "abc", "P < -2.495": "b", "P = 0.001": "", "P < 100000": "abc", "P >= 100000": "", "P > -100000": "abc",
			"I > 300": "", "I >= -1": "abc", "I <> 7.5": "abc", "I is null": "", "I is not null": "abc",
			"S > '2026-03-14T09:30:00.123456Z'": "bc", "S <= '20260314093000.1234567'": "ab", "S is null": "a", "S is not null": "bc",
			"U > '2026-03-14T09:30:00.123456Z'": "bc", "U = '2026-03-14 09:30:00.1234567'": "b", "U is null": "a", "U is not null": "bc",
			"(C = 'abc' or I = 255) and P > 0": "c", "C = 'abc' or I = 255 and P > 0": "bc",
		} {
			q.Where = r.parse(where)
			pages, err := r.pages(q)
			var got []string
			for _, row := range r.typed(q, pages...) {
				got = append(got, row[0])
			}
			if slices.Sort(got); strings.Join(got, "") != want || err != nil {
				r.Errorf("%s: got %q and %v, want %q", where, got, err, want)
			}
		}
		q.Where = r.parse("P = 'secret'")
		if err := r.fails(q, "column P", "not of its type"); strings.Contains(err, "secret") {
			r.Errorf("the error quotes a value: %v", err)
		}
	})
}

// The simulator has no NULL, so this is checked on the text.
func TestNullCountsAsInitial(t *testing.T) {
	o := &object{columns: []*column{{name: "C", kind: chars, nullable: true, ABAPField: record.ABAPField{DataType: "CHAR", Length: 3}}}}
	for op, want := range map[filter.Op]string{
		filter.Eq: " C = 'x'", filter.Gt: " C > 'x'", filter.Ne: " C <> 'x' OR C IS NULL", filter.Le: " C <= 'x' OR C IS NULL",
	} {
		got, err := o.exactly(&filter.Expr{Op: op, Column: "c", Value: "x"})
		if err != nil || !slices.Equal(got.lines(), []string{want}) {
			t.Errorf("got %q and %v, want %q", got.lines(), err, want)
		}
	}
}

func TestHint(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem}, 60, func(r *rig) {
		q := r.query("VBAK")
		// What SAP cannot be asked is left out, and the rest still holds.
		q.Hint = r.parse("VKORG = '1000' and NETWR > 999999999 and BSTNK <> 'a\nb' and (AUART = 'TA' or NOSUCH = 1)")
		r.same(r.read(q), r.truth(q, func(cell func(string) string) bool { return cell("VKORG") == "1000" }))
		q.Hint = &filter.Expr{Op: filter.Or}
		for n := range 2000 {
			q.Hint.Terms = append(q.Hint.Terms, equal("VBELN", id(n)))
		}
		r.exact(q)
		q.Hint, q.Where = nil, r.parse("NETWR > 5")
		r.fails(q, "column NETWR", "`amounts: stored`")
	})
}

func TestMatchOfAnySize(t *testing.T) {
	forEach(t, orders, 300, func(r *rig) {
		q := r.query("VBAP")
		q.PageRows, q.Match = 100, &table.Match{Columns: []string{"POSNR", "VBELN"}}
		if got := r.read(q); len(got) > 0 {
			r.Errorf("%d rows match nothing", len(got))
		}
		for n := range 6000 {
			q.Match.Values = append(q.Match.Values, []string{[]string{"000010", "000030"}[n/3000], id(n % 1500)})
		}
		q.Match.Values = append(q.Match.Values, []string{"000020", id(1) + "too long"})
		q.Where = r.parse("WERKS <> '1100'")
		r.same(r.read(q), r.truth(q, func(cell func(string) string) bool { return cell("POSNR") != "000020" && cell("WERKS") != "1100" }))
	})
}

var hostile = []string{
	"", "'", "''", "' OR K <> '", "x' OR 'a' = 'a", `"`, `a" OR`, "*", " leading", "`", "%", "_", "#", "(", ")", "|", "~", "a,b", "\U0001F69A", "ü",
	"line\nfeed", "nul\x00l", "nul\x00m", "tab\t", strings.Repeat("'", 34), strings.Repeat("'", 35), strings.Repeat("x", 69), strings.Repeat("x", 70),
	strings.Repeat("x", 90), strings.Repeat("\U0001F69A", 35), strings.Repeat("y", 67) + "  z",
}

func TestHostileLiterals(t *testing.T) {
	forEach(t, append(slices.Clone(orders), oldVariant), 1, func(r *rig) {
		texts := r.create("ZTEXTS", keyOf("K", "CHAR", 90), keyOf("N", "NUMC", 6), plain("A", "CHAR", 300, 0), plain("B", "CHAR", 300, 0))
		var keys [][]string
		for _, k := range hostile {
			for _, n := range []string{"000012", "  12  "} {
				texts.Put(sapsim.Row{"K": k, "N": n, "A": k, "B": k})
				keys = append(keys, []string{k, n})
			}
		}
		q := r.query("ZTEXTS")
		q.PageRows = 8
		r.exact(q)
		for _, key := range keys {
			q.Match = &table.Match{Columns: q.Key, Values: [][]string{key}}
			r.same(r.read(q), [][]string{{key[0], key[1], key[0], key[0]}})
		}
		q.Match.Values = keys
		r.exact(q)
		q.Match = nil
		for _, k := range append(slices.Clone(hostile), strings.Repeat("x", 91)) {
			q.Where = equal("A", k)
			if pages, err := r.pages(q); err == nil {
				r.same(r.typed(q, pages...), r.truth(q, func(cell func(string) string) bool { return cell("A") == k }))
			} else if r.says(err, "column A", "cannot be written"); len(k) < 35 && !strings.ContainsAny(k, "\n\t\x00") {
				r.Errorf("%q is refused", k)
			}
		}
		if r.sim.Logons() != 1 {
			r.Errorf("%d dumps", r.sim.Logons()-1)
		}
	})
}

// FuzzWhere reads OPTIONS back as ABAP would, line by line.
func FuzzWhere(f *testing.F) {
	for _, s := range append(slices.Clone(hostile), "-1e9999", "2026-03-14T09:30:00Z", "0A0", "12.50-") {
		f.Add(s, uint8(len(s)))
	}
	var columns []*column
	for _, spec := range []string{"CHAR C 3 0", "CHAR C 90 0", "NUMC N 6 0", "DATS D 8 0", "TIMS T 6 0", "DEC P 9 5", "INT2 s 5 0", "RAW X 4 0",
		"UTCL p 27 0", "FLTP F 16 16", "D16N a 16 0", "D34D e 31 6", "SSTR g 20 0"} {
		s := strings.Fields(spec)
		columns = append(columns, columnOf(rfc.Fields{
			"FIELDNAME": rfc.Text("COL"), "DATATYPE": rfc.Text(s[0]), "INTTYPE": rfc.Text(s[1]), "LENG": rfc.Text(s[2]), "DECIMALS": rfc.Text(s[3]),
		}))
	}
	syntax := strings.Fields("COL = <> < <= > >= LIKE IN ( ) , AND OR IS NULL")
	f.Fuzz(func(t *testing.T, value string, pick uint8) {
		for _, c := range columns {
			test, err := c.test([]filter.Op{filter.Eq, filter.Ne, filter.Lt, filter.Le, filter.Gt, filter.Ge}[pick%6], value)
			if err != nil {
				test = condition{}
			}
			for _, line := range and(test, c.like(value), test).lines() {
				if len(utf16.Encode([]rune(line))) > optionLine || line[0] != ' ' || strings.ContainsAny(line, "\x00\n\r") {
					t.Fatalf("the line %q", line)
				}
				pieces := strings.Split(line, "'")
				if len(pieces)%2 == 0 {
					t.Fatalf("a literal does not end in %q", line)
				}
				literal := 0
				for i, piece := range pieces {
					if i%2 == 1 || piece == "" {
						literal += max(units(piece), 1-i%2)
						continue
					}
					if c.kind <= daytime && literal > c.Length+1 {
						t.Fatalf("%s: a literal is too long in %q", c.sourceType(), line)
					}
					literal = 0
					if i := slices.IndexFunc(strings.Fields(piece), func(word string) bool { return !slices.Contains(syntax, word) }); i >= 0 {
						t.Fatalf("a value became syntax in %q", line)
					}
				}
			}
		}
	})
}

// FuzzSlots writes two texts as ABAP would, and reads them back. Any other line must not panic.
func FuzzSlots(f *testing.F) {
	for _, s := range hostile {
		f.Add(s, "next", uint8(0))
	}
	f.Add("*6.38600-", "04.03.2026", uint8(3))
	f.Fuzz(func(t *testing.T, a, b string, spare uint8) {
		for k := range bytesOf + 1 {
			c := &column{kind: k, ABAPField: record.ABAPField{Length: map[kind]int{date: 8, daytime: 6}[k], Decimals: int(spare % 4)}}
			_, _ = cutSlots([]*column{c}, reply{[]rfc.Fields{{"LENGTH": rfc.Int(int(spare))}}, []string{a}})
			c.readings(b)
		}
		var got reply
		var columns []*column
		var slots, want []string
		offset := 0
		for _, s := range []string{string([]rune(a)), string([]rune(b))} {
			width := len(utf16.Encode([]rune(s))) + int(spare)
			columns = append(columns, &column{kind: chars, ABAPField: record.ABAPField{Length: width}})
			got.fields = append(got.fields, rfc.Fields{"OFFSET": rfc.Int(offset), "LENGTH": rfc.Int(width)})
			slots, want = append(slots, s+strings.Repeat(" ", int(spare))), append(want, strings.TrimRight(s, " "))
			offset += width + 1
		}
		got.lines = []string{strings.TrimRight(strings.Join(slots, "|"), " ")}
		if rows, err := cutSlots(columns, got); err != nil || !slices.Equal(rows[0], want) {
			t.Errorf("got %q and %v, want %q", rows, err, want)
		}
	})
}
