package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

// query returns the rows of a query whose one column is a list of texts.
func (s *site) query(sql string) (rows [][]string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), readback.Peer(s.T, "duckdb"), "-no-init", "-bail", "-noheader", "-list", ":memory:",
		"SET TimeZone = 'UTC'; SELECT to_json(list(cells)) FROM ("+sql+") AS result(cells)")
	cmd.Dir = s.folder
	out, err := cmd.CombinedOutput()
	if err != nil || json.Unmarshal(out, &rows) != nil {
		s.Fatalf("%s\n%v: %.2000s", sql, err, out)
	}
	return rows
}

// spelt is an expression for a column's cells as the simulator spells them.
func spelt(column, sqlType string) string {
	text := column + "::VARCHAR"
	switch {
	case strings.HasPrefix(sqlType, "DECIMAL"):
		text = `regexp_replace(` + text + `, '(\.\d*[1-9])0+$|\.0+$', '\1')`
	case sqlType == "DOUBLE":
		text = `regexp_replace(` + text + `, '\.0$', '')`
	case sqlType == "BLOB":
		text = "hex(" + column + ")"
	case strings.HasPrefix(sqlType, "TIMESTAMP"):
		text = "strftime(make_timestamp(epoch_us(" + column + ")), '%Y-%m-%dT%H:%M:%S.%fZ')"
	}
	return "coalesce(" + text + ", '" + sapsim.Null + "')"
}

func TestDuckDBReadsEveryType(t *testing.T) {
	readback.Peer(t, "duckdb")
	s := newSite(t, "ZI_AllTypes", 1500)
	s.spile("sync")
	columns := s.query("SELECT [column_name, column_type] FROM (DESCRIBE FROM 'out/e.parquet')")
	types, cells := map[string]string{}, []string{}
	for _, c := range columns {
		types[c[0]] = c[1]
		cells = append(cells, spelt(`"`+c[0]+`"`, c[1]))
	}
	for name, want := range map[string]string{
		"Text": "VARCHAR", "NumericText": "VARCHAR", "TinyInteger": "INTEGER", "BigInteger": "BIGINT", "Packed": "DECIMAL(9,2)", "EvenPacked": "DECIMAL(5,0)",
		"WidePacked": "DECIMAL(23,2)", "Amount": "DECIMAL(18,3)", "WideAmount": "DECIMAL(26,3)", "DomainStamp": "TIMESTAMP WITH TIME ZONE",
		"UtcStamp": "TIMESTAMP WITH TIME ZONE", "Float": "DOUBLE", "FixedDecfloat34": "DECIMAL(31,6)", "Decfloat34N": "VARCHAR", "Date": "DATE", "Time": "VARCHAR", "Raw": "BLOB",
	} {
		if types[name] != want {
			t.Errorf("%s is %s, want %s", name, types[name], want)
		}
	}
	for _, codec := range []string{"zstd", "snappy", "gzip", "none"} {
		s.spile("export", "e", "-o", "small.parquet", "--compression", codec, "--row-group-rows", "3")
		s.equalsSimulator(s.asSimulator(s.query("SELECT [" + strings.Join(cells, ", ") + "] FROM 'small.parquet'")))
	}
	s.equalsSimulator(s.asSimulator(s.query("SELECT [" + strings.Join(cells, ", ") + "] FROM 'out/e.parquet'")))

	// Each filter is answered twice: from the file, where DuckDB skips row
	// groups by their statistics, and from a copy of all its rows.
	var filters []string
	for _, c := range columns {
		conditions := []string{"IS NULL", "IS NOT NULL"}
		picks := s.query(fmt.Sprintf(`SELECT [min(%q)::VARCHAR, quantile_disc(%[1]q, 0.5)::VARCHAR, max(%[1]q)::VARCHAR] FROM (FROM 'small.parquet' OFFSET 0)`, c[0]))[0]
		for i, operator := range []string{"<=", "<", ">="} {
			value := "'" + strings.ReplaceAll(picks[i], "'", "''") + "'::" + c[1]
			conditions = append(conditions, operator+" "+value, "= "+value)
		}
		for _, condition := range conditions {
			filters = append(filters, fmt.Sprintf(`SELECT [$$%s$$, count(*)::VARCHAR, (SELECT count(*) FILTER (%[1]s) FROM copy)::VARCHAR] FROM 'small.parquet' WHERE %[1]s`, `"`+c[0]+`" `+condition))
		}
	}
	for some := range slices.Chunk(filters, 100) {
		for _, row := range s.query("WITH copy AS MATERIALIZED (FROM 'small.parquet') " + strings.Join(some, " UNION ALL ")) {
			if row[1] != row[2] {
				t.Errorf("%.200s finds %s rows, want %s", row[0], row[1], row[2])
			}
		}
	}
	if got := s.query("SELECT [ID] FROM 'small.parquet' WHERE WidePacked < 0 AND ID <= '0000000002'"); len(got) != 1 || got[0][0] != "0000000001" {
		t.Errorf("the negative wide decimal is found as %v", got)
	}
}

// asSimulator puts rows in key order, and spells DuckDB's floats as Go does.
func (s *site) asSimulator(rows [][]string) [][]string {
	slices.SortFunc(rows, slices.Compare)
	column := slices.Index(s.entity.Columns(), "Float")
	if column < 0 {
		return rows
	}
	for _, row := range rows {
		var f float64
		if _, err := fmt.Sscan(row[column], &f); err == nil {
			row[column] = fmt.Sprint(f)
		}
	}
	return rows
}

func TestDuckDBReadsTimesOnRequest(t *testing.T) {
	readback.Peer(t, "duckdb")
	for timeAs, want := range map[string][]string{"time": {"TIME", "23:59:59.999"}, "micros": {"BIGINT", "86400000000"}} {
		t.Run(timeAs, func(t *testing.T) {
			s := newSite(t, "ZI_AllTypes", 10)
			s.rewrite("{object:", "{time_as: "+timeAs+", object:")
			s.spile("sync")
			if got := s.query(`SELECT [typeof("Time"), "Time"::VARCHAR] FROM 'out/e.parquet' LIMIT 1`)[0]; !slices.Equal(got, want) {
				t.Errorf("24:00:00 is %q, want %q", got, want)
			}
		})
	}
}

func TestDuckDBReadsEachPartitionValueAsItself(t *testing.T) {
	readback.Peer(t, "duckdb")
	t.Parallel()
	s := &site{T: t, folder: t.TempDir()}
	values := []string{"", "A/B", "..", "NULL", "null", "__HIVE_DEFAULT_PARTITION__", " a=b%41?+", "é\\", "0010"}
	for i := len(values); i < 3000; i++ {
		values = append(values, fmt.Sprint("p", i))
	}
	var body strings.Builder
	for i, value := range values {
		fmt.Fprintf(&body, "%d,%s,\n%d,%[2]s,\n", i, value, i+len(values))
	}
	quoted, err := json.Marshal(body.String())
	fixture.Check(t, err)
	fixture.Check(t, writeNew(s.path("spile.yaml"), "connections: {r: {kind: replay, path: .}}\nentities: {e: {connection: r, object: in, key: ID}}"))
	fixture.Check(t, writeNew(s.path("in/1.json"), `{"Attributes":{"message.lastBatch":true,"ABAP":{"Fields":`+
		`[{"Name":"ID","Kind":"I"},{"Name":"PART","Kind":"g"},{"Name":"DAY","Kind":"D"}]}},"Body":`+string(quoted)+`}`))
	s.spile("sync")
	s.spile("export", "e", "-o", "parts", "--partition-by", "part,day")

	files, _ := filepath.Glob(s.path("parts/*/*/*"))
	got := s.query("SELECT [coalesce(PART, '" + sapsim.Null + "'), (DAY IS NULL)::VARCHAR] FROM 'parts/**/*.parquet' ORDER BY ID")
	if len(files) != len(values) || len(got) != 2*len(values) {
		t.Fatalf("%d files hold %d rows", len(files), len(got))
	}
	for i, row := range got {
		if want := values[i%len(values)]; row[0] != want || row[1] != "true" {
			t.Errorf("partition %q and a null read back as %q", want, row)
		}
	}
}
