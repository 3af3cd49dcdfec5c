package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/record/filter"
)

// outputFlags say what a file is to be like.
func outputFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "format", Usage: "only parquet", DefaultText: "by the extension"},
		&cli.StringFlag{Name: "compression", Value: "zstd", Usage: "zstd, snappy, gzip or none"},
		&cli.StringSliceFlag{Name: "partition-by", Usage: "make a Hive-partitioned folder by these `COLUMNS`"},
		&cli.StringSliceFlag{Name: "columns", Usage: "write only these `COLUMNS`, in this order"},
		&cli.StringFlag{Name: "where", Usage: "write only the rows that pass the `FILTER`"},
		&cli.IntFlag{Name: "row-group-rows", Usage: "put `N` rows in each row group", DefaultText: "as stored, about 16,000"},
		jsonFlag(),
	}
}

func (p *program) output(c *cli.Context, path string) (agent.ExportRequest, error) {
	req := agent.ExportRequest{
		Path: path, Compression: c.String("compression"),
		Columns: c.StringSlice("columns"), PartitionBy: c.StringSlice("partition-by"), RowGroupRows: c.Int("row-group-rows"),
	}
	if c.IsSet("where") {
		var err error
		if req.Where, err = filter.Parse(c.String("where")); err != nil {
			return req, wrongUsage(c, "--where: "+err.Error())
		}
	}
	format := strings.ToLower(c.String("format"))
	if extension := strings.ToLower(filepath.Ext(req.Path)); format == "" && slices.Contains([]string{".csv", ".json", ".jsonl"}, extension) {
		format = extension[1:]
	}
	switch {
	case req.Path == "":
		return req, wrongUsage(c, "it must be said where to write: "+c.Command.ArgsUsage)
	case strings.Contains(req.Path, "://"):
		return req, wrongUsage(c, "the output must be a path on this host")
	case format != "" && format != "parquet":
		return req, wrongUsage(c, fmt.Sprintf("the only format is parquet, not %s", format))
	case req.Path == "-":
		req.Path, req.Stream = "", p.stdout
	}
	return req, nil
}

func (p *program) exportCommand() *cli.Command {
	output := &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the file or folder at `PATH`, or - for standard output"}
	return &cli.Command{
		Name: "export", Usage: "write a Parquet snapshot from the store, with no call to SAP", ArgsUsage: "ENTITY -o PATH",
		Flags:  append([]cli.Flag{output}, outputFlags()...),
		Action: p.withAgent(1, 1, p.export),
	}
}

func (p *program) export(c *cli.Context, a *agent.Agent) error {
	req, err := p.output(c, c.String("output"))
	if err != nil {
		return err
	}
	req.Entity = c.Args().First()
	result, err := a.Export(c.Context, req)
	switch {
	case err != nil || req.Stream != nil:
		return err
	case c.Bool("json"):
		return printJSON(p.stdout, result)
	}
	_, err = fmt.Fprintf(p.stdout, "%s: wrote %s to %s\n", result.Entity, count(result.Rows, "row"), result.Path)
	return err
}
