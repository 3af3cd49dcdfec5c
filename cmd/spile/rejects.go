package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) rejectsCommand() *cli.Command {
	return &cli.Command{
		Name: "rejects", Usage: "list the values of stored rows that could not be converted", ArgsUsage: "ENTITY",
		Flags: []cli.Flag{jsonFlag()}, Action: p.withAgent(1, 1, p.rejects),
	}
}

// rejects prints as it reads, since every row may have some.
func (p *program) rejects(c *cli.Context, a *agent.Agent) error {
	out, asJSON := bufio.NewWriter(p.stdout), c.Bool("json")
	before, after := "[\n", "no rejected values\n"
	if asJSON {
		after = "[]\n"
	}
	err := a.Rejects(c.Args().First(), func(r agent.Reject) error {
		if after = ""; !asJSON {
			_, err := fmt.Fprintf(out, "key %q: %s was %q\n", r.Key, printable(r.Column), r.Raw)
			return err
		}
		item, err := json.Marshal(r)
		fmt.Fprintf(out, "%s  %s", before, item)
		before, after = ",\n", "\n]\n"
		return err
	})
	if err == nil {
		fmt.Fprint(out, after)
	}
	return cmp.Or(err, out.Flush())
}
