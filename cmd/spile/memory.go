package main

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"github.com/spile-agent/spile/agent"
)

// collector paces the garbage collector.
var collector struct {
	// budget is the configuration's memory.
	budget atomic.Int64
	// frugal is set in the daemon, which is mostly idle.
	frugal atomic.Bool
}

// pace sets the collector's next goal. A small heap may double,
// and a large one grows by less and stays within the usual size while what is in use allows. A collection costs
// little, since nearly all of the heap is buffers with no pointers.
func pace() {
	const least, usualBudget = 8 << 20, 256 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live, budget := max(int64(sample[0].Value.Uint64()), least/2), cmp.Or(collector.budget.Load(), usualBudget)
	usual := max(budget, usualBudget) / 256 * 91
	// The rest of the budget is for the program itself, mapped pages, and the peak of a call.
	slack := min(live+least, max(3*least, live/4))
	percent, limit := 100*slack/live, min(usual+max(live+least-usual, 0)*3/2, budget/8*5)
	if collector.frugal.Load() {
		percent, limit = 25, budget/32*15
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(percent))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
}

// keepPacing calls pace now and after each collection.
func keepPacing(struct{}) {
	pace()
	runtime.AddCleanup(new(*byte), keepPacing, struct{}{})
}

func limitMemory(config *agent.Config) {
	collector.budget.Store(config.Memory)
	pace()
}
