package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/huffman"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

//go:embed testdata/engines.py
var enginesScript string

// python runs a script in the Python that has the engines: the one beside spark-submit.
func (s *site) python(script string, args ...string) []byte {
	s.Helper()
	python := filepath.Join(filepath.Dir(readback.Peer(s.T, "spark-submit")), "python3")
	// Arrow's threads can abort an interpreter that shuts down in order.
	script += "\nimport os, sys; sys.stdout.flush(); os._exit(0)"
	var stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), python, append([]string{"-c", script}, args...)...)
	cmd.Dir, cmd.Stderr = s.folder, &stderr
	cmd.Env = append(cmd.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost", "PYSPARK_PYTHON="+python)
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %s", err, &stderr)
	}
	return out
}

// enginesAgree checks that some engines make that many reads, each of the simulator's rows.
func (s *site) enginesAgree(reads int, engines ...string) {
	s.Helper()
	var all map[string][]map[string]string
	fixture.Check(s, json.Unmarshal(s.python(enginesScript, append([]string{sapsim.Null}, engines...)...), &all))
	if len(all) != reads {
		s.Fatalf("%q made %d reads, want %d", engines, len(all), reads)
	}
	columns := s.entity.Columns()
	for name, named := range all {
		rows := make([][]string, len(named))
		for i, row := range named {
			for _, column := range columns {
				rows[i] = append(rows[i], row[column])
			}
		}
		s.Log(name)
		s.equalsSimulator(s.asSimulator(rows))
	}
}

func newEngineSite(t *testing.T, targets string) *site {
	readback.Peer(t, "spark-submit")
	s := newSite(t, "ZI_AllTypes", 60)
	s.rewrite("targets:\n", "targets:\n  table: {kind: deltalake, url: tables}\n"+targets)
	return s
}

// rewrite replaces a text in the configuration.
func (s *site) rewrite(old, with string) {
	config, err := os.ReadFile(s.path("spile.yaml"))
	fixture.Check(s, err)
	fixture.Check(s, os.WriteFile(s.path("spile.yaml"), []byte(strings.Replace(string(config), old, with, 1)), 0o600))
}

func (s *site) logFiles(pattern string) []string {
	names, err := filepath.Glob(s.path("tables/e/_delta_log/" + pattern))
	fixture.Check(s, err)
	return names
}

// readsCheckpoint leaves only the log's last version, from which spile must learn that nothing is to do.
func (s *site) readsCheckpoint() {
	s.Helper()
	commits := s.logFiles("*.json")
	last := strings.TrimSuffix(commits[len(commits)-1], "json")
	for _, name := range s.logFiles("0*") {
		if !strings.HasPrefix(name, last) {
			fixture.Check(s, os.Remove(name))
		}
	}
	if s.spile("recover"); len(s.logFiles("*.json")) != 1 {
		s.Fatalf("with no changes, the log has become %q", s.logFiles("*"))
	}
}

func TestEnginesReadEveryType(t *testing.T) {
	readback.Peer(t, "duckdb")
	s := newEngineSite(t, "  drop: {kind: changefiles, url: drop, group_delta_by: date}\n")
	for version := range 11 {
		switch version {
		case 1:
			s.entity.AddColumn(5, "Added")
		case 2:
			s.entity.WidenColumn("Packed")
		case 3:
			s.entity.DropColumn("Language")
		case 4:
			s.spile("reload", "e")
			s.spile("resend", "drop")
		}
		// The first rows hold the edge values, and stay.
		s.entity.Insert()
		s.entity.Update(s.entity.Insert()...)
		s.entity.Delete(fmt.Sprintf("%010d", 20+version))
		s.entity.Update(fmt.Sprintf("%010d", 40+version))
		s.spile("sync")
	}
	// Each text column has a blank, and Spark refuses such a partition.
	s.spile("export", "e", "-o", "parts", "--partition-by", "Date")
	s.enginesAgree(13, "pyarrow", "polars", "deltalake", "spark")

	var cells []string
	for _, c := range s.query("SELECT [column_name, column_type] FROM (DESCRIBE FROM 'out/e.parquet')") {
		cells = append(cells, spelt(`"`+c[0]+`"`, c[1]))
	}
	for _, from := range []string{
		"read_parquet('parts/**/*.parquet', hive_types_autocast = false)",
		`read_parquet('drop/e/**/*.parquet', union_by_name = true)
		QUALIFY row_number() OVER (PARTITION BY ID ORDER BY __sequence_number DESC) = 1 AND __operation_type IN ('L', 'I', 'U')`,
	} {
		s.equalsSimulator(s.asSimulator(s.query("SELECT [" + strings.Join(cells, ", ") + "] FROM " + from)))
	}

	own := s.logFiles("*.checkpoint.parquet")[0]
	fixture.Check(t, os.Remove(own))
	parts, err := filepath.Glob(s.path("checkpoint/*.parquet"))
	fixture.Check(t, err)
	for i, part := range parts {
		fixture.Check(t, os.Rename(part, fmt.Sprintf("%s.%010d.%010d.parquet", strings.TrimSuffix(own, ".parquet"), i+1, len(parts))))
	}
	s.readsCheckpoint()
}

// Only a page of thousands of amounts becomes a frame of ours.
func TestEnginesReadLargePages(t *testing.T) {
	readback.Peer(t, "spark-submit")
	s := newSite(t, "I_SalesOrder", 6000)
	s.spile("sync")
	file, err := os.ReadFile(s.path("out/e.parquet"))
	if fixture.Check(t, err); !bytes.Contains(file, new(huffman.Coder).Append(nil, []byte{0})[:6]) {
		t.Error("no page has only Huffman coding")
	}
	s.enginesAgree(3, "snapshot")
}

func TestADeltaTableOutlivesWhatDeltaRsDoesToIt(t *testing.T) {
	s := newEngineSite(t, "")
	const open = "from deltalake import *\nt = DeltaTable('tables/e')\n"
	s.spile("sync")
	for _, script := range []string{
		// delta-rs cannot write its own statistics of the widest decimals.
		`t.alter.set_table_properties({"delta.dataSkippingNumIndexedCols": "1"}); t.delete("Currency = 'JPY'")`,
		`write_deltalake(t, t.to_pyarrow_table(), mode="append"); t.optimize.compact(); t.create_checkpoint()
t.vacuum(0, dry_run=False, enforce_retention_duration=False)`,
		`t.alter.add_columns(Field("Theirs", "long")); t.alter.set_column_metadata("ID", {"comment": "kept"})`,
		`t.restore(t.version() - 3)`,
	} {
		s.python(open + script)
		s.spile("recover")
		s.enginesAgree(2, "deltalake")
		if strings.Contains(script, "Theirs") {
			s.python(open + `fields = {f.name: f for f in t.schema().fields}
assert "Theirs" not in fields and fields["ID"].metadata == {"comment": "kept"} and len(t.metadata().configuration) == 2`)
		}
	}
	s.python(open + "t.create_checkpoint()")
	s.readsCheckpoint()
}

func TestDeltaRsReadsATimeAsMicroseconds(t *testing.T) {
	s := newEngineSite(t, "")
	s.rewrite("{object:", "{time_as: time, object:")
	s.spile("sync")
	got := s.python(`import deltalake; print(deltalake.DeltaTable("tables/e").to_pyarrow_table().sort_by("ID")["Time"][3])`)
	if strings.TrimSpace(string(got)) != "86399000000" {
		t.Errorf("23:59:59 is %s", got)
	}
}
