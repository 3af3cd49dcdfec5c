package main

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) spillCommand() *cli.Command {
	return &cli.Command{
		Name: "spill", Usage: "look into the packages that were received and not applied", Action: needsCommand,
		Subcommands: []*cli.Command{{
			Name: "list", Usage: "list the packages", ArgsUsage: "[ENTITY...]", Flags: []cli.Flag{jsonFlag()},
			Action: p.withAgent(0, many, p.spill),
		}, {
			Name: "export", Usage: "write the packages as files that a replay connection reads", ArgsUsage: "[ENTITY...] -o FOLDER",
			Flags: []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the `FOLDER` to write to"}, jsonFlag()},
			Action: p.withAgent(0, many, func(c *cli.Context, a *agent.Agent) error {
				if c.String("output") == "" {
					return wrongUsage(c, "-o must name a folder")
				}
				return p.spill(c, a)
			}),
		}},
	}
}

func (p *program) spill(c *cli.Context, a *agent.Agent) error {
	all, err := a.Spill(selection(c), c.String("output"))
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(p.stdout, all)
	case len(all) == 0:
		_, err := fmt.Fprintln(p.stdout, "the spill is empty")
		return err
	}
	table := [][]string{{"ENTITY", "PACKAGE", "PHASE", "BYTES", "RECEIVED", "STATE", "FILE"}}
	for _, s := range all {
		state := "waiting"
		if s.SetAside {
			state = "set aside"
		}
		table = append(table, []string{
			s.Entity, strconv.FormatUint(s.ID, 10), string(s.Phase), strconv.Itoa(s.Bytes), s.Received.Format(time.RFC3339), state, printable(cmp.Or(s.Path, s.Name)),
		})
	}
	return printTable(p.stdout, table)
}
