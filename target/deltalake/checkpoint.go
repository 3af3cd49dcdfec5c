package deltalake

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/target/folder"
)

// checkpointEvery is the most commits that follow a checkpoint.
const checkpointEvery = 10

// Spark may write a checkpoint in parts, whose names end in their number and their count.
var checkpointName = lazy.Regexp(`^` + logFolder + `/\d{20}\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$`)

// checkpoints returns the files of each version's checkpoint, where all of them are there.
func (t *table) checkpoints() map[int64][]string {
	type series struct {
		version int64
		count   int
	}
	found, whole := map[series][]string{}, map[int64][]string{}
	for name := range t.there {
		if match := checkpointName().FindStringSubmatch(name); match != nil {
			count, _ := strconv.Atoi(match[1])
			s := series{versionOf(name), count}
			if found[s] = append(found[s], name); len(found[s]) >= count {
				whole[s.version] = found[s]
			}
		}
	}
	return whole
}

func (t *table) readCheckpoint(ctx context.Context, name string) error {
	data, err := folder.ReadAll(ctx, t, t.path(name))
	if err != nil {
		return err
	}
	actions, err := parquet.Read[action](bytes.NewReader(data), int64(len(data)))
	for _, a := range actions {
		t.apply(a)
	}
	return err
}

// checkpoint must follow a commit of spile's, after which no live file needs what [add] leaves out.
func (t *table) checkpoint(ctx context.Context) error {
	actions := []action{{Protocol: &t.protocol}, {Metadata: &t.metadata}}
	for _, app := range slices.Sorted(maps.Keys(t.txns)) {
		actions = append(actions, action{Txn: new(t.txns[app])})
	}
	for _, path := range slices.Sorted(maps.Keys(t.live)) {
		a := t.live[path]
		a.DataChange = false
		actions = append(actions, action{Add: &a})
	}
	for _, path := range slices.Sorted(maps.Keys(t.removed)) {
		if _, there := t.there[nameOf(path)]; there {
			actions = append(actions, action{Remove: &remove{Path: path, Deleted: t.removed[path].Deleted}})
		}
	}
	err := t.Put(ctx, t.path(fmt.Sprintf("%s/%020d.checkpoint.parquet", logFolder, t.version)), func(w io.Writer) error {
		// The library's own choices are beyond older readers.
		return parquet.Write(w, actions, parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.Compression(&parquet.Snappy))
	})
	if err != nil {
		return err
	}
	return t.Put(ctx, t.path(logFolder+"/_last_checkpoint"), folder.Bytes(fmt.Appendf(nil, `{"version":%d,"size":%d}`, t.version, len(actions))))
}
