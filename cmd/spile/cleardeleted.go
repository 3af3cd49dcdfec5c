package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) clearDeletedCommand() *cli.Command {
	return &cli.Command{
		Name: "clear-deleted", Usage: "remove the rows of an entity's staged deletes, and empty their list", ArgsUsage: "ENTITY",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "up-to", Usage: "only those staged up to the `TIME`, such as 2026-03-14T09:30:00Z", DefaultText: "all"},
			jsonFlag(),
		},
		Action: p.withAgent(1, 1, func(c *cli.Context, a *agent.Agent) (err error) {
			upTo := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
			if c.IsSet("up-to") {
				if upTo, err = time.Parse(time.RFC3339Nano, c.String("up-to")); err != nil {
					return wrongUsage(c, "--up-to takes a time with its zone, such as 2026-03-14T09:30:00Z")
				}
			}
			result, err := a.ClearDeleted(c.Context, c.Args().First(), upTo)
			if err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(p.stdout, result)
			}
			_, err = fmt.Fprintf(p.stdout, "%s: cleared %s, and removed %s\n", result.Entity, count(result.Cleared, "staged delete"), count(result.Removed, "row"))
			return err
		}),
	}
}
