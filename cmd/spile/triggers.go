package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) triggersCommand() *cli.Command {
	return &cli.Command{
		Name: "triggers", Usage: "print the SQL that makes an entity's change logs and their triggers", ArgsUsage: "ENTITY",
		Flags: []cli.Flag{
			switchFlag("remove", "print the SQL that removes them"),
			switchFlag("prune", "print the SQL that deletes old entries"),
			&cli.DurationFlag{Name: "keep", Usage: "the `AGE` up to which pruning leaves entries", Value: 7 * 24 * time.Hour},
			jsonFlag(), windowFlag(),
		},
		Action: p.withAgent(1, 1, p.triggers),
	}
}

func (p *program) triggers(c *cli.Context, a *agent.Agent) error {
	if c.Bool("remove") && c.Bool("prune") {
		return wrongUsage(c, "give only one of --remove and --prune")
	}
	logs, err := a.Triggers(c.Context, c.Args().First(), c.Duration("keep"))
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(p.stdout, logs)
	}
	for _, log := range logs {
		script := log.Make
		if c.Bool("remove") {
			script = log.Remove
		} else if c.Bool("prune") {
			script = log.Prune
		}
		script.Notes = append([]string{fmt.Sprintf("%s, the change log of %s, on %s.", log.Log, log.Table, log.Server)}, script.Notes...)
		if _, err := fmt.Fprint(p.stdout, script.Text(log.Terminator)); err != nil {
			return err
		}
	}
	return nil
}
