package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

// landscape is five simulators, and ten entities of each.
type landscape struct {
	systems  []*sapsim.Server
	entities map[string]*sapsim.Entity
	config   string
}

// within calls do with a landscape, once the daemon has loaded all of it.
func within(ctx context.Context, d *daemon, every string, do func(*landscape) error) error {
	l := &landscape{entities: map[string]*sapsim.Entity{}}
	connections, entities := "", ""
	for n := range 5 {
		// The first has loads that need the memory to themselves.
		sim, err := sapsim.Start(sapsim.Options{Seed: uint64(n), Rows: []int{30_000, 2000}[min(n, 1)], Retention: 5 * time.Second})
		if err != nil {
			return err
		}
		defer sim.Close()
		l.systems = append(l.systems, sim)
		connections += fmt.Sprintf("  odata%d: %s\n  rfc%[1]d: {kind: rfc, driver: builtin, password_env: SAP_PASSWORD, params: {ashost: %[3]s, sysnr: 00, gwserv: %d, client: %s, user: %s}}\n",
			n, odataConnection(sim), sim.Host(), sim.Port(), sapsim.Client, sapsim.User)
		add := func(e *sapsim.Entity, kind, settings string) {
			name := fmt.Sprint("e", len(l.entities))
			l.entities[name], entities = e, entities+fmt.Sprintf("  %s: {connection: %s%d, object: %s}\n", name, kind, n, settings)
		}
		for _, object := range []string{"I_SALESORDER", "I_SALESORDERITEM", "ZI_ALLTYPES", "ZI_WIDE"} {
			add(sim.Entity(object), "rfc", object)
			add(sim.Entity(object), "odata", sim.Entity(object).ODataObject())
		}
		add(sim.Entity("ZI_EMPTY"), "odata", sim.Entity("ZI_EMPTY").ODataObject())
		add(sim.Entity("ZI_NODELTA"), "odata", sim.Entity("ZI_NODELTA").GatewayObject()+", capture: compare")
	}
	l.config = fmt.Sprintf(`connections:
%sentities:
%sdefaults: {every: %s, quiet_period: 500ms}
targets:
  lake: {kind: snapshot, url: out}
  drop: {kind: changefiles, url: drop}
`, connections, entities, every)
	return d.during(l.config, func() error {
		if err := l.settle(ctx, d); err != nil {
			return err
		}
		return do(l)
	})
}

// settle waits until each snapshot has its simulator's rows.
func (l *landscape) settle(ctx context.Context, d *daemon) error {
	var left []string
	for name := range l.entities {
		left = append(left, name)
	}
	err := each(ctx, time.Second, 5*time.Minute, func() (bool, error) {
		left = slices.DeleteFunc(left, func(name string) bool {
			data, _ := os.ReadFile(d.path("out", name+".parquet"))
			table, err := readback.Parse(data)
			return err == nil && slices.EqualFunc(table.Rows, slices.Collect(l.entities[name].Rows()), slices.Equal)
		})
		return len(left) > 0, nil
	})
	if len(left) > 0 {
		return errors.Join(err, fmt.Errorf("%q differ from the simulator", left))
	}
	return err
}

func whileIdle(ctx context.Context, d *daemon, length time.Duration) error {
	return within(ctx, d, "5m", func(l *landscape) error {
		time.Sleep(20 * time.Second) // the last rounds end
		before, err := d.usage()
		if err != nil {
			return err
		}
		now, resident := before, 0.0
		err = each(ctx, time.Second, length, func() (_ bool, err error) {
			now, err = d.usage()
			resident = max(resident, now.residentMiB)
			return true, err
		})
		fmt.Printf("%d entities, idle for %v: at most %.1f MiB, and %.2f%% of a core\n", len(l.entities), length, resident, 100*(now.cpu-before.cpu).Seconds()/length.Seconds())
		return err
	})
}
