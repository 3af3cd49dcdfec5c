package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/source"
)

func (p *program) checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "find out whether a sync will work, and what to mend", ArgsUsage: "[ENTITY...]",
		Flags: []cli.Flag{connectionFlag(), windowFlag(), jsonFlag()},
		Action: p.withAgent(0, many, func(c *cli.Context, a *agent.Agent) error {
			findings, err := a.Check(c.Context, selection(c))
			if err != nil {
				return err
			}
			err = printList(p.stdout, c.Bool("json"), findings, []string{"OF", "CHECK", "VERDICT", "DETAIL"}, func(f agent.Finding) []string {
				return []string{cmp.Or(f.Entity, f.Connection, "this host"), f.Check, string(f.Verdict), strings.TrimSuffix(f.Detail+"; "+f.Remedy, "; ")}
			})
			verdicts := map[source.Verdict]int64{}
			for _, f := range findings {
				verdicts[f.Verdict]++
			}
			if verdicts[source.Failed] > 0 {
				return errors.New(count(verdicts[source.Failed], "check") + " failed")
			}
			if verdicts[source.Unknown] > 0 {
				fmt.Fprintf(p.stderr, "nothing failed, and %s could not tell\n", count(verdicts[source.Unknown], "check"))
			}
			return err
		}),
	}
}
