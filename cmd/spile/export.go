package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/target/format"
)

// outputFlags say what a file is to be like.
func outputFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "format", Usage: "parquet, csv, json or jsonl", DefaultText: "by the extension, or else parquet"},
		&cli.StringFlag{Name: "compression", Usage: "of Parquet: zstd, snappy, gzip or none", DefaultText: "zstd"},
		switchFlag("spark", "in Parquet, write a time of day as microseconds since midnight"),
		&cli.StringFlag{Name: "delimiter", Usage: "of CSV: comma, colon, pipe, semicolon, tab, or one character", DefaultText: "comma"},
		&cli.StringFlag{Name: "encoding", Usage: "of CSV: utf-8, utf-8-bom, utf-16, or a name such as windows-1252", DefaultText: "utf-8"},
		switchFlag("no-header", "in CSV, leave the line of names out"),
		switchFlag("spreadsheet", "in CSV, put a ' before text that begins like a formula"),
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
		Format:  format.Options{Spark: c.Bool("spark"), Delimiter: c.String("delimiter"), Encoding: c.String("encoding"), NoHeader: c.Bool("no-header"), Spreadsheet: c.Bool("spreadsheet")},
		Columns: c.StringSlice("columns"), PartitionBy: c.StringSlice("partition-by"), RowGroupRows: c.Int("row-group-rows"),
	}
	var err error
	if c.IsSet("where") {
		if req.Where, err = filter.Parse(c.String("where")); err != nil {
			return req, wrongUsage(c, "--where: "+err.Error())
		}
	}
	if c.String("format") != "" {
		req.Format.Kind, err = format.ParseKind(c.String("format"))
	}
	switch {
	case err != nil:
		return req, wrongUsage(c, err.Error())
	case req.Path == "":
		return req, wrongUsage(c, "it must be said where to write: "+c.Command.ArgsUsage)
	case req.Path == "-":
		req.Path, req.Stream = "", p.stdout
	}
	return req, nil
}

func (p *program) exportCommand() *cli.Command {
	output := &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the file or folder at `PATH`, which may be a URL, or - for standard output"}
	return &cli.Command{
		Name: "export", Usage: "write a snapshot from the store, with no call to SAP", ArgsUsage: "ENTITY -o PATH",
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
