package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

const rfcKeys = `kind: rfc
    driver: builtin
    params: {ashost: sap.example.com, sysnr: 00, client: 010, user: "${TEST_USER}"}`

const goodConfig = `connections:
  s4:
    ` + rfcKeys + `
    password_env: SAP_PASSWORD
defaults: &usual
  quiet_period: 5s
entities:
  orders:
    connection: s4
    object: I_SalesOrder
    subscriber: 007
    key: [SalesOrder]
    time_as: micros
targets:
  lake: {kind: snapshot, url: out}
`

func load(t *testing.T, text string) (*agent.Config, error) {
	t.Setenv("TEST_USER", "SPILE")
	path := filepath.Join(t.TempDir(), "spile.yaml")
	fixture.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return agent.LoadConfig(path, kinds.All())
}

func TestAConfigurationAsPeopleSaveIt(t *testing.T) {
	want := source.Settings{
		Object: "I_SalesOrder", Key: []string{"SalesOrder"}, TimeOfDay: record.TimeMicros, Subscriber: "007",
		PrepareTimeout: 30 * time.Minute, QuietPeriod: 5 * time.Second, RoundLimit: 30 * time.Minute, PackageBytes: 8 << 20,
	}
	var utf16 strings.Builder
	for _, c := range []byte(goodConfig) {
		utf16.Write([]byte{c, 0})
	}
	for name, text := range map[string]string{
		"clean":         goodConfig,
		"CRLF and BOM":  "\uFEFF" + strings.ReplaceAll(goodConfig, "\n", "\r\n"),
		"UTF-16":        "\xFF\xFE" + utf16.String(),
		"markers":       "---\n" + goodConfig + "---\n",
		"another case":  strings.NewReplacer("kind: rfc", "Kind: RFC", "ashost", "ASHOST", "connection: s4", "CONNECTION: S4", "micros", "Micros", "5s", "5S").Replace(goodConfig),
		"merge, blanks": strings.Replace(goodConfig, "    key: [SalesOrder]", "    <<: *usual\n    key: SalesOrder\n    load:", 1),
	} {
		config, err := load(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		e := config.Entities[0]
		if diff := cmp.Diff(want, e.Settings); diff != "" || len(e.Targets) != 1 || e.Source.Origin()["client"] != "010" {
			t.Errorf("%s: targets %v, origin %v, settings (-want +got):\n%s", name, e.Targets, e.Source.Origin(), diff)
		}
	}
}

func TestAMistakeNamesItsLineAndTheWayOut(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"subscriber:", "subscribr:", `spile.yaml:13: unknown key "subscribr" in entity "orders"; did you mean "subscriber"?`},
		{"quiet_period: 5s", "quiet_period: 5", `spile.yaml:8: quiet_period: "5" is not a time`},
		{"    time_as: micros", "    Object: X", `spile.yaml:15: "Object" is given twice`},
		{"time_as: micros", "package_rows: 0", "from 1 to 1000000"},
		{"time_as: micros", "max_delete: lots", "from 0% to 100%"},
		{"time_as: micros", "targets: [lak]", `no target "lak"; did you mean "lake"?`},
		{"time_as: micros", "time_as: [a]", "must be a single value"},
		{"connection: s4", "connection: s5", `spile.yaml:11: connection: "s5" is not known; did you mean "s4"?`},
		{"    connection: s4\n", "", `needs the key "connection"`},
		{"    object: I_SalesOrder\n", "", `needs the key "object"`},
		{"orders:", "../orders:", "entity name"},
		{"007", strings.Repeat("X", 31), "at most 30"},
		{"targets:\n", "  again: {connection: s4, object: X, subscriber: 007}\ntargets:\n", `shares the subscriber "007" in sap.example.com`},
		{"kind: rfc", "kind: soap", "known are odata, replay, rfc"},
		{"driver: builtin", "driver: gorfc", "known are builtin, sdk"},
		{"driver: builtin", "driver: builtin\n    library: x", "loads no `library`"},
		{"driver: builtin", "driver: builtin\n    window: 22-6", "is not a window such as"},
		{"driver: builtin", "driver: builtin\n    window: Mo-Fr 22:00-06:00", "is not a window such as"},
		{"driver: builtin", "driver: builtin\n    window: 22:00-06:00 Mars/Base", "unknown time zone"},
		{"driver: builtin", "driver: builtin\n    max_connections: 0", "from 1 to 100"},
		{"time_as: micros", "reconcile: weekly", "is not a time"},
		{"time_as: micros", "load: delta\n    reader: pipeline\n    capture: compare", "takes only changes"},
		{"time_as: micros", "filter: Plant eq", "spile.yaml:15: filter: it ends where a value"},
		{"time_as: micros", "pseudonymize: [A]", "needs a top-level secret_env"},
		{"time_as: micros", "columns: []", "`columns` is empty"},
		{"time_as: micros", "rename: {A: ''}", "gives a no name"},
		{"key: [SalesOrder]", "key: none\n    deletes: stage", "must be apply"},
		{"time_as: micros", "capture: odp", `no capture method "odp"; known are pipeline and compare`},
		{"key: [SalesOrder]", "key: None\n    capture: pipeline", "cannot go with `key: none`"},
		{rfcKeys, "kind: odata\n    user: U\n    url: https://sap.example.com", "must be SERVICE/EntitySet"},
		{rfcKeys, "kind: odata\n    user: U\n    url: http://sap.example.com", "`insecure: true`"},
		{rfcKeys, "kind: odata\n    user: U\n    url: https://U:hunter2@sap.example.com", "does not belong in url"},
		{rfcKeys, "kind: odata\n    user: U\n    url: https://sap.example.com\n    token_url: http://login.example.com", "token_url is plain http"},
		{rfcKeys, "kind: odata\n    user: U\n    url: https://sap.example.com?sap-client=100", "the client goes in `client`"},
		{rfcKeys, "kind: odata\n    url: https://sap.example.com", "needs `user`"},
		{"sysnr: 00", "sysnr: 00, snc_mode: 1", "snc_mode"},
		{"TEST_USER", "TEST_UNSET", "spile.yaml:5: user: the environment variable TEST_UNSET is not set"},
		{"password_env: SAP_PASSWORD", "password: hunter2", `unknown key "password"`},
		{"password_env: SAP_PASSWORD", "password_env: A\n    password_file: b", "only one of"},
		{"    password_env: SAP_PASSWORD\n", "", "needs password_env"},
		{"url: out", "url: ftp://host", "ftp:// is not known"},
		{"url: out", "url: sftp://me:hunter2@host", "do not belong in a URL"},
		{"url: out", "url: gs://bucket, region: eu", `gs:// has no setting "region"`},
		{"url: out", "url: out, region: eu", "a path on this host"},
		{"defaults:", "memory: 256\ndefaults:", "at least 64 MiB"},
		{"    kind: rfc", "\tkind: rfc", "spile.yaml: "},
		{"targets:\n", "---\ntargets:\n", "one YAML document"},
		{goodConfig, "# nothing\n", "is empty"},
	} {
		_, err := load(t, strings.Replace(goodConfig, c.from, c.to, 1))
		if !errors.Is(err, agent.ErrUsage) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q: %v\nwant %s", c.to, err, c.want)
		}
	}
}
