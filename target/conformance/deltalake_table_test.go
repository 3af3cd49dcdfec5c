//go:build !lite

package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/deltalake"
	"github.com/spile-agent/spile/target/folder"
)

func (r deltaRig) resend() error {
	return r.Resend(r.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {})
}

func TestADeltaCommitReplacesOnlyWhatChangedOrIsGone(t *testing.T) {
	for _, settings := range []string{"", ", compression: none"} {
		t.Run(settings, func(t *testing.T) {
			r := newDeltaRig(t, ", max_file_size: 256KiB"+settings)
			large(r.rig)
			r.heals()
			replacesFew := func(change func(live []string)) {
				before := r.live()
				change(before)
				r.heals()
				after := r.live()
				if gone := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return slices.Contains(after, name) }); len(gone) == 0 || len(gone) > len(before)/4 {
					t.Fatalf("of %d files, %d were replaced", len(before), len(gone))
				}
			}
			replacesFew(func([]string) {
				r.store(func(s *kv.Store) error {
					cells := r.shape.draw(r.random)
					_, err := s.Apply(kv.Receipt{}, r.batch([]fixture.Row{{Op: record.Update, Cells: cells}}))
					return errors.Join(err, s.Fold())
				})
			})
			replacesFew(func(live []string) { fixture.Check(t, r.out.Remove(t.Context(), "e/"+live[0])) })
			r.idles()
			var given []string
			fixture.Check(t, r.Config.Entities[0].Targets["subject"].Target.(target.Filed).EachFile(t.Context(), "e", func(location string, content io.Reader) error {
				size, err := io.Copy(io.Discard, content)
				if given = append(given, filepath.Base(location)); size == 0 || size > 256<<10 {
					t.Errorf("%s has %d bytes", location, size)
				}
				return err
			}))
			if !slices.Equal(given, r.live()) {
				t.Errorf("the files are given as %q, and are %q", given, r.live())
			}
		})
	}
}

func TestADeltaTableKeepsWhatItsRetentionCovers(t *testing.T) {
	r := newDeltaRig(t, ", retention: 48h")
	r.load(50)
	advance := func(commits int) {
		for range commits {
			r.change(2)
			fixture.Check(t, r.publish().Err)
		}
	}
	advance(12)
	orphan := "e/part-1-1-1-00000000-" + strings.Repeat("0", 32) + "-0.parquet"
	r.put(orphan, "half")
	r.put("e/notes.txt", "not spile's")
	r.Now = func() time.Time { return time.Now().Add(47 * time.Hour) }
	r.idles()
	if parts := len(r.files("part-")); parts != 13 {
		t.Fatalf("12 commits and an orphan have left %d files", parts)
	}
	r.Now = func() time.Time { return time.Now().Add(49 * time.Hour) }
	r.heals()
	if parts := len(r.files("part-")); parts != 1 || len(r.files("notes")) != 1 {
		t.Fatalf("after the retention there are %q", r.out.names(""))
	}
	advance(9)
	r.matches("e")
	if commits := r.commits(); len(commits) != 11 || !strings.HasSuffix(commits[0], "010.json") || len(r.files("part-")) != 10 {
		t.Fatalf("after the second checkpoint there are %q", r.out.names(""))
	}
	if hint := string(r.out.content("e/_delta_log/_last_checkpoint")); hint != `{"version":20,"size":13}` {
		t.Errorf("_last_checkpoint is %s", hint)
	}
	// The checkpoint alone tells what the table holds, and when each file left it.
	for _, name := range r.commits() {
		r.put(name, "not to be read")
	}
	r.idles()
}

// contested is a folder in which something happens around the first commit.
type contested struct {
	folder.Local
	around func(create func() error) error
}

func (c *contested) Open(context.Context) (folder.Folder, error) { return c, nil }

func (c *contested) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	around := c.around
	c.around = func(create func() error) error { return create() }
	return around(func() error { return c.Local.Create(ctx, name, write) })
}

func TestADeltaCommitIsMadeExactlyOnce(t *testing.T) {
	lost := errors.New("the reply was lost")
	for name, c := range map[string]struct {
		around  func(r deltaRig, create func() error) error
		commits int
	}{
		"another writer is first": {func(r deltaRig, create func() error) error {
			r.put("e/theirs 1.parquet", "rows")
			r.commit(`{"commitInfo":{"timestamp":"today"}}`, `{"add":{"path":"theirs%201.parquet","partitionValues":{},"size":4,"dataChange":true}}`)
			return create()
		}, 3},
		"the request is sent twice": {func(_ deltaRig, create func() error) error { return errors.Join(create(), fs.ErrExist) }, 2},
		"the reply is lost":         {func(_ deltaRig, create func() error) error { return errors.Join(create(), lost) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDeltaRig(t, "")
			r.load(50)
			r.heals()
			targets := r.Config.Entities[0].Targets
			d := targets["subject"].Target.(deltalake.Target)
			d.At = &contested{d.At.(folder.Local), func(create func() error) error { return c.around(r, create) }}
			targets["subject"] = agent.Destination{Target: d}
			r.change(5)
			if result := r.publish(); !errors.Is(result.Err, lost) && len(result.Published) == 0 {
				t.Fatalf("the result is %+v", result)
			}
			r.heals()
			if len(r.commits()) != c.commits || len(r.files("part-")) != 2 {
				t.Fatalf("there are %q", r.out.names(""))
			}
		})
	}
}

func TestADeltaTableThatSpileCannotKeepIsRefused(t *testing.T) {
	const properties = `"configuration":{`
	for name, c := range map[string]struct {
		spoil func(deltaRig)
		want  string
		// resend is set where that alone is the way out.
		resend bool
	}{
		"its log is gone": {func(r deltaRig) { fixture.Check(r, os.RemoveAll(filepath.Join(r.folder, "out/e/_delta_log"))) }, "not mounted; bring it back, or start afresh with `spile resend", true},
		"it is ahead": {func(r deltaRig) {
			r.commit(`{"txn":{"appId":"spile-9999999999999","version":1,"lastUpdated":9999999999999}}`)
		}, "another spile", true},
		"a commit is gone": {func(r deltaRig) { r.commit(); fixture.Check(r, r.out.Remove(r.Context(), r.commits()[0])) }, "0.json is missing from the log", false},
		"a commit is torn": {func(r deltaRig) { r.commit(`{"add":{"pa`) }, "1.json is no Delta commit", false},
		"it is another's":  {func(r deltaRig) { r.alter(`"spile.entity"`, `"owner"`) }, "spile did not create", false},
		"it is raised":     {func(r deltaRig) { r.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":4}}`) }, "raised to reader 1 and writer 4", false},
		"it only appends":  {func(r deltaRig) { r.alter(properties, properties+`"delta.appendOnly":"TRUE",`) }, "delta.appendOnly", false},
		"it has a rule":    {func(r deltaRig) { r.alter(`\"metadata\":{}`, `\"metadata\":{\"delta.invariants\":\"x\"}`) }, "has an invariant", false},
		"a name is odd":    {func(r deltaRig) { r.shape.fields[1].Name = "Plant (old)"; r.load(5) }, "`safe_names: true`", false},
		"it has no log, and other files": {func(r deltaRig) {
			fixture.Check(r, os.RemoveAll(filepath.Join(r.folder, "out/e")))
			r.put("e/theirs.parquet", "rows")
			_ = r.resend()
		}, "theirs.parquet is in the way", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDeltaRig(t, "")
			r.load(20)
			r.heals()
			c.spoil(r)
			before := r.out.names("")
			r.change(5)
			if err := r.publish().Err; !strings.Contains(fmt.Sprint(err), c.want) || !slices.Equal(before, r.out.names("")) {
				t.Fatalf("the error is %v, want %q; the files went from %q to %q", err, c.want, before, r.out.names(""))
			}
			if err := r.resend(); (err == nil) != c.resend {
				t.Fatalf("resend gives %v", err)
			}
			if c.resend {
				r.change(5)
				r.heals()
			}
		})
	}
}
