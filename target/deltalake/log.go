package deltalake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
)

const (
	logFolder = "_delta_log"
	// none is the version of a table that has no commit.
	none = -1
	// startAfresh ends the errors for a table that spile cannot go on with.
	startAfresh = "move the table's folder away, and run `spile resend TARGET`"
)

var logName = lazy.Regexp(`^` + logFolder + `/(\d{20})\.`)

// table is the Delta table at a place, as of one version.
type table struct {
	files.Place
	// there holds all files in the table's folder, by their names within it.
	there map[string]folder.Entry

	version, checkpointed int64
	protocol              protocol
	metadata              metadata
	txns                  map[string]txn
	live                  map[string]add
	removed               map[string]remove
}

// path returns the name that a file of the table has in the target's folder.
func (t *table) path(name string) string { return t.Name + "/" + name }

func commitName(version int64) string { return fmt.Sprintf("%s/%020d.json", logFolder, version) }

// versionOf returns the version that a file of the log belongs to, and none for any other file.
func versionOf(name string) int64 {
	if match := logName().FindStringSubmatch(name); match != nil {
		if version, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			return version
		}
	}
	return none
}

// readTable reads the newest checkpoint and the commits after it. It goes by a list and
// not by _last_checkpoint, which may be stale: a commit put into a gap would never be read.
func readTable(ctx context.Context, p files.Place) (*table, error) {
	t := &table{Place: p, there: map[string]folder.Entry{}, txns: map[string]txn{}, live: map[string]add{}, removed: map[string]remove{}}
	newest := int64(none)
	err := p.List(ctx, p.Name, func(e folder.Entry) error {
		name := strings.TrimPrefix(e.Name, p.Name+"/")
		t.there[name], newest = e, max(newest, versionOf(name))
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.version = none
	checkpoints := t.checkpoints()
	for version := range checkpoints {
		t.version = max(t.version, version)
	}
	t.checkpointed = t.version
	for _, name := range checkpoints[t.version] {
		if err := t.readCheckpoint(ctx, name); err != nil {
			return nil, fmt.Errorf("read the checkpoint %s: %w", t.Locate(t.path(name)), err)
		}
	}
	for ; t.version < newest; t.version++ {
		if err := t.readCommit(ctx, t.path(commitName(t.version+1))); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *table) readCommit(ctx context.Context, name string) error {
	data, err := folder.ReadAll(ctx, t, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing from the log, and no checkpoint that spile can read follows it; bring it back, or %s", t.Locate(name), startAfresh)
	} else if err != nil {
		return err
	}
	for lines := json.NewDecoder(bytes.NewReader(data)); ; {
		var line struct {
			action
			// Each writer puts there what it likes.
			Info json.RawMessage `json:"commitInfo"`
		}
		if err := lines.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s is no Delta commit (%w); bring it back, or %s", t.Locate(name), err, startAfresh)
		}
		t.apply(line.action)
	}
}

func (t *table) apply(a action) {
	switch {
	case a.Protocol != nil:
		t.protocol = *a.Protocol
	case a.Metadata != nil:
		t.metadata = *a.Metadata
	case a.Txn != nil:
		t.txns[a.Txn.App] = *a.Txn
	case a.Add != nil:
		t.live[a.Add.Path] = *a.Add
		delete(t.removed, a.Add.Path)
	case a.Remove != nil:
		t.removed[a.Remove.Path] = *a.Remove
		delete(t.live, a.Remove.Path)
	}
}

// commit makes the next version, and fails with [fs.ErrExist] where another writer has.
func (t *table) commit(ctx context.Context, actions []action) error {
	var lines bytes.Buffer
	for _, a := range actions {
		if err := json.NewEncoder(&lines).Encode(a); err != nil {
			return err
		}
	}
	if err := t.Create(ctx, t.path(commitName(t.version+1)), folder.Bytes(lines.Bytes())); err != nil {
		return err
	}
	t.version++
	for _, a := range actions {
		t.apply(a)
	}
	return nil
}

// writable fails where the table is another's, or has rules that spile would break.
func (t *table) writable() error {
	switch at := t.Locate(t.Name); {
	case t.version == none:
		for _, name := range slices.Sorted(maps.Keys(t.there)) {
			if !dataName().MatchString(name) {
				return t.InTheWay(t.there[name].Name)
			}
		}
	case t.metadata.Properties[entityProperty] != t.Name:
		return fmt.Errorf("%s is a Delta table that spile did not create for this entity (its property %s is not %q); move it away, or choose another `url`", at, entityProperty, t.Name)
	case t.protocol.Reader > readerVersion || t.protocol.Writer > writerVersion:
		return fmt.Errorf("the protocol of %s was raised to reader %d and writer %d, and spile writes only %d and %d; %s",
			at, t.protocol.Reader, t.protocol.Writer, readerVersion, writerVersion, startAfresh)
	case strings.EqualFold(t.metadata.Properties["delta.appendOnly"], "true"):
		return fmt.Errorf("%s has the property delta.appendOnly, and spile must replace rows; unset it", at)
	}
	return nil
}
