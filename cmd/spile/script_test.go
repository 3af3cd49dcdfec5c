package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// killVariable makes the test's spile kill itself once it has spilled a package of that phase.
const killVariable = "KILL_AFTER_SPILL"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"spile": func() {
		p := newProgram()
		p.afterSpill = func(h source.Header) {
			if string(h.Phase) == os.Getenv(killVariable) {
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill()
				select {}
			}
		}
		os.Exit(p.run(os.Args))
	}})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"exits": exits, "package": writePackage, "parquet": printParquet, "grow": grow, "simulator": simulator,
	}})
}

// simulator starts one, and sets $URL, $PORT and $PASSWORD.
func simulator(ts *testscript.TestScript, _ bool, _ []string) {
	sim, err := sapsim.Start(sapsim.Options{Seed: 1, Rows: 50})
	ts.Check(err)
	ts.Defer(func() { ts.Check(sim.Close()) })
	ts.Setenv("URL", sim.ODataURL())
	ts.Setenv("PORT", fmt.Sprint(sim.Port()))
	ts.Setenv("PASSWORD", sapsim.Password)
}

// exits CODE ARG... runs spile and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec("spile", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// package [-last] [-fields NAME:KIND,...] FILE ROW... writes an envelope. Its
// key is the first field.
func writePackage(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("package", flag.ContinueOnError)
	last, list := flags.Bool("last", false, ""), flags.String("fields", "Id:C,Note:C,Amount:P,Day:D", "")
	ts.Check(flags.Parse(args))
	var fields, metadata []string
	for i, field := range strings.Split(*list, ",") {
		name, kind, _ := strings.Cut(field, ":")
		fields = append(fields, fmt.Sprintf(`{"Name":%q,"Kind":%q,"Length":8,"Decimals":2}`, strings.ToUpper(name), kind))
		metadata = append(metadata, fmt.Sprintf(`{"Field":{"ColumnName":%q,"IsKeyField":%v}}`, name, i == 0))
	}
	body, err := json.Marshal(strings.Join(flags.Args()[1:], "\n"))
	ts.Check(err)
	path := ts.MkAbs(flags.Arg(0))
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	ts.Check(os.WriteFile(path, fmt.Appendf(nil,
		`{"Encoding":"csv","Wireformat":%q,"Attributes":{"message.lastBatch":%v,"metadata":[%s],`+
			`"ABAP":{"Kind":"Table","Fields":[%s,{"Name":"/1DH/OPERATION","Kind":"C"}]}},"Body":%s}`,
		envelope.Wireformat, *last, strings.Join(metadata, ","), strings.Join(fields, ","), body), 0o644))
}

// parquet FILE prints a file's columns and rows, and its footer as errors.
func printParquet(ts *testscript.TestScript, _ bool, args []string) {
	table, err := readback.Parse([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	for _, row := range append([][]string{table.Columns}, table.Rows...) {
		fmt.Fprintln(ts.Stdout(), strings.Join(row, "|"))
	}
	for _, label := range table.File.Metadata().KeyValueMetadata {
		fmt.Fprintf(ts.Stderr(), "%s=%s\n", label.Key, label.Value)
	}
	for _, g := range table.File.Metadata().RowGroups {
		fmt.Fprintf(ts.Stderr(), "row group of %d in %v\n", g.NumRows, g.Columns[0].MetaData.Codec)
	}
}

// grow FILE makes a file one byte longer than a package may be.
func grow(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), source.MaxPackageSize+1))
}
