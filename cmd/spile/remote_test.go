//go:build !lite

package main

import (
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/teststore"
	"github.com/spile-agent/spile/target/folder"
)

func TestExportToURL(t *testing.T) {
	teststore.Each(t, func(t *testing.T, server *teststore.Server) {
		at := server.Folder(server.Address)
		t.Run("script", func(t *testing.T) {
			testscript.Run(t, testscript.Params{Dir: "testdata/remote", Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"exits": exits, "package": writePackage,
			}, Setup: func(env *testscript.Env) error {
				for name, value := range at.Environment {
					env.Setenv(name, value)
				}
				env.Setenv("FILE", at.Bare("all%20rows.parquet"))
				env.Setenv("PARTS", at.Bare("parts"))
				return nil
			}})
		})
		want := []string{"all rows.parquet", "parts/Note=/part-0.parquet", "parts/Note=A%2FB/part-0.parquet"}
		if got := server.Names(t, at.Path); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("the folder has %q, want %q", got, want)
		}
		f, err := at.Open(t)
		fixture.Check(t, err)
		data, err := folder.ReadAll(t.Context(), f, want[0])
		fixture.Check(t, err)
		if table, err := readback.Parse(data); err != nil || len(table.Rows) != 3 {
			t.Fatalf("the file has %v (%v)", table, err)
		}
	})
}
