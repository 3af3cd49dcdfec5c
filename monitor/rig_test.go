package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kinds"
)

// lines collects what several goroutines write.
type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, string(line))
	return len(line), nil
}

func (l *lines) list() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all)
}

func (l *lines) has(text string) bool { return strings.Contains(strings.Join(l.list(), ""), text) }

// rig is a monitored daemon that reads the entity e from the simulator over OData.
type rig struct {
	*testing.T
	*Monitor
	folder, gateway string
	sim             *sapsim.Server
	logged          lines
	stop            func()
	// refusal, if set, is what the gateway answers with.
	refusal string
	lock    sync.Mutex
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, folder: t.TempDir(), sim: fixture.Must(sapsim.Start(sapsim.Options{Seed: 3, Rows: 40}))}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.lock.Lock()
		refusal := r.refusal
		if r.lock.Unlock(); refusal == "" {
			r.sim.ODataHandler().ServeHTTP(w, request)
		} else {
			http.Error(w, refusal, http.StatusBadRequest)
		}
	}))
	t.Cleanup(func() { gateway.Close(); fixture.Check(t, r.sim.Close()) })
	r.gateway = gateway.URL + "/sap/opu/odata/sap"
	r.write("password", sapsim.Password)
	return r
}

// refuse makes the gateway answer with an error of SAP's, or with an empty message work again.
func (r *rig) refuse(code, message string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.refusal = ""; message != "" {
		r.refusal = fmt.Sprintf(`{"error":{"code":%s,"message":{"value":%s}}}`, fixture.Must(json.Marshal(code)), fixture.Must(json.Marshal(message)))
	}
}

func (r *rig) write(name, text string) string {
	path := filepath.Join(r.folder, name)
	fixture.Check(r, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// config takes further entities, and then top-level keys.
func (r *rig) config(more string) (*agent.Config, error) {
	return agent.LoadConfig(r.write("spile.yaml", fmt.Sprintf(`connections:
  gateway: {kind: odata, url: %s, client: %s, user: %s, password_file: password}
targets:
  lake: {kind: snapshot, url: out}
defaults: {connection: gateway, every: 50ms}
entities:
  e: {object: %s}
%s`, r.gateway, sapsim.Client, sapsim.User, r.sim.Entity("I_SalesOrder").ODataObject(), more)), kinds.All())
}

func (r *rig) start(more string) {
	d := fixture.Must(agent.NewDaemon(&agent.Agent{Config: fixture.Must(r.config(more)), Log: slog.New(slog.NewTextHandler(&r.logged, nil))}))
	m := fixture.Must(Start(d))
	ctx, stop := context.WithCancel(r.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx, func(*agent.Agent, net.Conn) {}) }()
	r.Monitor, r.stop = m, sync.OnceFunc(func() {
		stop()
		m.Close()
		fixture.Check(r, errors.Join(<-ended, d.Close()))
	})
	r.Cleanup(r.stop)
}

func (r *rig) reload(more string) error {
	config, err := r.config(more)
	if err != nil {
		return err
	}
	return r.Reload(config)
}

func (r *rig) address() string { return r.server.listener.Addr().String() }

// ask returns a reply's status and body, after change has had the request.
func (r *rig) ask(path string, change func(*http.Request)) (int, string) {
	request := fixture.Must(http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+r.address()+path, nil))
	if request.Close = true; change != nil {
		change(request)
	}
	response := fixture.Must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(fixture.Must(io.ReadAll(response.Body)))
}

// shows waits until a path's body has all the texts, and returns it.
func (r *rig) shows(path string, texts ...string) (body string) {
	r.Helper()
	fixture.Eventually(r, fmt.Sprintf("%s has %q", path, texts), func() bool {
		_, body = r.ask(path, nil)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
	return body
}
