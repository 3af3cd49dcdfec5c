package conformance_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	seeded "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

// subject is one target, set up for one test.
type subject struct {
	// settings are its keys in the configuration, as in `kind: snapshot, url: out`.
	settings string
	// read returns the present rows as a reader gets them, in any order, without the
	// target's own columns, and spelt as package readback does.
	read func(entity string) (columns []string, rows [][]string)
	// down starts or ends an outage.
	down func(bool)
	// name, if set, gives a column's name in the target, and cell a value.
	name, cell func(string) string
}

// rig is an entity, e, whose store the test fills, and whose one target is the subject.
type rig struct {
	*testing.T
	*agent.Agent
	subject
	folder  string
	shape   shape
	options kv.Options
	random  *seeded.Rand
}

// start makes a subject. The folder has the configuration file, and is the test's own.
type start func(t *testing.T, folder string) subject

func newRig(t *testing.T, start start, s shape, settings ...string) *rig {
	r := &rig{T: t, folder: t.TempDir(), shape: s, options: kv.Options{Journal: true, BlockRows: 32}, random: seeded.New(seeded.NewPCG(1, 2))}
	r.subject = start(t, r.folder)
	r.configure(settings...)
	fixture.Check(t, r.publish().Err)
	return r
}

func (r *rig) configure(settings ...string) {
	r.Helper()
	fixture.Check(r, os.WriteFile(filepath.Join(r.folder, "spile.yaml"), fmt.Appendf(nil, `
connections: {none: {kind: replay, path: packages}}
targets: {subject: {%s}}
entities: {e: {%s}}
`, r.settings, strings.Join(append(settings, "connection: none, object: E"), ", ")), 0o600))
	var err error
	r.Agent, err = agentIn(r.folder)
	fixture.Check(r, err)
}

func agentIn(folder string) (*agent.Agent, error) {
	config, err := agent.LoadConfig(filepath.Join(folder, "spile.yaml"), kinds.All())
	return &agent.Agent{Config: config, Log: slog.New(slog.DiscardHandler)}, err
}

func (r *rig) place() string { return r.Config.Entities[0].Targets["subject"].Place("e") }

func (r *rig) statePath() string { return filepath.Join(r.Config.State, "e.db") }

func (r *rig) store(do func(*kv.Store) error) {
	r.Helper()
	store, err := kv.Open(r.statePath(), r.options)
	fixture.Check(r, err)
	fixture.Check(r, errors.Join(do(store), store.Close()))
}

func (r *rig) batch(rows []fixture.Row) *record.Batch {
	r.Helper()
	b, err := fixture.Batch(r.shape.schema(), rows...)
	fixture.Check(r, err)
	return b
}

// load ends a full read of up to n new rows.
func (r *rig) load(n int) {
	r.Helper()
	var rows []fixture.Row
	seen := map[string]bool{}
	for range n {
		cells := r.shape.draw(r.random)
		if key := fmt.Sprintf("%q", cells[:r.shape.keys]); !seen[key] {
			seen[key], rows = true, append(rows, fixture.Row{Op: record.Load, Cells: cells})
		}
	}
	r.store(func(s *kv.Store) error {
		if err := s.Control(func(c *kv.Control) { c.Reload = true }); err != nil {
			return err
		}
		l, err := s.Load(rand.Text())
		if err != nil {
			return err
		}
		defer l.Close()
		if err := l.Add(kv.Receipt{}, r.batch(rows), true); err != nil {
			return err
		}
		_, err = l.Finish(kv.Rules{Allow: func(kv.Replacement) error { return nil }, Ended: func(c *kv.Control) { c.Restored, c.Reshaping = false, false }})
		return err
	})
}

// change applies three packages of n changes each.
func (r *rig) change(n int) {
	r.Helper()
	ops := []record.Op{record.Update, record.Update, record.Update, record.Update, record.Delete, record.Archive, record.Expel}
	r.store(func(s *kv.Store) error {
		for range 3 {
			rows := make([]fixture.Row, n)
			for i := range rows {
				rows[i] = fixture.Row{Op: ops[r.random.IntN(len(ops))], Cells: r.shape.draw(r.random)}
			}
			b := r.batch(rows)
			b.BlankRemoved()
			if _, err := s.Apply(kv.Receipt{}, b); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *rig) publish() (result agent.SyncResult) {
	_ = r.Sync(r.Context(), agent.SyncRequest{Offline: true}, func(got agent.SyncResult) { result = got })
	return result
}

// heals publishes once, which must leave the target equal to the store.
func (r *rig) heals() {
	r.Helper()
	result := r.publish()
	if fixture.Check(r, result.Err); result.Targets[0].Backlog != 0 || result.JournalBytes != 0 {
		r.Fatalf("status = %+v, want nothing left to do", result.Status)
	}
	r.matches("e")
}

func (r *rig) matches(entity string) {
	r.Helper()
	var file bytes.Buffer
	_, err := r.Export(r.Context(), agent.ExportRequest{Entity: entity, Stream: &file})
	fixture.Check(r, err)
	want, err := readback.Parse(file.Bytes())
	fixture.Check(r, err)
	spell := func(cells []string, as func(string) string) {
		for i := 0; as != nil && i < len(cells); i++ {
			cells[i] = as(cells[i])
		}
	}
	spell(want.Columns, r.name)
	columns, rows := r.read(entity)
	for _, row := range want.Rows {
		spell(row, r.cell)
	}
	if diff := cmp.Diff(byName(want.Columns, want.Rows), byName(columns, rows), cmpopts.EquateEmpty()); diff != "" {
		r.Fatalf("%s differs (-store +target):\n%.4000s", entity, diff)
	}
}

// byName returns the rows in order, with each cell behind its column's name, and
// without the nulls: a table may keep a column that has been dropped.
func byName(columns []string, rows [][]string) (all []string) {
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if cell != readback.Null {
				cells = append(cells, fmt.Sprintf("%s=%q", columns[i], cell))
			}
		}
		slices.Sort(cells)
		all = append(all, strings.Join(cells, " "))
	}
	slices.Sort(all)
	return all
}

// outage makes changes that the target misses.
func (r *rig) outage(change func()) {
	r.Helper()
	r.down(true)
	defer r.down(false)
	change()
	if result := r.publish(); result.Err == nil || result.Targets[0].Error == nil || len(result.Published) > 0 {
		r.Fatalf("with the target down, the result is %+v", result)
	}
}

// childFolder makes the test's program publish for the configuration there.
const childFolder = "SPILE_CONFORMANCE_FOLDER"

func TestMain(m *testing.M) {
	if os.Getenv(childFolder) == "" {
		os.Exit(m.Run())
	}
	a, err := agentIn(os.Getenv(childFolder))
	if fmt.Println("starting"); err == nil {
		err = a.Sync(context.Background(), agent.SyncRequest{Offline: true}, func(agent.SyncResult) {})
	}
	if fmt.Println("ended"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// child publishes in another process, and kills that after a while. It returns how long it ran, and whether it ended first.
func (r *rig) child(after time.Duration) (took time.Duration, ended bool) {
	r.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childFolder+"="+r.folder), &stderr
	stdout, err := cmd.StdoutPipe()
	fixture.Check(r, errors.Join(err, cmd.Start()))
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	began := time.Now()
	defer time.AfterFunc(after, func() { _ = cmd.Process.Kill() }).Stop()
	ended, took = lines.Scan(), time.Since(began)
	if err := cmd.Wait(); err != nil && stderr.Len() > 0 {
		r.Fatalf("%v: %s", err, &stderr)
	}
	return took, ended
}
