package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
)

// timeChanges inserts orders at seeded moments, and looks for their files every 10 ms.
func timeChanges(ctx context.Context, d *daemon, length time.Duration) error {
	const look = 10 * time.Millisecond
	sim, err := sapsim.Start(sapsim.Options{Seed: 1, Rows: 100_000})
	if err != nil {
		return err
	}
	defer sim.Close()
	orders, random := sim.Entity("I_SALESORDER"), rand.New(rand.NewPCG(1, 1))
	config := fmt.Sprintf("connections: {sap: %s}\nentities: {e: {connection: sap, object: %s, every: 1s}}\ntargets: {drop: {kind: changefiles, url: drop}}\n",
		odataConnection(sim), orders.ODataObject())
	made, read := map[string]time.Time{}, map[string]bool{}
	var took []time.Duration
	collect := func() error {
		paths, err := filepath.Glob(d.path("drop", "e", "delta", "part-*"))
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return read[path] }) {
			data, _ := os.ReadFile(path) // what cannot be read is no Parquet
			table, err := readback.Parse(data)
			if read[path] = true; err != nil {
				return err
			}
			for _, row := range table.Rows {
				took = append(took, time.Since(made[row[0]]))
			}
		}
		return err
	}
	err = d.during(config, func() error {
		err := each(ctx, look, time.Minute, func() (bool, error) {
			_, err := os.Stat(d.path("drop", "e", "initial", "_SUCCESS"))
			return err != nil, nil
		})
		if err == nil {
			err = each(ctx, look, length, func() (bool, error) {
				if random.IntN(10) == 0 {
					now := time.Now()
					made[orders.Insert()[0]] = now
				}
				return true, collect()
			})
		}
		if err == nil {
			err = each(ctx, look, time.Minute, func() (bool, error) { return len(took) < len(made), collect() })
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(took) != len(made) || len(took) == 0 {
		return fmt.Errorf("of %d changes, %d arrived", len(made), len(took))
	}
	slices.Sort(took)
	fmt.Printf("%d changes: median %.2f s, 99th percentile %.2f s, longest %.2f s\n", len(took), took[len(took)/2].Seconds(), took[len(took)*99/100].Seconds(), took[len(took)-1].Seconds())
	return nil
}
