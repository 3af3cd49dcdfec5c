package conformance_test

import (
	"path/filepath"
	"testing"

	"github.com/spile-agent/spile/internal/readback"
)

func TestSnapshot(t *testing.T) {
	conform(t, func(t *testing.T, folder string) subject {
		out := filepath.Join(folder, "out")
		return subject{settings: "kind: snapshot, url: out", down: unmounted(t, out), read: func(entity string) ([]string, [][]string) {
			table := readback.File(t, filepath.Join(out, entity+".parquet"))
			return table.Columns, table.Rows
		}}
	})
}
