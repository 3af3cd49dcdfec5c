package main

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
)

// site is a folder in which the spile command replicates a simulated entity as e.
type site struct {
	*testing.T
	folder string
	sim    *sapsim.Server
	entity *sapsim.Entity
}

func newSite(t *testing.T, object string, rows int) *site {
	t.Parallel()
	sim, err := sapsim.Start(sapsim.Options{Seed: 5, Rows: rows})
	fixture.Check(t, err)
	t.Cleanup(func() { fixture.Check(t, sim.Close()) })
	s := &site{t, t.TempDir(), sim, sim.Entity(object)}
	fixture.Check(t, writeNew(s.path("spile.yaml"), simulatedConfig(sim, false, []simulatedEntity{{"e", object}})))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.folder, name) }

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "spile", args...)
	cmd.Dir = s.folder
	return cmd
}

func (s *site) spile(args ...string) []byte {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("spile %q: %v\n%s", args, err, &stderr)
	}
	return out
}

func (s *site) status() agent.Status {
	var all []agent.Status
	fixture.Check(s, json.Unmarshal(s.spile("status", "--json"), &all))
	return all[0]
}

func (s *site) killAfterSpill(phase string) {
	s.Helper()
	cmd := s.command("sync")
	cmd.Env = append(cmd.Environ(), killVariable+"="+phase)
	if out, err := cmd.CombinedOutput(); err == nil || s.status().SpilledPackages == 0 {
		s.Fatalf("the process was not killed with a package spilled: %v\n%s", err, out)
	}
}

func (s *site) equalsSimulator(got [][]string) {
	s.Helper()
	if want := slices.Collect(s.entity.Rows()); !slices.EqualFunc(want, got, slices.Equal) {
		s.Fatalf("the rows differ (-want +got):\n%.3000s", cmp.Diff(want, got))
	}
}

func (s *site) snapshot() [][]string { return readback.File(s.T, s.path("out/e.parquet")).Rows }

func TestRecoverAppliesWhatAKilledProcessSpilled(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 500)
	s.spile("sync")
	s.entity.Churn(50)
	s.killAfterSpill("changes")
	fixture.Check(t, s.sim.Close())
	s.spile("recover")
	s.equalsSimulator(s.snapshot())
	if got := s.status(); got.SpilledPackages != 0 || got.Rows != int64(s.entity.Len()) || got.FullReadOwed == nil {
		t.Errorf("status = %+v", got)
	}
}

func TestTheSyncAfterAKillHeals(t *testing.T) {
	for _, phase := range []string{"stream", "load", "changes"} {
		t.Run(phase, func(t *testing.T) {
			s := newSite(t, "I_SalesOrder", 500)
			if phase == "changes" {
				s.spile("sync")
				s.entity.Churn(50)
			}
			s.killAfterSpill(phase)
			s.entity.Churn(50)
			s.spile("sync")
			s.equalsSimulator(s.snapshot())
		})
	}
}

func TestStateIsPrivateAndHoldsNoPassword(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 10)
	s.spile("sync")
	for name, want := range map[string]fs.FileMode{"state": 0o700, "state/e.db": 0o600} {
		if info, err := os.Stat(s.path(name)); err != nil || info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if state, _ := os.ReadFile(s.path("state/e.db")); strings.Contains(string(state), sapsim.Password) {
		t.Error("the password is in the state")
	}
}

func TestALockedStateExitsWith5(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 10)
	store, err := kv.Open(s.path("state/e.db"), kv.Options{})
	fixture.Check(t, err)
	defer store.Close()
	cmd := s.command("sync")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitLocked || !strings.Contains(string(out), "locked by another") {
		t.Errorf("exit code %d:\n%s", cmd.ProcessState.ExitCode(), out)
	}
}

func TestSimulatePrintsAConfigurationThatWorks(t *testing.T) {
	t.Parallel()
	s := &site{T: t, folder: t.TempDir()}
	simulator := s.command("simulate", "--rows", "50", "--changes", "0")
	stderr, err := simulator.StderrPipe()
	fixture.Check(t, err)
	printed, err := os.Create(s.path("spile.yaml"))
	fixture.Check(t, err)
	defer printed.Close()
	simulator.Stdout = printed
	fixture.Check(t, simulator.Start())
	defer func() { _, _ = simulator.Process.Kill(), simulator.Wait() }()
	_, err = bufio.NewReader(stderr).ReadString('\n')
	fixture.Check(t, err)
	if out := string(s.spile("sync", "salesorder*")); !strings.Contains(out, "salesorder: read in full; 50 rows") || !strings.Contains(out, "salesorderitem: read in full; 150 rows") {
		t.Errorf("sync says:\n%s", out)
	}
}

func TestTheProxyVariablesAreHonoured(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 10)
	// The simulator's handler answers for any host, as a proxy does.
	proxy := httptest.NewServer(s.sim.ODataHandler())
	defer proxy.Close()
	cmd := s.command("copy", s.entity.ODataObject(), "out/e.parquet", "--url", "http://sap.invalid/sap/opu/odata/sap", "--insecure", "--client", sapsim.Client, "--user", sapsim.User)
	cmd.Env, cmd.Stdin = append(cmd.Environ(), "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy="), strings.NewReader(sapsim.Password)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.equalsSimulator(s.snapshot())
}

func TestSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent a signal")
	}
	s := newSite(t, "I_SalesOrder", 500)
	s.spile("sync")
	// signalled runs a sync, and calls signal while SAP holds its first package back.
	signalled := func(signal func(*os.Process, <-chan struct{})) *os.ProcessState {
		s.entity.Churn(100)
		cmd, started, ended := s.command("sync"), make(chan struct{}), make(chan struct{})
		s.sim.MangleNextPackage(func(envelope string) string {
			<-started
			signal(cmd.Process, ended)
			return envelope
		})
		fixture.Check(t, cmd.Start())
		close(started)
		_ = cmd.Wait() // its state tells
		close(ended)
		return cmd.ProcessState
	}
	for _, first := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		reads := s.sim.FullReads()
		state := signalled(func(p *os.Process, _ <-chan struct{}) { _ = p.Signal(first) })
		s.equalsSimulator(s.snapshot())
		if s.spile("sync"); !state.Success() || s.sim.RunningGraphs() > 0 || s.sim.FullReads() != reads {
			t.Errorf("after %v: %v, with %d graphs and %d full reads", first, state, s.sim.RunningGraphs(), s.sim.FullReads()-reads)
		}
	}
	state := signalled(func(p *os.Process, ended <-chan struct{}) {
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-ended:
				return
			case <-tick:
				_ = p.Signal(syscall.SIGTERM)
			}
		}
	})
	if state.Exited() {
		t.Errorf("after a second signal: %v", state)
	}
	s.spile("sync")
	s.equalsSimulator(s.snapshot())
}
