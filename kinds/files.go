package kinds

import (
	"maps"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/changefiles"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
	"github.com/spile-agent/spile/target/snapshot"
)

// minFileSize leaves room for the footer of a wide Parquet file.
const minFileSize = 256 << 10

// readFiles is readFolder for a target that writes any format.
func readFiles(s agent.Section, o *format.Options, own agent.Keys) (folder.Address, error) {
	header := true
	keys := agent.Keys{
		"format": agent.Parsed(&o.Kind, format.ParseKind), "compression": agent.Parsed(&o.Codec, parquetw.ParseCodec), "spark": agent.Switch(&o.Spark),
		"delimiter": agent.Text(&o.Delimiter), "header": agent.Switch(&header), "encoding": agent.Text(&o.Encoding), "spreadsheet": agent.Switch(&o.Spreadsheet),
	}
	maps.Copy(keys, own)
	address, err := readFolder(s, keys)
	if o.NoHeader = !header; err != nil {
		return nil, err
	}
	return address, s.Fail(o.Settle())
}

func snapshotTarget(s agent.Section) (_ target.Target, err error) {
	t := snapshot.Target{Name: snapshot.DefaultName}
	t.At, err = readFiles(s, &t.Format, agent.Keys{
		"name": agent.Parsed(&t.Name, snapshot.ParseName), "partition_by": agent.List(&t.PartitionBy), "max_file_size": agent.Size(&t.MaxBytes, minFileSize),
	})
	return t, err
}

func changeFilesTarget(s agent.Section) (_ target.Target, err error) {
	t := changefiles.Target{MaxBytes: 256 << 20}
	groupings := map[string]changefiles.Grouping{"none": changefiles.Ungrouped, "date": changefiles.ByDate, "hour": changefiles.ByHour}
	t.At, err = readFiles(s, &t.Format, agent.Keys{
		"group_delta_by": agent.Choice(&t.Grouping, groupings), "max_file_size": agent.Size(&t.MaxBytes, minFileSize), "retention": agent.Duration(&t.Retention),
	})
	return t, err
}
