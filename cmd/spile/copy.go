package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

func (p *program) copyCommand() *cli.Command {
	return &cli.Command{
		Name: "copy", Usage: "read an object once into a Parquet file, and leave nothing else behind", ArgsUsage: "OBJECT PATH",
		Flags: connectFlags(append(outputFlags(),
			&cli.StringSliceFlag{Name: "key", Usage: "the key's `COLUMNS`, or none", DefaultText: "the object's own, if it has one"},
			switchFlag("allow-unreleased", "read an object that SAP has not released"))...),
		Action: p.withConnection(2, p.copy),
	}
}

func (p *program) copy(c *cli.Context, a *agent.Agent) (err error) {
	req := agent.CopyRequest{Place: place(c), Key: c.StringSlice("key"), AllowUnreleased: c.Bool("allow-unreleased")}
	if req.NoKey = len(req.Key) == 1 && strings.EqualFold(req.Key[0], "none"); req.NoKey {
		req.Key = nil
	}
	if req.To, err = p.output(c, c.Args().Get(1)); err != nil {
		return err
	}
	result, err := a.Copy(c.Context, req)
	p.display.clear()
	switch {
	case err != nil || req.To.Stream != nil:
		return err
	case c.Bool("json"):
		return printJSON(p.stdout, result)
	case result.RejectedValues > 0:
		result.Path += "; " + count(result.RejectedValues, "value") + " could not be converted"
	}
	_, err = fmt.Fprintf(p.stdout, "%s: wrote %s to %s\n", result.Object, count(result.Rows, "row"), result.Path)
	return err
}
