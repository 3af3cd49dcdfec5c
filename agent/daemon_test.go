package agent_test

import (
	"context"
	"errors"
	"iter"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target"
)

func (r *rig) daemon() *agent.Daemon {
	r.Helper()
	d, err := agent.NewDaemon(r.Agent)
	fixture.Check(r, err)
	ctx, stop := context.WithCancel(r.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx, func(*agent.Agent, net.Conn) {}) }()
	r.Cleanup(func() {
		stop()
		fixture.Check(r, errors.Join(<-ended, d.Close()))
	})
	return d
}

// scripted is a source whose rounds give no package.
type scripted struct {
	source.Source
	round func(context.Context) error
}

func (s scripted) Read(ctx context.Context, _ source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(func(source.Package) error) error { return s.round(ctx) })
}

// rounds returns a rig whose entities a, b and c share a connection and run the given rounds.
func rounds(t *testing.T, every string, round ...func(context.Context) error) *rig {
	r := route{overOData: true}.rig(t, orders)
	r.configure("any", "object: A/A, every: "+every+"}\n  b: {object: B/B, every: "+every+"}\n  c: {object: C/C, every: "+every)
	r.Config.Entities = r.Config.Entities[:len(round)]
	for i := range round {
		r.Config.Entities[i].Source = scripted{r.Config.Entities[i].Source, round[i]}
	}
	return r
}

func counting(n *atomic.Int32, err error) func(context.Context) error {
	return func(context.Context) error { n.Add(1); return err }
}

func TestAFailingEntityBacksOffGoesStaleAndStopsNoOther(t *testing.T) {
	var failed, worked atomic.Int32
	r := rounds(t, "1h", counting(&failed, errors.New("it is down")), counting(&worked, nil))
	d := r.daemon()
	for failures := range int32(8) {
		fixture.Eventually(t, "it has failed again", func() bool { return failed.Load() == failures+1 && d.Activities()[0].Running.IsZero() })
		a := d.Activities()[0]
		pause, least := a.Next.Sub(r.Now()), min(30*time.Second<<failures, 15*time.Minute)
		if pause < least*3/4 || pause > least*5/4 || a.Stale && failures < 5 {
			t.Fatalf("after %d failures the pause is %v, and stale = %t", failures+1, pause, a.Stale)
		}
		if failures < 7 {
			r.pass(pause)
		}
	}
	r.pass(time.Hour)
	fixture.Eventually(t, "the other has had its second round", func() bool { return worked.Load() >= 2 })
	if all := d.Activities(); !all[0].Stale || all[1].Stale {
		t.Errorf("activities = %+v", all)
	}
	if history, err := r.History("e", 5); err != nil || len(history) != 1 || history[0].Rounds < 8 || *history[0].Error != "it is down" {
		t.Errorf("history = %+v, %v", history, err)
	}
}

func TestLongRoundsLeaveASessionToTheOthers(t *testing.T) {
	var open, starts, short atomic.Int32
	long := func(ctx context.Context) error {
		starts.Add(1)
		open.Add(1)
		defer open.Add(-1)
		<-ctx.Done()
		return ctx.Err()
	}
	r := rounds(t, "10ms", long, long, counting(&short, nil))
	r.daemon()
	fixture.Eventually(t, "both sessions are taken", func() bool { return open.Load() == 2 })
	if short.Load() > 0 {
		t.Fatal("a third session was used")
	}
	r.pass(6 * time.Minute)
	fixture.Eventually(t, "the third has had rounds", func() bool { return short.Load() > 5 })
	all, err := r.Status(agent.Selection{})
	if fixture.Check(t, err); open.Load() != 1 || starts.Load() != 2 || slices.ContainsFunc(all, func(s agent.Status) bool { return s.Error != nil }) {
		t.Errorf("%d long rounds have started and %d run; status = %+v", starts.Load(), open.Load(), all)
	}
}

func TestACronLineWaitsForItsTime(t *testing.T) {
	var n atomic.Int32
	r := rounds(t, "'CRON_TZ=Asia/Tokyo 30 2 1 * *'", counting(&n, nil))
	d := r.daemon()
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	fixture.Check(t, err)
	next := d.Activities()[0].Next
	if next.In(tokyo).Format("02 15:04") != "01 02:30" || n.Load() > 0 {
		t.Fatalf("the first round is due at %v, and there have been %d", next, n.Load())
	}
	r.pass(time.Until(next))
	fixture.Eventually(t, "the next is a month on", func() bool { return d.Activities()[0].Next.Sub(next) > 27*24*time.Hour })
	if n.Load() != 1 {
		t.Errorf("there have been %d rounds", n.Load())
	}
}

// counted is a target that counts its calls.
type counted struct {
	follower
	mu    sync.Mutex
	calls int
}

func (c *counted) Publish(ctx context.Context, d target.Delivery) (target.Receipt, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	return c.follower.Publish(ctx, d)
}

func TestATargetThatIsDownBacksOffAlone(t *testing.T) {
	r := route{overOData: true}.rig(t, orders, "every: 10ms")
	down := &counted{follower: follower{down: true}}
	r.Config.Entities[0].Targets["down"] = agent.Destination{Target: down}
	d := r.daemon()
	fixture.Eventually(t, "rounds outnumber the tries", func() bool {
		history, err := d.Agent().History("e", 1)
		down.mu.Lock()
		defer down.mu.Unlock()
		return err == nil && len(history) == 1 && history[0].Rounds > 2*down.calls+5
	})
	r.entity.Insert()
	fixture.Eventually(t, "the change is published", func() bool {
		s := r.status()
		return s.Rows == 301 && s.Targets[1].Backlog == 0 && s.Targets[0].FailingSince != nil
	})
	down.mu.Lock()
	down.down = false
	down.mu.Unlock()
	r.pass(time.Hour)
	fixture.Eventually(t, "it has recovered", func() bool { s := r.status(); return s.State == agent.Replicating && s.Targets[0].Backlog == 0 })
}

// stalled is a target that answers only when it is let go.
type stalled struct {
	follower
	goOn chan struct{}
}

func (s *stalled) Publish(context.Context, target.Delivery) (target.Receipt, error) {
	<-s.goOn
	return target.Receipt{}, nil
}

func TestASlowTargetKeepsNoSession(t *testing.T) {
	r := route{overOData: true}.rig(t, orders)
	r.connection += ", max_connections: 1"
	r.set("every: 10ms}\n  b: {every: 10ms, object: " + r.sim.Entity("I_SalesOrderItem").ODataObject())
	slow := &stalled{goOn: make(chan struct{})}
	r.Config.Entities[0].Targets = map[string]agent.Destination{"slow": {Target: slow}}
	r.daemon()
	defer close(slow.goOn)
	fixture.Eventually(t, "the other entity has had rounds", func() bool {
		history, err := r.History("b", 1)
		return err == nil && len(history) == 1 && history[0].Rounds > 3
	})
}

func TestEntitiesThatAreTogetherShareTheDaemonsMemory(t *testing.T) {
	r := route{overOData: true, rows: 2500}.rig(t, orders)
	r.set("package_rows: 1000}\n  b: {package_rows: 1000, object: " + r.sim.Entity("I_SalesOrderItem").ODataObject())
	r.Config.Memory = 64 << 20
	d, err := agent.NewDaemon(r.Agent)
	fixture.Check(t, err)
	defer d.Close()
	fixture.Check(t, d.Agent().Sync(t.Context(), agent.SyncRequest{Together: true}, func(agent.SyncResult) {}))
	r.matches(slices.Collect(r.entity.Rows()))
}
