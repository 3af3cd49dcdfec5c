// Soak measures `spile run` over time, as the real binary against the simulator. It needs Linux.
//
//	go run ./soak -for 20m            # 50 entities under changes and faults
//	go run ./soak -for 2m -idle       # the same entities of the lite edition, with nothing to do
//	go run ./soak -for 2m -latency    # from a change over OData to its change file
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run() error {
	length := flag.Duration("for", 20*time.Minute, "how long to measure")
	idle, latency := flag.Bool("idle", false, "make no changes"), flag.Bool("latency", false, "time single changes")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	folder, err := os.MkdirTemp("", "spile-soak")
	if err != nil {
		return err
	}
	measure, tags := underFaults, ""
	if *idle {
		measure, tags = whileIdle, "lite"
	} else if *latency {
		measure = timeChanges
	}
	d := &daemon{folder: folder, binary: filepath.Join(folder, "spile")}
	if out, err := exec.CommandContext(ctx, "go", "build", "-tags", tags, "-o", d.binary, "github.com/spile-agent/spile/cmd/spile").CombinedOutput(); err != nil {
		return fmt.Errorf("build spile: %w\n%s", err, out)
	}
	if err := measure(ctx, d, *length); err != nil {
		return fmt.Errorf("%w; its files stay in %s", err, folder)
	}
	return os.RemoveAll(folder)
}

// each calls do at intervals for a while, until that returns false.
func each(ctx context.Context, interval, length time.Duration, do func() (goOn bool, err error)) error {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for end := time.Now().Add(length); time.Now().Before(end); <-ticks.C {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if goOn, err := do(); err != nil || !goOn {
			return err
		}
	}
	return nil
}
