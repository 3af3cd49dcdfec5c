package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

// faults returns what can go wrong with a simulator or the host, and what an operator does meanwhile.
func faults(ctx context.Context, d *daemon) []func(*sapsim.Server) error {
	inSimulator := func(do func(*sapsim.Server)) func(*sapsim.Server) error {
		return func(sim *sapsim.Server) error { do(sim); return nil }
	}
	return []func(*sapsim.Server) error{
		inSimulator((*sapsim.Server).DropNextPackage),
		inSimulator(func(sim *sapsim.Server) { sim.Entity("I_SALESORDER").ExpireTokens() }),
		inSimulator(func(sim *sapsim.Server) { sim.FailPage(0, sapsim.CutOff) }),
		inSimulator(func(sim *sapsim.Server) { sim.Expire(sim.Subscriptions()[0].Name) }),
		func(*sapsim.Server) error {
			// The marker goes for a while, as that of an unmounted share does.
			marker, away := d.path("drop", ".sap.rms.container"), d.path("marker")
			err := os.Rename(marker, away)
			time.Sleep(8 * time.Second)
			return cmp.Or(err, os.Rename(away, marker))
		},
		func(*sapsim.Server) error { return d.process.Process.Signal(syscall.SIGHUP) },
		func(*sapsim.Server) error {
			return cmp.Or(d.run(ctx, "backup", "saved"), d.run(ctx, "export", "e2", "-o", "e2.csv"), d.run(ctx, "compact", "e0"))
		},
	}
}

func underFaults(ctx context.Context, d *daemon, length time.Duration) error {
	return within(ctx, d, "5s", func(l *landscape) error {
		random, kinds := rand.New(rand.NewPCG(1, 1)), faults(ctx, d)
		var samples []usage
		var changes, struck int
		err := each(ctx, time.Second, length, func() (_ bool, err error) {
			for range 10 {
				e, n := l.entities[fmt.Sprint("e", random.IntN(len(l.entities)))], 1+random.IntN(40)
				e.Churn(n)
				changes += n
			}
			if len(samples)%15 == 14 {
				err = kinds[struck%len(kinds)](l.systems[struck%len(l.systems)])
				struck++
			}
			u, usageErr := d.usage()
			if err = cmp.Or(err, usageErr); err == nil {
				u.goroutines, err = d.goroutines()
			}
			samples = append(samples, u)
			return true, err
		})
		if err != nil {
			return err
		}
		fmt.Printf("%d entities for %v, with %d changes and %d faults; peak RSS %.0f MiB\n", len(l.entities), length, changes, struck, samples[len(samples)-1].peakMiB)
		fmt.Println("quarter  median RSS  goroutines  open files")
		for i, quarter := range slices.Collect(slices.Chunk(samples, (len(samples)+3)/4)) {
			median := func(of func(usage) float64) float64 {
				slices.SortFunc(quarter, func(a, b usage) int { return cmp.Compare(of(a), of(b)) })
				return of(quarter[len(quarter)/2])
			}
			fmt.Printf("%7d  %6.0f MiB  %10.0f  %10.0f\n", i+1,
				median(func(u usage) float64 { return u.residentMiB }), median(func(u usage) float64 { return u.goroutines }), median(func(u usage) float64 { return u.files }))
		}
		if err = l.settle(ctx, d); err == nil {
			fmt.Println("all snapshots equal the simulator")
		}
		return err
	})
}
