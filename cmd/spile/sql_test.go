//go:build !lite

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/spile-agent/spile/internal/testpg"
)

// TestScriptOnPostgreSQL has $URL and $PASSWORD, and the command sql TEXT, which takes the last output for the text stdout.
func TestScriptOnPostgreSQL(t *testing.T) {
	db := testpg.New(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/postgres",
		Setup: func(env *testscript.Env) error {
			env.Setenv("URL", db.URL)
			env.Setenv("PASSWORD", db.Password)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "parquet": printParquet,
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				if args[0] == "stdout" {
					args[0] = ts.ReadFile("stdout")
				}
				ts.Check(db.Run(t.Context(), args...))
			},
		},
	})
}
