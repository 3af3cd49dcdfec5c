package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kinds"
)

// Loading a configuration connects to nothing and runs no command.
func FuzzConfig(f *testing.F) {
	f.Add(strings.ReplaceAll(goodConfig, "${TEST_USER}", "SPILE"))
	f.Add(`memory: 64MiB
connections:
  gateway: {kind: odata, url: "https://sap.invalid/odata", client: 100, user: U, password_env: P, window: "22:00-06:00"}
  recorded: {kind: replay, path: packages}
defaults: &usual
  connection: gateway
  max_delete: 10%
entities:
  a: {<<: *usual, object: SERVICE/Set, capture: compare, key: [A, B], reconcile: off}
  b: {connection: recorded, object: B, key: none, targets: [lake]}
targets:
  lake: {kind: snapshot, url: out, compression: gzip}
`)
	f.Add("connections: &all\n  a: *all\n")
	path := filepath.Join(f.TempDir(), "spile.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		// These keys would have a file read, or a library loaded, that the fuzzer names.
		if lower := strings.ToLower(text); strings.Contains(lower, "_file") || strings.Contains(lower, "library") {
			t.Skip()
		}
		fixture.Check(t, os.WriteFile(path, []byte(text), 0o600))
		var config *agent.Config
		var err error
		fixture.Bounded(t, len(text), func() { config, err = agent.LoadConfig(path, kinds.All()) })
		if err != nil {
			if !errors.Is(err, agent.ErrUsage) {
				t.Fatalf("the error is no usage error: %v", err)
			}
			return
		}
		for _, e := range config.Entities {
			if e.Source == nil || !filepath.IsLocal(e.Name) || strings.ContainsAny(e.Name, `/\`) {
				t.Fatalf("entity %q was taken, with the source %v", e.Name, e.Source)
			}
		}
	})
}
