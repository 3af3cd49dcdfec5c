package conformance_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

type manifest struct {
	Name   string
	Schema []struct{ Name, Type string }
	Files  []struct {
		Name, SHA256 string
		Rows, Bytes  int
	}
}

// snapshot reads the files that the manifest names. No others may be there.
func snapshot(at place, settings string) start {
	return func(t *testing.T, home string) subject {
		s := at(t, home)
		return subject{settings: "kind: snapshot, " + s.settings + settings, down: s.down, read: func(entity string) (columns []string, _ [][]string) {
			var rows []row
			var listed []string
			for _, name := range s.names(".spile") {
				var m struct {
					Entity string
					manifest
				}
				fixture.Check(t, json.Unmarshal(s.content(name), &m))
				listed = append(listed, name)
				types := map[string]string{}
				for _, c := range m.Schema {
					if types[c.Name] = c.Type; m.Entity == entity {
						columns = append(columns, c.Name)
					}
				}
				for _, f := range m.Files {
					content, own := s.content(f.Name), s.rows(f.Name, types)
					if len(content) != f.Bytes || len(own) != f.Rows || fmt.Sprintf("%x", sha256.Sum256(content)) != f.SHA256 {
						t.Fatalf("the manifest says %+v of %d rows in %d bytes", f, len(own), len(content))
					}
					if listed = append(listed, f.Name); m.Entity == entity {
						rows = append(rows, own...)
					}
				}
			}
			if there := s.names(""); len(there) != len(listed) {
				t.Fatalf("the folder has %q, and the manifests %q", there, listed)
			}
			return columns, lines(columns, rows)
		}}
	}
}

func TestSnapshot(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"one file":           "",
		"CSV":                ", format: csv",
		"JSON by sequence":   ", format: json, name: '{entity}-{sequence}'",
		"parts":              ", max_file_size: 256KiB, compression: gzip",
		"parts by sequence":  ", max_file_size: 256KiB, format: jsonl, name: '{entity}.{sequence}'",
		"partitions":         ", partition_by: note",
		"partitions, as CSV": ", partition_by: [Note], format: csv",
	} {
		t.Run(name, func(t *testing.T) { conform(t, snapshot(onThisHost, settings)) })
	}
}

// large has rows that fill many files of 256 KiB.
func large(r *rig) {
	r.options.BlockRows = 200
	r.shape.fields[0].cells, r.shape.fields[2].cells = nil, nil
	for id := range 6000 {
		r.shape.fields[0].cells = append(r.shape.fields[0].cells, fmt.Sprintf("%06d", id))
		var note []byte
		for range 25 {
			note = fmt.Appendf(note, "%x", r.random.Uint64())
		}
		r.shape.fields[2].cells = append(r.shape.fields[2].cells, string(note))
	}
	r.load(20_000)
}

func (r *rig) files(prefix string) map[string]os.FileInfo {
	r.Helper()
	found := map[string]os.FileInfo{}
	fixture.Check(r, filepath.Walk(filepath.Join(r.folder, "out"), func(path string, info os.FileInfo, err error) error {
		if err == nil && strings.HasPrefix(info.Name(), prefix) {
			found[path] = info
		}
		return err
	}))
	return found
}

func TestAPartWhoseRowsDidNotChangeIsNotWrittenAgain(t *testing.T) {
	for _, settings := range []string{"", ", format: csv", ", compression: none", ", partition_by: Plant"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, snapshot(onThisHost, ", max_file_size: 256KiB"+settings), allTypes())
			large(r)
			r.heals()
			before := r.files("part-")
			r.store(func(s *kv.Store) error {
				cells := r.shape.draw(r.random)
				cells[0] = "999999"
				_, err := s.Apply(kv.Receipt{}, r.batch([]fixture.Row{{Op: record.Update, Cells: cells}}))
				return errors.Join(err, s.Fold()) // into blocks of the test's size
			})
			r.heals()
			after, kept := r.files("part-"), 0
			for path, info := range after {
				if before[path] != nil && os.SameFile(before[path], info) {
					kept++
				}
				if info.Size() > 256<<10 {
					t.Errorf("%s has %d bytes", path, info.Size())
				}
			}
			if len(before) < 5 || kept < len(before)-3 {
				t.Fatalf("of %d files, %d were kept", len(before), kept)
			}

			taken := slices.Min(slices.Collect(maps.Keys(after)))
			fixture.Check(t, os.Remove(taken))
			r.heals()
			for path, info := range r.files("part-") {
				if path != taken && !os.SameFile(after[path], info) {
					t.Errorf("%s was written again", path)
				}
			}
		})
	}
}

func TestAResendTrustsNoFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, snapshot(onThisHost, ", max_file_size: 1MiB"), allTypes())
	r.load(100)
	r.heals()
	for path, info := range r.files("part-") {
		fixture.Check(t, os.WriteFile(path, make([]byte, info.Size()), 0o600))
	}
	fixture.Check(t, r.Resend(t.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {}))
	r.matches("e")
}
