//go:build !lite

package kinds

import (
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/deltalake"
)

func deltaLakeTarget(s agent.Section) (_ target.Target, err error) {
	t := deltalake.Target{Codec: parquetw.Zstd, MaxBytes: 16 << 20, Retention: 7 * 24 * time.Hour}
	t.At, err = readFolder(s, agent.Keys{
		"compression": agent.Parsed(&t.Codec, parquetw.ParseCodec), "max_file_size": agent.Size(&t.MaxBytes, minFileSize), "retention": agent.Duration(&t.Retention),
	})
	return t, err
}
