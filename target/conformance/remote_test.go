//go:build !lite

package conformance_test

import (
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/teststore"
)

// onServer is a folder that the target reaches through a relay, and the test directly.
func onServer(server *teststore.Server) place {
	return func(t *testing.T, _ string) site {
		relay, down := relayTo(t, server.Address)
		at := server.Folder(relay)
		f, err := at.At(server.Address).Open(t)
		fixture.Check(t, err)
		return site{t, f, at.YAML(t), down}
	}
}

func TestRemoteFolders(t *testing.T) {
	t.Parallel()
	teststore.Each(t, func(t *testing.T, server *teststore.Server) {
		for name, start := range map[string]start{
			"snapshot":     snapshot(onServer(server), ""),
			"partitions":   snapshot(onServer(server), ", partition_by: note"),
			"change files": changeFiles(onServer(server), ", group_delta_by: date"),
			"Delta table":  deltaLake(onServer(server), ""),
		} {
			t.Run(name, func(t *testing.T) { conform(t, start) })
		}
	})
}
