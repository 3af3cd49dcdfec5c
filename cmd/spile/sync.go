package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kv"
)

func massDeleteFlag() cli.Flag {
	return switchFlag("allow-mass-delete", "let a full read remove any number of rows")
}

func (p *program) syncCommand() *cli.Command {
	return &cli.Command{
		Name: "sync", Usage: "run one round: recover, load or take changes, publish", ArgsUsage: "[ENTITY...]",
		Flags: []cli.Flag{
			connectionFlag(), massDeleteFlag(), windowFlag(), jsonFlag(),
			switchFlag("together", "drain all until they are quiet, and only then publish any"),
			switchFlag("dry-run", "only list the full reads and subscriptions that it would cause"),
			switchFlag("adopt", "take over a subscription that SAP has and this state did not make"),
		},
		Action: p.withAgent(0, many, p.round(agent.SyncRequest{})),
	}
}

func (p *program) recoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Usage: "apply the spill and publish, with no call to SAP", ArgsUsage: "[ENTITY...]",
		Flags:  []cli.Flag{connectionFlag(), massDeleteFlag(), jsonFlag()},
		Action: p.withAgent(0, many, p.round(agent.SyncRequest{Offline: true})),
	}
}

func (p *program) reloadCommand() *cli.Command {
	return &cli.Command{
		Name: "reload", Usage: "set the spill aside, read everything again and apply the differences; the rows stay served meanwhile", ArgsUsage: "ENTITY",
		Flags:  []cli.Flag{massDeleteFlag(), windowFlag(), jsonFlag()},
		Action: p.withAgent(1, 1, p.round(agent.SyncRequest{Reload: true})),
	}
}

func (p *program) round(req agent.SyncRequest) func(*cli.Context, *agent.Agent) error {
	return func(c *cli.Context, a *agent.Agent) error {
		req.Selection, req.AllowMassDelete, req.Adopt, req.Together = selection(c), c.Bool("allow-mass-delete"), c.Bool("adopt"), c.Bool("together")
		if c.Bool("dry-run") {
			plans, err := a.Plan(req.Selection)
			if err != nil {
				return err
			}
			return printLines(p, c, plans, describePlan)
		}
		return p.printRounds(c.Bool("json"), func(report func(agent.SyncResult)) error { return a.Sync(c.Context, req, report) })
	}
}

func (p *program) resendCommand() *cli.Command {
	return &cli.Command{
		Name: "resend", Usage: "start a target afresh with all rows, with no call to SAP", ArgsUsage: "TARGET [ENTITY...]",
		Flags: []cli.Flag{connectionFlag(), jsonFlag()},
		Action: p.withAgent(1, many, func(c *cli.Context, a *agent.Agent) error {
			s := selection(c)
			s.Names = s.Names[1:]
			return p.printRounds(c.Bool("json"), func(report func(agent.SyncResult)) error { return a.Resend(c.Context, s, c.Args().First(), report) })
		}),
	}
}

// printRounds prints a line for each entity as its round ends, or else all as JSON.
func (p *program) printRounds(asJSON bool, run func(report func(agent.SyncResult)) error) error {
	results := []agent.SyncResult{}
	err := run(func(r agent.SyncResult) {
		if results = append(results, r); !asJSON {
			p.display.clear()
			fmt.Fprintf(p.stdout, "%s: %s\n", r.Entity, describeRound(r))
		}
	})
	if p.display.clear(); asJSON {
		return cmp.Or(printJSON(p.stdout, results), err)
	}
	return err
}

func describeRound(r agent.SyncResult) string {
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	add(r.Err != nil, string(r.State))
	add(r.State == agent.Dropped, "dropped, and not read until `spile reload`")
	add(r.FullRead, "read in full")
	add(r.Counts != kv.Counts{}, fmt.Sprintf("%d inserted, %d updated, %d deleted", r.Inserted, r.Updated, r.Deleted))
	add(r.Kept > 0, fmt.Sprintf("%d gone from the source and kept", r.Kept))
	add(r.State == agent.Loading, "the full read has not ended yet")
	add(r.State == agent.Ready, "nothing has been loaded yet")
	if r.Waits != nil {
		parts = append(parts, "not read: "+*r.Waits)
	}
	add(parts == nil && r.FullReadOwed == nil, "no changes")
	add(r.Position != nil, count(r.Rows, "row"))
	add(r.RejectedValues > 0, count(r.RejectedValues, "rejected value")+" (see `spile rejects`)")
	add(len(r.Published) > 0, "published to "+strings.Join(r.Published, ", "))
	if r.FullReadOwed != nil {
		parts = append(parts, "a full read is owed: "+*r.FullReadOwed)
	}
	if b := r.Together; b != nil {
		parts = append(parts, fmt.Sprintf("holds all changes up to %s and none after %s", b.From.Format(time.RFC3339), b.To.Format(time.RFC3339)))
		add(!b.Quiet, "the entities never went quiet together")
	}
	return strings.Join(parts, "; ")
}

func describePlan(plan agent.Plan) string {
	var parts []string
	if plan.Subscribes {
		parts = append(parts, "would make a subscription")
	}
	if plan.FullRead != nil {
		parts = append(parts, "would read in full: "+*plan.FullRead)
	}
	if parts == nil {
		parts = append(parts, "would cause no full read and no subscription")
	}
	if plan.Stopped != nil {
		parts = append(parts, "but not now: "+*plan.Stopped)
	}
	return plan.Entity + ": " + strings.Join(parts, "; ")
}
