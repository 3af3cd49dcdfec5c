package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/parquetw"
)

const (
	demoOrders = 20_000
	// demoMark tells the demo's configuration from one that `spile simulate` printed.
	demoMark = "# `spile demo` wrote this file, and replaces it and its state each time.\n"
)

func (p *program) demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Usage: "load, change, delete and sync against a simulator; no SAP needed", ArgsUsage: "[DIR]",
		Action: withArgs(0, 1, func(c *cli.Context) error { return p.demo(c.Context, cmp.Or(c.Args().First(), "spile-demo")) }),
	}
}

func (p *program) demo(ctx context.Context, folder string) error {
	config, snapshot := filepath.Join(folder, "spile.yaml"), filepath.Join(folder, "out", "salesorder.parquet")
	if err := clearDemo(config, filepath.Join(folder, "state", "salesorder.db"), snapshot); err != nil {
		return err
	}
	sim, err := sapsim.Start(sapsim.Options{Seed: 1, Rows: demoOrders})
	if err != nil {
		return err
	}
	defer sim.Close()
	if err := writeNew(config, demoMark+simulatedConfig(sim, false, []simulatedEntity{{"salesorder", "I_SalesOrder"}})); err != nil {
		return err
	}
	a, err := p.agent(config)
	if err != nil {
		return err
	}
	a.Progress = nil
	const doomed, changed = "0000004711", "0000000042"
	orders := sim.Entity("I_SalesOrder")
	step := func(title string, wantDoomed bool) error {
		fmt.Fprintf(p.stdout, "\n%s\n   ", title)
		if err := p.printRounds(false, func(report func(agent.SyncResult)) error { return a.Sync(ctx, agent.SyncRequest{}, report) }); err != nil {
			return err
		}
		return p.showSnapshot(snapshot, orders.Len(), doomed, wantDoomed)
	}

	fmt.Fprintf(p.stdout, "A simulator (not SAP) serves %s as I_SalesOrder, over RFC on loopback.\n", count(demoOrders, "sales order"))
	if err := step("1. The first sync loads them all.", true); err != nil {
		return err
	}
	orders.Update(changed)
	orders.Delete(doomed)
	first, second := orders.Insert()[0], orders.Insert()[0]
	title := fmt.Sprintf("2. Orders %s and %s are created, %s is changed, and %s is deleted.", first, second, changed, doomed)
	if err := step(title, false); err != nil {
		return err
	}
	if err := step("3. With nothing new, the file is left alone.", false); err != nil {
		return err
	}
	_, err = fmt.Fprintf(p.stdout, "\nThe simulator has stopped, and the copy needs no SAP. Try:\n"+
		"   spile -c %s status\n   spile -c %[1]s get salesorder %s\n   spile -c %[1]s export salesorder -o %[3]s --partition-by SalesOrganization\n",
		config, changed, filepath.Join(folder, "by-org"))
	return err
}

// clearDemo removes what an earlier demo left, and refuses a folder that is in real use.
func clearDemo(config string, others ...string) error {
	text, _ := os.ReadFile(config)
	for _, path := range append(others, config) {
		_, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case !strings.HasPrefix(string(text), demoMark):
			return fmt.Errorf("%s is not from a demo, and is left as it is; name another folder", path)
		default:
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// showSnapshot reads the file back, and fails unless it is as expected.
func (p *program) showSnapshot(path string, wantRows int, order string, wantOrder bool) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	rows, err := parquetw.ReadText(file, parquetw.Zstd, "SalesOrder")
	if err != nil {
		return err
	}
	verdict, found := "is not in it", slices.Contains(rows, order)
	if found {
		verdict = "is in it"
	}
	fmt.Fprintf(p.stdout, "   %s has %s; order %s %s.\n", path, count(int64(len(rows)), "row"), order, verdict)
	if len(rows) != wantRows || found != wantOrder {
		return errors.New("the snapshot differs from the simulator")
	}
	return nil
}
