package main

import (
	"cmp"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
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

// pace sets the collector's next goal, now and after each collection. A small heap may double,
// and a large one stays within the usual size while what is in use allows. A collection costs
// little, since nearly all of the heap is buffers with no pointers.
func pace(struct{}) {
	const least, usual = 8 << 20, 88 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int64(sample[0].Value.Uint64())
	percent, limit := 100+100*least/max(live, least/2), usual+max(live-(usual-least), 0)*3/2
	// The rest of the budget is for the program itself, mapped pages, and the peak of a call.
	budget := cmp.Or(collector.budget.Load(), math.MaxInt64)
	if limit = min(limit, budget/8*5); collector.frugal.Load() {
		percent, limit = 25, budget/32*15
	}
	debug.SetGCPercent(int(percent))
	debug.SetMemoryLimit(limit)
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}

var startPacing = sync.OnceFunc(func() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		pace(struct{}{})
	}
})

func limitMemory(config *agent.Config) { collector.budget.Store(config.Memory) }
