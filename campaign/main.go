// Campaign breaks the spile binary while it replicates from the simulator or
// PostgreSQL, and checks that nothing is lost.
//
//	go run ./campaign -kills 1000 -seed 1    # faults at seeded places
//	go run ./campaign -sweep                 # a kill before and after each commit point
//
// Each trial has a source and a state of its own, and changes go on while the
// fault strikes. After it the snapshot must be whole and hold only rows that once
// existed. Then one sync must make it equal to the source's rows, and so must
// the next after more changes, with no spare subscription or file left.
//
// A seed fixes the trials and their data, but not how threads take turns. A kill
// leaves the page cache intact, so what a power cut needs is checked apart, by
// this package's tests of the order of system calls.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
)

func main() {
	if err := runCommand(); err != nil {
		fmt.Fprintln(os.Stderr, "campaign:", err)
		os.Exit(1)
	}
}

func runCommand() error {
	c := campaign{progress: os.Stderr, only: regexp.MustCompile("")}
	kills := flag.Int("kills", 100, "go on until `N` kills have landed")
	everyPoint := flag.Bool("sweep", false, "instead, kill before and after each commit point of each small stage")
	flag.Uint64Var(&c.seed, "seed", 1, "the `N` that decides the trials")
	flag.TextVar(c.only, "only", c.only, "use the stages that match `REGEXP`; they are named like pipeline/load and odp/reconcile/large")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	folder, err := os.MkdirTemp("", "spile-campaign")
	if err != nil {
		return err
	}
	defer func() {
		// The sites of failed trials stay for a look.
		if len(c.tally.failures()) == 0 {
			os.RemoveAll(folder)
		}
	}()
	if c.workshop, err = openWorkshop(ctx, folder); err != nil {
		return err
	}
	if c.noMount != nil {
		fmt.Printf("a file size limit alone stands for a full disk, since no tmpfs can be mounted (%v)\n", c.noMount)
	}
	if c.noPostgres != nil {
		fmt.Printf("the stages on PostgreSQL are left out: %v\n", c.noPostgres)
	}
	if *everyPoint {
		err = c.runSweep(ctx)
	} else {
		err = c.runRandom(ctx, *kills)
	}
	return errors.Join(err, c.tally.print(os.Stdout))
}
