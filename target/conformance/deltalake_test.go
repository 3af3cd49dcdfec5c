//go:build !lite

package conformance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/target/folder"
)

type deltaAction struct {
	Metadata *struct {
		Schema string `json:"schemaString" parquet:"schemaString"`
	} `json:"metaData" parquet:"metaData"`
	Add *struct {
		Path  string `parquet:"path"`
		Size  int64  `parquet:"size"`
		Stats string `parquet:"stats,optional"`
	} `parquet:"add"`
	Remove *struct{ Path string } `parquet:"-"`
}

// deltaLog returns a table's actions from its first commit on, or from the checkpoint before which the log is gone.
func (s site) deltaLog(entity string) (actions []deltaAction) {
	s.Helper()
	var next int
	for i, name := range slices.Sorted(slices.Values(s.names(entity + "/_delta_log"))) {
		var version int
		var ending string
		_, _ = fmt.Sscanf(name, entity+"/_delta_log/%d.%s", &version, &ending)
		switch data := s.content(name); {
		case i == 0 && ending == "checkpoint.parquet":
			var err error
			actions, err = parquet.Read[deltaAction](bytes.NewReader(data), int64(len(data)))
			fixture.Check(s, err)
			next = version + 1
		case ending == "json" && version > next:
			s.Fatalf("the log lacks version %d", next)
		case ending == "json" && version == next:
			for line := range bytes.Lines(data) {
				actions = append(actions, deltaAction{})
				fixture.Check(s, json.Unmarshal(line, &actions[len(actions)-1]))
			}
			next++
		}
	}
	return actions
}

// deltaTable returns the columns of a table's last version, and the actions that added its files.
func (s site) deltaTable(entity string) (columns []string, live map[string]deltaAction) {
	s.Helper()
	var schema struct{ Fields []struct{ Name string } }
	live, used := map[string]deltaAction{}, map[string]bool{}
	for _, a := range s.deltaLog(entity) {
		switch {
		case a.Metadata != nil:
			fixture.Check(s, json.Unmarshal([]byte(a.Metadata.Schema), &schema))
		case a.Remove != nil:
			delete(live, a.Remove.Path)
		case a.Add != nil && used[a.Add.Path]:
			s.Fatalf("the name %s is used again", a.Add.Path)
		case a.Add != nil:
			live[a.Add.Path], used[a.Add.Path] = a, true
		}
	}
	for _, f := range schema.Fields {
		columns = append(columns, f.Name)
	}
	return columns, live
}

func deltaLake(at place, settings string) start {
	return func(t *testing.T, home string) subject {
		s := at(t, home)
		return subject{settings: "kind: deltalake, " + s.settings + settings, down: s.down, read: func(entity string) (columns []string, rows [][]string) {
			columns, live := s.deltaTable(entity)
			for name, a := range live {
				data := s.content(entity + "/" + name)
				file, err := readback.Parse(data)
				fixture.Check(t, err)
				if int64(len(data)) != a.Add.Size || a.Add.Stats != fmt.Sprintf(`{"numRecords":%d}`, len(file.Rows)) || !slices.Equal(file.Columns, columns) {
					t.Fatalf("the log says %+v and %q of %d rows in %d bytes, with the columns %q", *a.Add, columns, len(file.Rows), len(data), file.Columns)
				}
				rows = append(rows, file.Rows...)
			}
			return columns, rows
		}}
	}
}

func TestDeltaLake(t *testing.T) { conform(t, deltaLake(onThisHost, "")) }

// deltaRig is a rig whose subject is a Delta table on this host.
type deltaRig struct {
	*rig
	out site
}

func newDeltaRig(t *testing.T, settings string) deltaRig {
	t.Parallel()
	r := newRig(t, deltaLake(onThisHost, settings), allTypes())
	return deltaRig{r, onThisHost(t, r.folder)}
}

func (r deltaRig) live() []string {
	_, live := r.out.deltaTable("e")
	return slices.Sorted(maps.Keys(live))
}

func (r deltaRig) commits() []string {
	return slices.DeleteFunc(r.out.names("e/_delta_log"), func(name string) bool { return !strings.HasSuffix(name, ".json") })
}

func (r deltaRig) put(name, content string) {
	r.Helper()
	fixture.Check(r, r.out.Put(r.Context(), name, folder.Bytes([]byte(content))))
}

// commit is another writer's.
func (r deltaRig) commit(actions ...string) {
	r.Helper()
	r.put(fmt.Sprintf("e/_delta_log/%020d.json", len(r.commits())), strings.Join(actions, "\n")+"\n")
}

// alter commits the table's first metadata with a text replaced.
func (r deltaRig) alter(old, with string) {
	r.Helper()
	for line := range strings.Lines(string(r.out.content(r.commits()[0]))) {
		if strings.HasPrefix(line, `{"metaData"`) && strings.Contains(line, old) {
			r.commit(strings.Replace(strings.TrimSpace(line), old, with, 1))
			return
		}
	}
	r.Fatalf("the metadata lacks %s", old)
}

func (r deltaRig) idles() {
	r.Helper()
	before := r.out.names("")
	if result := r.publish(); result.Err != nil || len(result.Published) > 0 || !slices.Equal(before, r.out.names("")) {
		r.Fatalf("with no changes, the result is %+v, and the files went from %q to %q", result, before, r.out.names(""))
	}
}
