//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

// overOData gives a site a state folder with a long path, and a password that only start has.
func (s *site) overOData(more string) {
	s.Helper()
	text := simulatedConfig(s.sim, true, []simulatedEntity{{"e", "I_SalesOrder"}})
	text = strings.NewReplacer("password_command: echo "+sapsim.Password, "password_env: ONLY_HERE", "defaults:", "defaults:\n  every: 20ms\n  package_rows: 50").Replace(text)
	fixture.Check(s, os.WriteFile(s.path("spile.yaml"), []byte(text+more+"state: "+strings.Repeat("long", 40)+"\n"), 0o600))
}

// start returns a process, and what waits until its log has some text.
func (s *site) start(args ...string) (cmd *exec.Cmd, logs func(string)) {
	log, err := os.CreateTemp(s.TempDir(), "log")
	fixture.Check(s, err)
	cmd = s.command(args...)
	cmd.Stderr, cmd.Env = log, append(cmd.Environ(), "ONLY_HERE="+sapsim.Password)
	fixture.Check(s, cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Wait(), log.Close() })
	return cmd, func(want string) {
		s.Helper()
		fixture.Eventually(s, "the log has "+want, func() bool { text, _ := os.ReadFile(log.Name()); return strings.Contains(string(text), want) })
	}
}

func (s *site) exits(code int, want, input string, args ...string) {
	s.Helper()
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(input)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
		s.Fatalf("spile %q exits with %d, want %d and %q:\n%s", args, cmd.ProcessState.ExitCode(), code, want, out)
	}
}

func (s *site) holds(name string) bool {
	data, _ := os.ReadFile(s.path(name))
	table, err := readback.Parse(data)
	return err == nil && slices.EqualFunc(table.Rows, slices.Collect(s.entity.Rows()), slices.Equal)
}

func (s *site) catchesUp() {
	s.Helper()
	fixture.Eventually(s, "the snapshot has the simulator's rows", func() bool { return s.holds("out/e.parquet") })
}

func TestCommandsWorkWhileTheDaemonRuns(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 200)
	s.overOData("")
	daemon, logs := s.start("run", "--log-format", "JSON")
	logs(`"msg":"round","entity":"e","full_read":true`)
	s.exits(exitLocked, "a daemon already runs", "", "run")
	s.entity.Churn(30)
	s.catchesUp()

	s.exits(0, "0000000001", "", "get", "e", "0000000001")
	s.exits(0, "read in full", "", "history", "e")
	s.exits(0, "replicating", "", "status", "--max-age", "1h")
	s.exits(exitFailed, "no round has succeeded", "", "status", "--max-age", "1ns")
	s.exits(0, "no changes", "", "sync")
	s.exits(0, "logon", "", "check")
	s.exits(0, "e: from", "", "compact")
	s.exits(exitUsage, "did you mean", "", "sync", "f")
	s.exits(exitFailed, "nothing was dropped", "n\n", "drop", "e")
	s.spile("backup", "saved")
	s.spile("export", "e", "-o", "mine.parquet")
	s.entity.ChurnUnseen(5)
	s.exits(exitDiffers, "rows compared", "", "verify", "--report", "report.json")
	var report []agent.Verification
	data, _ := os.ReadFile(s.path("report.json"))
	if err := json.Unmarshal(data, &report); err != nil || len(report[0].Files) != 1 || s.holds("mine.parquet") {
		t.Fatalf("the report is %s, %v", data, err)
	}
	s.spile("restore", "saved")
	s.catchesUp()

	s.exits(0, "e: paused", "", "pause", "e")
	fixture.Check(t, daemon.Process.Signal(syscall.SIGTERM))
	fixture.Check(t, daemon.Wait())
	s.entity.Churn(30)
	s.exits(0, "not read: it is paused", "", "sync")
	_, logs = s.start("run")
	logs("the daemon has started")
	if s.exits(0, "paused", "", "sync"); s.status().State != agent.Paused || s.holds("out/e.parquet") {
		t.Fatalf("status = %+v", s.status())
	}
	s.spile("resume", "e")
	s.catchesUp()
	s.exits(0, "e: dropped", "y\n", "drop", "e")
}

func TestAHangupReadsTheConfigurationAgain(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 50)
	s.overOData("")
	daemon, logs := s.start("run")
	s.catchesUp()
	s.overOData("  items: {objekt: x}\n")
	fixture.Check(t, daemon.Process.Signal(syscall.SIGHUP))
	logs("the earlier configuration stays in force")
	s.entity.Churn(10)
	s.catchesUp()

	s.overOData("  items: {object: " + s.sim.Entity("I_SalesOrderItem").ODataObject() + "}\n")
	s.exits(exitUsage, "has changed since the daemon read it", "", "sync")
	fixture.Check(t, daemon.Process.Signal(syscall.SIGHUP))
	logs("entity=items full_read=true")
	s.exits(0, "items: no changes", "", "sync")
}

func TestAPortThatIsTakenFailsTheStart(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 1)
	s.overOData(fmt.Sprintf("listen: %s:%d\n", s.sim.Host(), s.sim.Port()))
	s.exits(exitFailed, "give `listen` another", "", "run")
}

func TestCommandsWorkDuringALongSync(t *testing.T) {
	s := newSite(t, "I_SalesOrder", 200)
	s.overOData("")
	first, _ := s.start("sync")
	fixture.Check(t, first.Wait())
	stalled, goOn := make(chan struct{}), make(chan struct{})
	s.sim.OnPage(sync.OnceFunc(func() { close(stalled); <-goOn }))
	long, _ := s.start("reload", "e")
	<-stalled
	s.spile("backup", "saved")
	if s.spile("export", "e", "-o", "mine.parquet"); !s.holds("mine.parquet") || s.status().Rows != 200 {
		t.Errorf("status = %+v", s.status())
	}
	waiting := []*exec.Cmd{long}
	for range 4 {
		cmd, logs := s.start("sync")
		logs("waiting for another command")
		waiting = append(waiting, cmd)
	}
	s.exits(exitLocked, "4 commands already wait", "", "sync")
	close(goOn)
	for _, cmd := range waiting {
		fixture.Check(t, cmd.Wait())
	}
}
