package main

import (
	"encoding/json"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/record"
)

func (p *program) getCommand() *cli.Command {
	return &cli.Command{
		Name: "get", Usage: "print one row by its primary key", ArgsUsage: "ENTITY KEY...", Flags: []cli.Flag{jsonFlag()},
		Action: p.withAgent(2, many, func(c *cli.Context, a *agent.Agent) error {
			row, err := a.Get(c.Args().First(), c.Args().Tail())
			if err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(p.stdout, jsonRow(row))
			}
			var table [][]string
			for _, cell := range row {
				table = append(table, []string{printable(cell.Column), showCell(cell)})
			}
			return printTable(p.stdout, table)
		}),
	}
}

func showCell(cell agent.Cell) string {
	if cell.Text == nil {
		return "(null)"
	}
	return printable(*cell.Text)
}

// jsonRow is an object with the columns in order, and numbers with all their digits.
type jsonRow []agent.Cell

func (row jsonRow) MarshalJSON() ([]byte, error) {
	unquoted := []record.Kind{record.Boolean, record.Int32, record.Int64, record.Decimal, record.Float, record.TimeMicros}
	out := []byte{'{'}
	for i, cell := range row {
		name, _ := json.Marshal(cell.Column) // text always has a JSON form
		value, _ := json.Marshal(cell.Text)
		if cell.Text != nil && slices.Contains(unquoted, cell.Type.Kind) {
			value = []byte(*cell.Text)
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = slices.Concat(out, name, []byte{':'}, value)
	}
	return append(out, '}'), nil
}
