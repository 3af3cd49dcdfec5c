package sapsim_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

type tableSwitches = sapsim.TableSwitches

// query is a table read with the delimiter |. Line feeds part the lines of where.
type query struct {
	function, table, fields, where string
	skip, count                    int
	unsorted, etData, noData       bool
}

func (q query) call(t *testing.T, sim *sapsim.Server) (sapsim.Arguments, error) {
	t.Helper()
	flag := map[bool]string{true: "X"}
	in := sapsim.Arguments{Tables: map[string][]map[string]string{}, Scalars: map[string]string{
		"QUERY_TABLE": q.table, "DELIMITER": "|", "ROWSKIPS": fmt.Sprint(q.skip), "ROWCOUNT": fmt.Sprint(q.count),
		"GET_SORTED": flag[!q.unsorted], "USE_ET_DATA_4_RETURN": flag[q.etData], "NO_DATA": flag[q.noData],
	}}
	for name := range strings.FieldsSeq(q.fields) {
		in.Tables["FIELDS"] = append(in.Tables["FIELDS"], map[string]string{"FIELDNAME": name})
	}
	for line := range strings.SplitSeq(q.where, "\n") {
		in.Tables["OPTIONS"] = append(in.Tables["OPTIONS"], map[string]string{"TEXT": line})
	}
	return logOn(t, sim).Call(cmp.Or(q.function, "RFC_READ_TABLE"), in)
}

func logOn(t *testing.T, sim *sapsim.Server) *sapsim.Session {
	t.Helper()
	return must(sim.LogOn(sapsim.Client, sapsim.User, sapsim.Password))(t)
}

// lines returns the rows, or else the name of the exception or the dump.
func (q query) lines(t *testing.T, sim *sapsim.Server) (lines []string) {
	t.Helper()
	out, err := q.call(t, sim)
	if err != nil {
		name, _, _ := strings.Cut(err.Error(), ":")
		return []string{name}
	}
	for _, row := range slices.Concat(out.Tables["DATA"], out.Tables["ET_DATA"], out.Tables[out.Scalars["OUT_TABLE"]]) {
		lines = append(lines, row["WA"]+row["LINE"])
	}
	return lines
}

func (q query) text(t *testing.T, sim *sapsim.Server) string {
	t.Helper()
	return strings.Join(q.lines(t, sim), ";")
}

func edge(n int, fields string) query {
	return query{table: "ZALLTYPES", fields: fields, where: fmt.Sprintf("ID = '%010d'", n)}
}

func (q query) through(function string) query {
	q.function = function
	return q
}

func (q query) inETData() query {
	q.etData = true
	return q
}

func TestTableProfiles(t *testing.T) {
	const sapds, bods = "/SAPDS/RFC_READ_TABLE2", "/BODS/RFC_READ_TABLE2"
	sim := start(t, 10, switches{})
	sim.CreateTable(sapsim.TableSpec{Name: "ZFLOAT", Columns: []sapsim.Column{{Name: "F", Type: "FLTP", Length: 16}}})
	sim.CreateTable(sapsim.TableSpec{Name: "ZLATEKEY", Columns: []sapsim.Column{{Name: "A", Type: "CHAR", Length: 1}, {Name: "K", Type: "CHAR", Length: 1, Key: true}}})
	current, old, variants := tableSwitches{}, tableSwitches{Old: true}, tableSwitches{SAPDS: true}
	first := query{table: "VBAK", fields: "VBELN", where: "VBELN = '0000000001'"}
	for _, c := range []struct {
		switches tableSwitches
		query    query
		want     string
	}{
		{current, edge(1, "PACKED RAW SHORTTEXT LONGSTAMP"), "  250.75-|0A00|\U0001F69A|*260314093000.1234567"},
		{current, edge(1, "UTCSTAMP TIME"), "2026-03-14 09:30:00.9999999|240000"},
		{current, edge(3, "TEXT"), "  leading blanks"},
		{current, edge(4, "FLOAT TINYINTEGER EVENPACKED DECFLOAT16N"), "1.797693135E+308|255|*999|1.000000000E+385"},
		{current, edge(5, "SMALLINTEGER FLOAT"), "*768-|-2.22507386E-308"},
		{current, edge(6, "PACKED FLOAT"), "    0.00 |0.0000000000E+00"},
		{current, edge(7, "ID LONGSTRING SHORTTEXT"), "0000000007||"},
		{current, edge(7, "ID LONGSTRING").inETData(), "0000000007|one|two"},
		{current, edge(1, "RAW PACKED LONGSTAMP").inETData(), "0A00FF00|250,75-|20.260.314.093.000,1234567"},
		{current, edge(4, "PLAININTEGER DATE TIME").inETData(), "2.147.483.647|31.12.9999|23:59:59"},
		{tableSwitches{DecimalPoint: true}, edge(4, "AMOUNT").inETData(), "9,999,999,999,999.99"},
		{current, edge(6, "RAWSTRING").inETData(), "|"},
		{current, query{table: "ZGUIDKEY", fields: "GUID"}, "0050568A1B2C1EDF"},
		{variants, edge(1, "RAW LONGSTAMP").through(sapds), "0A00FF00|20260314093000.1234567"},
		{variants, edge(5, "SMALLINTEGER").through(sapds), "32768-"},
		{variants, edge(4, "LONGSTRING").through(sapds), strings.TrimSpace(strings.Repeat("long ", 51))},
		{variants, first.through(bods), "CALL_FUNCTION_NOT_FOUND"},
		{tableSwitches{BODS: true}, first.through(bods), "0000000001"},
		{current, first.through(sapds), "CALL_FUNCTION_NOT_FOUND"},
		{old, first.through("Z_READ_TABLE"), "0000000001"},
		{old, edge(1, "ID"), "ASSIGN_CASTING_ILLEGAL_CAST"},
		{old, query{table: "ZFLOAT"}, "ASSIGN_BASE_WRONG_ALIGNMENT"},
		{old, query{table: "VBAK", where: "VBELN='1'"}, "SAPSQL_PARSE_ERROR"},
		{old, query{table: "VBAK", where: "AUART = 'TOO LONG'"}, "SAPSQL_DATA_LOSS"},
		{old, query{table: "ZI_STAMPED"}, "TABLE_NOT_AVAILABLE"},
		{current, query{table: "ZI_STAMPED", fields: "ID"}, "0000000001"},
		{current, query{table: "ZI_PARAMETERS"}, "TABLE_NOT_AVAILABLE"},
		{current, query{table: "vbak"}, "TABLE_NOT_AVAILABLE"},
		{current, query{table: "ZSTRUCTURE"}, "TABLE_WITHOUT_DATA"},
		{current, query{table: "ZLATEKEY"}, "SAPSQL_PARSE_ERROR"},
		{current, query{table: "BSEG"}, "DATA_BUFFER_EXCEEDED"},
		{current, query{table: "BSEG", noData: true}, ""},
		{current, query{table: "VBAK", fields: "VBELN", skip: 2, count: 2}, "0000000003;0000000004"},
		{current, query{table: "VBAK", skip: 3, count: 2}, "OPTION_NOT_VALID"},
		{current, query{table: "VBAK", skip: 2, count: 2, unsorted: true}, "OPTION_NOT_VALID"},
		{tableSwitches{OnlyETData: true}, first, ""},
		{tableSwitches{OnlyETData: true}, first.inETData(), "0000000001"},
		{tableSwitches{MostRows: 9}, query{table: "VBAK"}, "TSV_TNEW_PAGE_ALLOC_FAILED"},
		{tableSwitches{DeniedTables: []string{"VBAK"}}, first, "NOT_AUTHORIZED"},
	} {
		sim.SetTableSwitches(c.switches)
		equal(t, fmt.Sprintf("%+v", c.query), c.query.text(t, sim), c.want)
	}

	sim.SetTableSwitches(variants)
	for want, q := range map[string]query{"TBLOUT128": first, "TBLOUT2048": {table: "BSEG"}, "TBLOUT30000": edge(1, "SHORTSTRING")} {
		equal(t, "smallest table", must(q.through(sapds).call(t, sim))(t).Scalars["OUT_TABLE"], want)
	}
	for old, want := range map[bool]bool{false: true, true: false} {
		sim.SetTableSwitches(tableSwitches{Old: old})
		has := slices.ContainsFunc(must(logOn(t, sim).Interface("Z_READ_TABLE"))(t), func(p sapsim.Parameter) bool { return p.Name == "GET_SORTED" })
		equal(t, "GET_SORTED", has, want)
	}
}

func TestOldSystemsReturnArbitraryRows(t *testing.T) {
	sim := start(t, 100, switches{})
	keys, q := column(slices.Collect(sim.Table("VBAK").Rows()), 0), query{table: "VBAK", fields: "VBELN"}
	sorted := func() []string { return slices.Sorted(slices.Values(q.lines(t, sim))) }
	sim.SetTableSwitches(tableSwitches{Old: true})
	equal(t, "in order", slices.IsSorted(q.lines(t, sim)), false)
	equal(t, "all rows", sorted(), keys)
	q.count = 10
	equal(t, "same page twice", slices.Equal(sorted(), sorted()), false)
	sim.SetTableSwitches(tableSwitches{Old: true, LowestKeysFirst: true})
	equal(t, "lowest keys", sorted(), keys[:10])
}

func TestWhere(t *testing.T) {
	sim := start(t, 1, switches{})
	table := sim.CreateTable(sapsim.TableSpec{Name: "ZW", Columns: []sapsim.Column{
		{Name: "MANDT", Type: "CLNT", Length: 3, Key: true}, {Name: "K", Type: "CHAR", Length: 1, Key: true},
		{Name: "T", Type: "CHAR", Length: 10}, {Name: "N", Type: "DEC", Length: 5, Decimals: 2},
	}})
	for _, r := range [][]string{{"a", "it's", "-10"}, {"b", "50%", "-2.5"}, {"c", `5" x`, "9"}, {"d", "", "10"}} {
		table.Put(sapsim.Row{"K": r[0], "T": r[1], "N": r[2]})
	}
	table.Put(sapsim.Row{"MANDT": sapsim.OtherClient, "K": "e"})
	const refused = "OPTION_NOT_VALID"
	for where, want := range map[string]string{
		"": "a;b;c;d", "T = 'it''s'": "a", "t eq ' '": "d", "N < '-2.5'": "a", "N GE 9": "c;d", "N = '2.50-'": "b",
		"K <> 'a' AND N <= '9'": "b;c", "K = 'a' OR K = 'b' AND N > 0": "a", "NOT ( K = 'a' OR K > 'c' )": "b;c",
		"K IN ( 'a', 'd' , 'e' )": "a;d", "K NOT IN ( 'a' )": "b;c;d", "N BETWEEN -3 AND 9 AND K > 'b'": "c",
		"T LIKE '5%'": "b;c", "T LIKE '%#%' ESCAPE '#'": "b", "T NOT LIKE '_t%'": "b;c;d", "T IS NULL": "", "T IS NOT NULL AND K < 'b'": "a",
		"* K = 'a' OR\n K = 'b' \" OR K = 'c'\n OR T = '5\" x'": "b;c",
		fmt.Sprintf("%-72s AND K = 'a'", "K < 'c'"):             "a;b",
		fmt.Sprintf("%72s\nOR K = 'b'", "K = 'a'"):              refused,
		"MANDT = '100'": refused, "K='a'": refused, "(K = 'a')": refused, "K = 'a": refused, "K = 'a' AND": refused,
		"( K = 'a'": refused, "K = 'a' )": refused, "X = 'a'": refused, "K = T": refused, "N LIKE '1%'": refused,
		"K = 'ab'": "SAPSQL_DATA_LOSS", "N = '1000'": "SAPSQL_DATA_LOSS",
	} {
		equal(t, where, query{table: "ZW", fields: "K", where: where}.text(t, sim), want)
	}
}

func TestKeysNarrowTheSearch(t *testing.T) {
	sim := start(t, 5000, switches{})
	for where, rows := range map[string]int{
		"VBELN = '0000002000' AND POSNR = '000020'": 1, "VBELN LIKE '000000200%'": 30,
		"VBELN IN ( '0000000007', '0000004000' )":                                                        6,
		"( VBELN = '0000000007' AND POSNR = '000010' ) OR\n VBELN BETWEEN '0000003001' AND '0000003010'": 31,
		"VBELN > '0000004990' OR ( VBELN = '0000004990' AND POSNR > '000010' )":                          32,
		"NOT VBELN > '0000000002'": 6, "VBELN > '0000000100'": 50, "": 50,
	} {
		for _, unsorted := range []bool{false, true} {
			before := sim.RowsExamined()
			equal(t, where, len(query{table: "VBAP", fields: "VBELN", where: where, count: 50, unsorted: unsorted}.lines(t, sim)), rows)
			if examined := sim.RowsExamined() - before; examined > rows+16 {
				t.Errorf("%s: examined %d rows for %d", where, examined, rows)
			}
		}
	}
	before := sim.RowsExamined()
	query{table: "VBAP", where: "WERKS = 'NONE'"}.lines(t, sim)
	equal(t, "rows of a scan", sim.RowsExamined()-before, 15000)
}

func TestHooksAndFaults(t *testing.T) {
	sim := start(t, 2, switches{})
	q := query{table: "VBAK", fields: "VBELN", where: "VBELN > '0'"}
	sim.OnTableRead(func(table string) { sim.Table(table).Delete("0000000001") })
	sim.FailTableRead(2, sapsim.Dump{ID: "TIME_OUT"})
	equal(t, "reads", []string{q.text(t, sim), q.text(t, sim), q.text(t, sim)}, []string{"0000000002", "TIME_OUT", "0000000002"})
	equal(t, "calls and rows", []int{sim.TableCalls(), sim.RowsServed()}, []int{3, 2})
	equal(t, "request", sim.TableRequests()[0],
		sapsim.TableRequest{Function: "RFC_READ_TABLE", Table: "VBAK", Fields: []string{"VBELN"}, Where: q.where, Sorted: true})
	for range 1000 {
		q.lines(t, sim)
	}
	equal(t, "requests kept", len(sim.TableRequests()), 1000)

	sim.DropTableRead(1)
	_, err := connect(t, sim).conn.Call(t.Context(), "RFC_READ_TABLE", rfc.Params{Fields: texts("QUERY_TABLE", "VBAK")})
	if _, raised := errors.AsType[*rfc.Exception](err); err == nil || raised {
		t.Errorf("got %v, want a lost connection", err)
	}
}

func TestTablesOverTheWire(t *testing.T) {
	sim := start(t, 1, switches{})
	sim.SetTableSwitches(tableSwitches{SAPDS: true})
	client := connect(t, sim)
	in := rfc.Params{Fields: texts("QUERY_TABLE", "ZALLTYPES"), Tables: map[string][]rfc.Fields{
		"FIELDS":  {texts("FIELDNAME", "SHORTTEXT"), texts("FIELDNAME", "RAW")},
		"OPTIONS": {texts("TEXT", "ID = '0000000001'")},
	}}
	out, _ := client.call("RFC_READ_TABLE", in)
	equal(t, "DATA", out.Tables["DATA"][0]["WA"].Text, "\U0001F69A0A00")
	out, _ = client.call("/SAPDS/RFC_READ_TABLE2", in)
	equal(t, "variant", out.Tables["TBLOUT128"][0]["WA"].Text, "\U0001F69A0A00FF00")
	in.Fields["USE_ET_DATA_4_RETURN"] = rfc.Text("X")
	out, _ = client.call("RFC_READ_TABLE", in)
	equal(t, "ET_DATA", out.Tables["ET_DATA"][0]["LINE"].Text, "\U0001F69A0A00FF00")

	out, _ = client.call("DDIF_FIELDINFO_GET", rfc.Params{Fields: texts("TABNAME", "BSEG", "FIELDNAME", "WRBTR")})
	got := []string{out.Fields["DDOBJTYPE"].Text}
	for name := range strings.FieldsSeq("DATATYPE INTTYPE LENG INTLEN DECIMALS REFTABLE REFFIELD KEYFLAG") {
		got = append(got, out.Tables["DFIES_TAB"][0][name].Text)
	}
	equal(t, "dictionary", got, []string{"TRANSP", "CURR", "P", "000013", "000007", "000002", "BKPF", "WAERS", ""})
	equal(t, "unknown", client.raised("DDIF_FIELDINFO_GET", rfc.Params{Fields: texts("TABNAME", "NONE")}), "NOT_FOUND")
}

func TestShippedRatesOverflowTheirSlots(t *testing.T) {
	sim := start(t, 1, switches{})
	for _, name := range []string{"TCURR", "TCURX"} {
		file, err := os.Open("../../../shared/samples/" + name + ".csv")
		if err != nil {
			t.Skip(err)
		}
		if err := errors.Join(sim.Table(name).LoadCSV(file, "001"), file.Close()); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "rows of one client", sim.Table("TCURR").Len(), 392)
	equal(t, "rate", query{table: "TCURR", fields: "UKURS", where: "KURST = 'EURO' AND FCURR = 'ESP' AND TCURR = 'EUR'"}.text(t, sim), "*6.38600-")
	equal(t, "overflows", strings.Count(query{table: "TCURR", fields: "UKURS"}.text(t, sim), "*"), 25)
	equal(t, "decimals", sim.Table("TCURX").Get("JOD")["CURRDEC"], "3")
}
