package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show how entities stand, with no call to SAP", ArgsUsage: "[ENTITY...]",
		Flags: []cli.Flag{
			connectionFlag(), jsonFlag(),
			&cli.DurationFlag{Name: "max-age", Usage: "fail if an entity's last success is longer ago than `TIME`, such as 2h", DefaultText: "any"},
		},
		Action: p.withAgent(0, many, func(c *cli.Context, a *agent.Agent) error {
			all, err := a.Status(selection(c))
			for _, s := range all {
				if age := c.Duration("max-age"); c.IsSet("max-age") && s.Overdue(time.Now().Add(-age)) {
					err = errors.Join(err, fmt.Errorf("%s: no round has succeeded in the last %v", s.Entity, age))
				}
			}
			switch {
			case all == nil:
				return err
			case c.Bool("json"):
				return cmp.Or(printJSON(p.stdout, all), err)
			}
			return cmp.Or(p.printStatus(all), err)
		}),
	}
}

func (p *program) printStatus(all []agent.Status) error {
	table := [][]string{{"ENTITY", "STATE", "ROWS", "SPILLED", "REJECTS", "LAST SUCCESS"}}
	notes := ""
	for _, s := range all {
		last := "never"
		if s.LastSuccess != nil {
			last = s.LastSuccess.Format(time.RFC3339)
		}
		table = append(table, []string{s.Entity, string(s.State), humanize.Comma(s.Rows), strconv.Itoa(s.SpilledPackages), humanize.Comma(s.RejectedValues), last})
		if s.Error != nil {
			notes += fmt.Sprintf("%s: %s\n", s.Entity, printableLines(*s.Error))
		}
		if s.FullReadOwed != nil {
			notes += fmt.Sprintf("%s: a full read is owed: %s\n", s.Entity, printableLines(*s.FullReadOwed))
		}
		for _, t := range s.Targets {
			if t.Backlog > 0 {
				notes += fmt.Sprintf("%s: target %s is %s behind\n", s.Entity, t.Target, count(t.Backlog, "change"))
			}
		}
		if s.ReconcileDue {
			notes += s.Entity + ": a reconcile is due\n"
		}
		for _, name := range s.UnneededSubscriptions {
			notes += fmt.Sprintf("%s: SAP still keeps subscription %s, which is not needed and costs it work; see `spile subscriptions`\n", s.Entity, name)
		}
	}
	if err := printTable(p.stdout, table); err != nil || notes == "" {
		return err
	}
	_, err := fmt.Fprint(p.stdout, "\n", notes)
	return err
}
