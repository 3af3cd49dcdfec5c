package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kinds"
)

func (p *program) addCommand() *cli.Command {
	return &cli.Command{
		Name: "add", Usage: "append entities to the configuration, keeping its comments", ArgsUsage: "OBJECT...",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "template", Usage: "add the tables of a `PROCESS`: " + strings.Join(agent.Templates(), ", ")},
			&cli.StringFlag{Name: "connection", Usage: "use the configuration's connection `NAME`", DefaultText: "defaults.connection, or its only one"},
			&cli.StringFlag{Name: "capture", Usage: "the `METHOD` that finds changes", DefaultText: "the template's, or the connection's own"},
			&cli.StringFlag{Name: "name", Usage: "the entity's `NAME`, for a single object", DefaultText: "made from the object"},
			switchFlag("dry-run", "only say what would be added"), jsonFlag(),
		},
		Action: func(c *cli.Context) error {
			request := agent.Addition{
				Objects: c.Args().Slice(), Template: c.String("template"), Connection: c.String("connection"),
				Capture: c.String("capture"), Name: c.String("name"), DryRun: c.Bool("dry-run"),
			}
			report, err := agent.Add(configPath(c), kinds.All(), request)
			if err != nil {
				return err
			}
			return printLines(p, c, report, func(a agent.Added) string {
				verb := "added"
				switch {
				case a.Skipped:
					verb = "already has"
				case request.DryRun:
					verb = "would add"
				}
				line := fmt.Sprintf("%s: %s %s from %s", a.Entity, verb, a.Object, a.Connection)
				if a.Capture != "" {
					line += ", by " + a.Capture
				}
				return line
			})
		},
	}
}
