package main

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) backupCommand() *cli.Command {
	return &cli.Command{
		Name: "backup", Usage: "copy the state into a folder", ArgsUsage: "PATH [ENTITY...]",
		Flags: []cli.Flag{switchFlag("handover", "retire the state here, so that another host can go on from the backup"), jsonFlag()},
		Action: p.withAgent(1, many, func(c *cli.Context, a *agent.Agent) error {
			req := agent.BackupRequest{Selection: agent.Selection{Names: c.Args().Tail()}, Path: c.Args().First(), Handover: c.Bool("handover")}
			saved, err := a.Backup(c.Context, req)
			if err != nil {
				return err
			}
			return printLines(p, c, saved, func(s agent.Saved) string {
				line := fmt.Sprintf("%s: %s saved in %s", s.Entity, count(s.Rows, "row"), req.Path)
				if req.Handover {
					line += "; the state here is retired"
				}
				return line
			})
		}),
	}
}

func (p *program) restoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "replace the state with a backup; the next sync reconciles it and sets every target right", ArgsUsage: "PATH [ENTITY...]",
		Flags: []cli.Flag{jsonFlag()},
		Action: p.withAgent(1, many, func(c *cli.Context, a *agent.Agent) error {
			restored, err := a.Restore(c.Context, c.Args().First(), c.Args().Tail())
			if restored == nil {
				return err
			}
			return cmp.Or(err, printLines(p, c, restored, func(s agent.Saved) string {
				next := map[bool]string{false: "reconciles them, and then publishes", true: "goes on where the other host stopped"}[s.Seamless]
				return fmt.Sprintf("%s: %s restored; the next sync %s", s.Entity, count(s.Rows, "row"), next)
			}))
		}),
	}
}

func (p *program) compactCommand() *cli.Command {
	return &cli.Command{
		Name: "compact", Usage: "give the free pages of state files back to the disk", ArgsUsage: "[ENTITY...]",
		Flags: []cli.Flag{connectionFlag(), jsonFlag()},
		Action: p.withAgent(0, many, func(c *cli.Context, a *agent.Agent) error {
			all, err := a.Compact(c.Context, selection(c))
			if all == nil && err != nil {
				return err
			}
			return cmp.Or(err, printLines(p, c, all, func(f agent.Compacted) string {
				return fmt.Sprintf("%s: from %s to %s", f.Entity, humanize.IBytes(uint64(f.Before)), humanize.IBytes(uint64(f.After)))
			}))
		}),
	}
}
