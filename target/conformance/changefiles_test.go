package conformance_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
)

// changeFiles merges the files as a reader would, in the order of their names.
// The sequence numbers and the timestamps must agree with that.
func changeFiles(at place, settings string) start {
	return func(t *testing.T, home string) subject {
		s := at(t, home)
		return subject{settings: "kind: changefiles, " + s.settings + settings, down: s.down, read: func(entity string) (columns []string, _ [][]string) {
			var metadata struct {
				Columns []struct {
					Name, DataType string
					PrimaryKey     bool
				}
			}
			fixture.Check(t, json.Unmarshal(s.content(entity+"/.sap.partfile.metadata"), &metadata))
			s.content(entity + "/initial/_SUCCESS")
			types, key := map[string]string{}, []string{"__key"}
			for _, c := range metadata.Columns {
				if types[c.Name] = c.DataType; c.PrimaryKey {
					key = append(key, c.Name)
				}
				if !strings.HasPrefix(c.Name, "__") {
					columns = append(columns, c.Name)
				}
			}
			names := slices.DeleteFunc(s.names(entity), func(name string) bool { return !strings.HasPrefix(path.Base(name), "part-") })
			slices.SortFunc(names, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
			latest, highest := map[string]row{}, map[string]string{}
			for _, name := range names {
				for _, r := range s.rows(name, types) {
					id := strings.Join(lines(key, []row{r})[0], "\x01")
					if was := latest[id]; was != nil && was["__timestamp"] >= r["__timestamp"] {
						t.Fatalf("%s has %v after %v", name, r, was)
					}
					latest[id], highest[id] = r, max(highest[id], r["__sequence_number"])
				}
			}
			var rows []row
			for id, r := range latest {
				if r["__sequence_number"] != highest[id] {
					t.Fatalf("the newest row is %v, and the highest number %s", r, highest[id])
				}
				if r["Id"] = plainKey(r["Id"]); strings.ContainsAny(r["__operation_type"], "LIU") {
					rows = append(rows, r)
				}
			}
			return columns, lines(columns, rows)
		}}
	}
}

func TestChangeFiles(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", ", format: csv, group_delta_by: date", ", format: jsonl, group_delta_by: hour"} {
		t.Run(settings, func(t *testing.T) { conform(t, changeFiles(onThisHost, settings)) })
	}
}

func (r *rig) layout() []string {
	r.Helper()
	names := onThisHost(r.T, r.folder).names("")
	varying := regexp.MustCompile(`\d{10}-[0-9a-f-]{36}|\d{8}(T[\d.]+Z)?`)
	for i := range names {
		names[i] = varying.ReplaceAllString(names[i], "*")
	}
	return slices.Sorted(slices.Values(names))
}

func TestChangeFilesKeepTheirLayoutAndTheirRetention(t *testing.T) {
	t.Parallel()
	r := newRig(t, changeFiles(onThisHost, ", group_delta_by: date, retention: 48h"), allTypes())
	has := func(want ...string) {
		t.Helper()
		want = append(want, ".sap.rms.container", "e/.sap.partfile.metadata", "e/delta/.sap.partfile.metadata",
			"e/initial/.sap.partfile.metadata", "e/initial/_SUCCESS", "e/initial/part-*-01.parquet")
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), r.layout()); diff != "" {
			t.Fatal(diff)
		}
	}
	r.load(100)
	r.heals()
	fixture.Check(t, r.Resend(t.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {}))
	r.change(10)
	r.heals()
	delta := []string{"e/delta/*/.sap.partfile.metadata", "e/delta/*/part-*-01.parquet"}
	has(append(delta, "_superseded/e/*/delta/.sap.partfile.metadata", "_superseded/e/*/initial/.sap.partfile.metadata", "_superseded/e/*/initial/part-*-01.parquet")...)

	r.Now = func() time.Time { return time.Now().Add(49 * time.Hour) }
	r.change(10)
	fixture.Check(t, r.publish().Err)
	has(delta...)
}

func TestARetriedDeliveryWritesTheSameFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, changeFiles(onThisHost, ", max_file_size: 256KiB, format: csv"), allTypes())
	large(r)
	r.heals()
	r.change(500)
	contents := func() map[string]string {
		all := map[string]string{}
		for path := range r.files("part-") {
			data, err := os.ReadFile(path)
			fixture.Check(t, err)
			all[path] = string(data)
		}
		return all
	}
	// The process dies with all files written, and nothing noted but the plan.
	initial := contents()
	state, err := os.ReadFile(r.statePath())
	fixture.Check(t, err)
	r.heals()
	var notes string
	r.store(func(s *kv.Store) error {
		state, err := s.State()
		notes = strings.Replace(state.Deliveries[r.place()].Notes, `"done":true`, `"done":false`, 1)
		return err
	})
	fixture.Check(t, os.WriteFile(r.statePath(), state, 0o600))
	r.store(func(s *kv.Store) error {
		return s.Control(func(c *kv.Control) {
			d := c.Deliveries[r.place()]
			d.Notes = notes
			c.Deliveries[r.place()] = d
		})
	})
	first := contents()
	for path := range first {
		if initial[path] == "" {
			fixture.Check(t, os.Remove(path))
		}
	}
	r.change(5)
	r.heals()
	second := contents()
	maps.DeleteFunc(second, func(path, content string) bool { return first[path] == content })
	if len(first) < len(initial)+2 || len(second) != 1 || len(contents()) != len(first)+1 {
		t.Fatalf("there were %d files, then %d, and the retry made %d others", len(initial), len(first), len(second))
	}
}

func TestAFolderThatLostItsMarkerIsRefused(t *testing.T) {
	for name, start := range map[string]start{"snapshot": snapshot(onThisHost, ""), "changefiles": changeFiles(onThisHost, "")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, start, allTypes())
			r.load(50)
			r.heals()
			out := filepath.Join(r.folder, "out")
			fixture.Check(t, os.Rename(out, out+".away"))
			r.change(5)
			if err := r.publish().Err; err == nil || !strings.Contains(err.Error(), "`spile resend") {
				t.Fatalf("error = %v", err)
			}
			if _, err := os.Stat(out); err == nil {
				t.Fatal("the folder was made afresh")
			}
			fixture.Check(t, os.Rename(out+".away", out))
			r.heals()
			fixture.Check(t, os.RemoveAll(out))
			fixture.Check(t, r.Resend(t.Context(), agent.Selection{}, "Subject", func(agent.SyncResult) {}))
			r.matches("e")
		})
	}
}

func TestRetentionSparesWhatWasJustWrittenAndOthersFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, changeFiles(onThisHost, ", retention: 1h"), allTypes())
	r.Now = func() time.Time { return time.Now().Add(-3 * time.Hour) }
	r.load(100)
	r.heals()
	delta := filepath.Join(r.folder, "out", "e", "delta")
	r.down = unmounted(t, delta)
	r.outage(func() { r.change(10) })
	r.Now = nil
	r.heals()
	foreign := filepath.Join(delta, "part-00000-a.orc")
	fixture.Check(t, os.WriteFile(foreign, nil, 0o600))
	r.Now = func() time.Time { return time.Now().Add(3 * time.Hour) }
	if fixture.Check(t, r.publish().Err); len(r.files("part-")) != 2 || r.files("part-")[foreign] == nil {
		t.Errorf("the parts are %v", r.files("part-"))
	}
}

func TestAnotherNameOrPathToTheConfigurationGoesOnWithTheSameLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, changeFiles(onThisHost, ""), allTypes())
	r.load(100)
	r.heals()
	r.change(10)
	link := filepath.Join(t.TempDir(), "link")
	text, err := os.ReadFile(filepath.Join(r.folder, "spile.yaml"))
	fixture.Check(t, errors.Join(err, os.Symlink(r.folder, link), os.WriteFile(filepath.Join(link, "spile.yaml"), bytes.Replace(text, []byte("subject:"), []byte("other:"), 1), 0o600)))
	r.Agent, err = agentIn(link)
	fixture.Check(t, err)
	if r.heals(); !slices.Contains(r.layout(), "e/delta/part-*-01.parquet") {
		t.Errorf("the folder has %q", r.layout())
	}
}
