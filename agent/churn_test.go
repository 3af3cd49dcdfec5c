package agent_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
)

var (
	churnRows   = flag.Int("churn.rows", 8000, "rows in the test of the state file's size")
	churnRounds = flag.Int("churn.rounds", 40, "rounds in the test of the state file's size")
)

func TestChurnLeavesTheStateFileWithinTwiceItsCompactedSize(t *testing.T) {
	for name, settings := range map[string]string{"with a snapshot": "targets: [lake]", "with no target": "targets: []"} {
		t.Run(name, func(t *testing.T) {
			r := route{overOData: true, rows: *churnRows}.rig(t, orders, settings, "package_rows: 5000")
			worst := 0.0
			for round := range *churnRounds + 1 {
				fixture.Check(t, r.round(t.Context(), agent.SyncRequest{}).Err)
				if round%(*churnRounds/10) == 0 {
					state, err := os.Stat(r.statePath())
					fixture.Check(t, err)
					compacted, err := os.Stat(filepath.Join(r.backup(false), "e.db"))
					fixture.Check(t, err)
					ratio := float64(state.Size()) / float64(compacted.Size())
					t.Logf("after %d rounds: %d bytes, %.2f times its compacted size", round, state.Size(), ratio)
					worst = max(worst, ratio)
				}
				if round < *churnRounds {
					r.entity.Churn(*churnRows / 100)
				}
			}
			_, err := r.Export(t.Context(), agent.ExportRequest{Entity: "e", Path: r.snapshot()})
			fixture.Check(t, err)
			if r.matches(slices.Collect(r.entity.Rows())); worst > 2 {
				t.Errorf("the file grew to %.2f times its compacted size", worst)
			}
		})
	}
}
