package monitor

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
)

const (
	local = "listen: 127.0.0.1:0\n"
	token = "0123456789abcdef"
)

func (r *rig) answers(want int, path string, change func(*http.Request)) {
	r.Helper()
	if got, body := r.ask(path, change); got != want {
		r.Fatalf("%s gives %d, want %d: %s", path, got, want, body)
	}
}

func TestMetricsFollowAnEntityAndItsTarget(t *testing.T) {
	r := newRig(t)
	r.start(local)
	orders := r.sim.Entity("I_SalesOrder")
	r.shows("/metrics", `spile_entity_state{entity="e",state="replicating"} 1`, fmt.Sprintf("spile_entity_rows{entity=\"e\"} %d\n", orders.Len()),
		`spile_target_up{entity="e",target="lake"} 1`, `spile_sap_call_duration_seconds_count{connection="gateway"}`, "go_goroutines", "spile_disk_free_bytes")
	r.answers(http.StatusOK, "/healthz", nil)

	fixture.Check(t, os.RemoveAll(filepath.Join(r.folder, "out")))
	r.write("out", "no folder")
	orders.Delete(orders.Insert()...)
	orders.Insert()
	body := r.shows("/metrics", `spile_target_up{entity="e",target="lake"} 0`, fmt.Sprintf("spile_entity_rows{entity=\"e\"} %d\n", orders.Len()))
	for _, none := range []string{`backlog_changes{entity="e",target="lake"}`, `lag_seconds{entity="e",target="lake"}`, `changes_total{entity="e",operation="insert"}`} {
		if !strings.Contains(body, none) || strings.Contains(body, none+" 0\n") {
			t.Errorf("%s is missing or 0", none)
		}
	}
	r.answers(http.StatusServiceUnavailable, "/healthz", nil)
	r.answers(http.StatusOK, "/healthz/live", nil)
	t.Run("promtool", func(t *testing.T) {
		check := exec.CommandContext(t.Context(), readback.Peer(t, "promtool"), "check", "metrics")
		check.Stdin = strings.NewReader(body)
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
		_, rules, _ := strings.Cut(string(fixture.Must(os.ReadFile("../docs/monitoring.md"))), "```yaml\ngroups:")
		rules, _, _ = strings.Cut(rules, "```")
		out, err := exec.CommandContext(t.Context(), check.Path, "check", "rules", r.write("rules.yaml", "groups:"+rules)).CombinedOutput()
		if err != nil || strings.Contains(string(out), " 0 rules") {
			t.Errorf("the manual's rules: %v: %s", err, out)
		}
	})
}

func TestALockedOrDamagedStateHoldsNothingUp(t *testing.T) {
	r := newRig(t)
	fixture.Check(t, os.Mkdir(filepath.Join(r.folder, "state"), 0o700))
	r.write("state/damaged.db", strings.Repeat("rubbish", 4000))
	defer fixture.Must(bbolt.Open(filepath.Join(r.folder, "state/locked.db"), 0o600, nil)).Close()
	r.start("  damaged: {object: A/A}\n  locked: {object: B/B}\n" + local)
	body := r.shows("/metrics", `{entity="e",state="replicating"} 1`, `{entity="damaged",state="failed"} 1`, `spile_entity_stale{entity="locked"}`)
	if strings.Contains(body, `spile_entity_rows{entity="damaged"}`) || strings.Contains(body, `spile_entity_rows{entity="locked"}`) {
		t.Error("a state that was not read has a count of rows")
	}
	if page := r.shows("/", "1 entity needs you", "<h2>locked", `class="full"`); strings.Index(page, "<h2>damaged") > strings.Index(page, "<h2>e<") {
		t.Error("the damaged entity is not first")
	}
}

func TestWhoMayAsk(t *testing.T) {
	r := newRig(t)
	r.start(local)
	named := func(host string) func(*http.Request) { return func(q *http.Request) { q.Host = host } }
	r.answers(http.StatusOK, "/", named("LOCALHOST:9477"))
	r.answers(http.StatusOK, "/", named("[::1]"))
	r.answers(http.StatusForbidden, "/", named("localhost.example.com"))
	r.answers(http.StatusOK, "/metrics", func(q *http.Request) { q.Method = http.MethodHead })
	r.answers(http.StatusMethodNotAllowed, "/", func(q *http.Request) { q.Method = http.MethodPost })
	r.answers(http.StatusNotFound, "/state", nil)

	r.write("token", token+"\n")
	fixture.Check(t, r.reload("listen: {address: '127.0.0.1:0', token_file: token}"))
	for _, path := range []string{"/", "/metrics", "/healthz", "/healthz/live"} {
		r.answers(http.StatusUnauthorized, path, nil)
		r.answers(http.StatusUnauthorized, path, func(q *http.Request) { q.Header.Set("Authorization", "Bearer "+token[1:]) })
		r.answers(http.StatusUnauthorized, path, func(q *http.Request) { q.SetBasicAuth(token, "") })
		r.answers(http.StatusOK, path, func(q *http.Request) { q.Host = "agent.example.com"; q.Header.Set("Authorization", "bearer "+token) })
		r.answers(http.StatusOK, path, func(q *http.Request) { q.SetBasicAuth("anyone", token) })
	}
}

func TestABadChangeLeavesTheOldInForce(t *testing.T) {
	r := newRig(t)
	r.start(local)
	taken := fixture.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	r.write("short", "short")
	for keys, want := range map[string]string{
		"listen: " + taken.Addr().String(): "give `listen` another",
		"listen: ':9477'":                  "needs a token",
		"listen: 9477":                     "not a host and a port",
		"listen: {address: '127.0.0.1:0', token_file: short}":    "at least 16 bytes",
		"listen: {address: '127.0.0.1:0', token_env: NOT_SET_1}": "NOT_SET_1 is not set",
		"listen: {address: '127.0.0.1:0', cert_file: short}":     "PEM",
		"listen: {address: '127.0.0.1:0', key_file: short}":      "needs cert_file",
		"state: elsewhere":                               "cannot change",
		"alerts: {after: 1m}":                            "give one of url",
		"alerts: {url_env: A, url_file: b}":              "only one of url_env",
		"alerts: {url: 'http://hooks.invalid/SECRET'}":   "plain http",
		"alerts: {url: 'https://SECRET/%zz'}":            "must start with https",
		`alerts: {url_env: A, headers: {x: "SECRET\n"}}`: "one line",
	} {
		err := r.reload("  added: {object: A/A}\n" + keys)
		if fixture.Fails(t, err, want); strings.Contains(err.Error(), "SECRET") || len(r.daemon.Activities()) != 1 {
			t.Errorf("%s: %v, and there are %d entities", keys, err, len(r.daemon.Activities()))
		}
		r.answers(http.StatusOK, "/healthz/live", nil)
	}
}

func TestTLSOnTheSamePort(t *testing.T) {
	r := newRig(t)
	r.start(local)
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key := fixture.Must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))
	r.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	r.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	address := r.address()
	fixture.Check(t, r.reload(fmt.Sprintf("listen: {address: %q, cert_file: cert, key_file: key}", address)))
	response := fixture.Must(lender.Client().Get("https://" + address))
	defer response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("%s, with the policy %q", response.Status, policy)
	}
	r.answers(http.StatusBadRequest, "/", nil)
}

func TestThePageEscapesSAPsTextAndShowsNoValues(t *testing.T) {
	r := newRig(t)
	r.refuse("<script>alert(1)</script>", "Order 4711 of ”Müller; GmbH is locked")
	r.start(local)
	page := r.shows("/", "HTTP 400", "&lt;script&gt;alert(1)")
	if strings.Contains(page, "<script") || strings.Contains(page, "4711") || strings.Contains(page, "GmbH") {
		t.Error(page)
	}
	r.refuse("", "")
	fixture.Check(t, r.reload("  twice: {object: "+r.sim.Entity("I_SalesOrderItem").ODataObject()+", key: SalesOrder}\n"+local))
	if page = r.shows("/", "two different rows have the key", "<code>spile reload twice</code>"); strings.Contains(page, "00000000") {
		t.Error(page)
	}
	fixture.Eventually(t, "the log has both", func() bool { return r.logged.has("4711") && r.logged.has("00000000") })
}

func TestAReloadKeepsTheListenerOfAnUnchangedAddress(t *testing.T) {
	r := newRig(t)
	r.start(local)
	listener := r.server.listener
	if fixture.Check(t, r.reload(local)); r.server.listener != listener {
		t.Error("the address was given up for a moment")
	}
	r.answers(http.StatusOK, "/healthz/live", nil)
}
