package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

func limitFlag(n int, what string) cli.Flag {
	return &cli.IntFlag{Name: "limit", Value: n, Usage: "show at most `N` " + what}
}

func (p *program) searchCommand() *cli.Command {
	return &cli.Command{
		Name: "search", Usage: "list the objects whose names match; * stands for any text", ArgsUsage: "PATTERN",
		Flags: connectFlags(limitFlag(100, "objects"), jsonFlag()),
		Action: p.withConnection(1, func(c *cli.Context, a *agent.Agent) error {
			found, err := a.Search(c.Context, c.String("connection"), c.Args().First(), c.Int("limit"))
			if err != nil {
				return err
			}
			if len(found) == c.Int("limit") {
				defer fmt.Fprintln(p.stderr, "there may be more; raise --limit")
			}
			return printList(p.stdout, c.Bool("json"), found, []string{"OBJECT", "TEXT", "NOTE"}, func(o source.Object) []string {
				return []string{o.Name, o.Text, o.Note}
			})
		}),
	}
}

func (p *program) describeCommand() *cli.Command {
	return &cli.Command{
		Name: "describe", Usage: "list an object's columns, with their types, key and texts", ArgsUsage: "OBJECT",
		Flags: connectFlags(jsonFlag()),
		Action: p.withConnection(1, func(c *cli.Context, a *agent.Agent) error {
			columns, err := a.Describe(c.Context, place(c))
			if err != nil {
				return err
			}
			return printList(p.stdout, c.Bool("json"), columns, []string{"COLUMN", "KEY", "SOURCE TYPE", "PARQUET TYPE", "UNIT", "TEXT"}, func(c agent.Column) []string {
				if c.Amount != "" {
					c.Unit = strings.TrimSpace(fmt.Sprintf("%s (%s)", c.Unit, c.Amount))
				}
				return []string{c.Name, map[bool]string{true: "key"}[c.Key], c.SourceType, c.ParquetType, c.Unit, c.Text}
			})
		}),
	}
}

func (p *program) previewCommand() *cli.Command {
	return &cli.Command{
		Name: "preview", Usage: "print an object's first rows", ArgsUsage: "OBJECT",
		Flags: connectFlags(limitFlag(10, "rows"), jsonFlag()),
		Action: p.withConnection(1, func(c *cli.Context, a *agent.Agent) error {
			columns, cells, err := a.Preview(c.Context, place(c), c.Int("limit"))
			if err != nil {
				return err
			}
			var heading []string
			for _, column := range columns {
				heading = append(heading, column.Name)
			}
			if slices.ContainsFunc(columns, func(c record.Column) bool { return c.Amount == record.AsSent }) {
				defer fmt.Fprintln(p.stderr, "amounts are as SAP sent them, and may lack the currency shift")
			}
			var rows []jsonRow
			for _, row := range cells {
				rows = append(rows, row)
			}
			return printList(p.stdout, c.Bool("json"), rows, heading, func(row jsonRow) (texts []string) {
				for _, cell := range row {
					texts = append(texts, showCell(cell))
				}
				return texts
			})
		}),
	}
}
