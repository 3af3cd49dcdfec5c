package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/target/folder"
)

func (p *program) verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "compare every cell with the source, and exit with 3 if any differs", ArgsUsage: "[ENTITY...]",
		Flags: []cli.Flag{
			connectionFlag(), switchFlag("repair", "apply the differences as changes"), massDeleteFlag(),
			&cli.StringFlag{Name: "report", Usage: "write evidence for an auditor to the `FILE`, as JSON"},
			limitFlag(1000, "differences of an entity; all are counted"), windowFlag(), jsonFlag(),
		},
		Action: func(c *cli.Context) error {
			// A read can take hours, so a path that will not do shows first.
			if above := filepath.Dir(c.String("report")); c.String("report") != "" && p.served == nil {
				if err := disk.MakeFolder(above, 0o777); err != nil {
					return err
				}
				if _, err := disk.Writable(above); err != nil {
					return err
				}
			}
			return p.withAgent(0, many, p.verify)(c)
		},
	}
}

func (p *program) verify(c *cli.Context, a *agent.Agent) error {
	report := c.String("report")
	req := agent.VerifyRequest{Selection: selection(c), Repair: c.Bool("repair"), AllowMassDelete: c.Bool("allow-mass-delete"), Limit: c.Int("limit"), Evidence: report != ""}
	all := []agent.Verification{}
	err := a.Verify(c.Context, req, func(v agent.Verification) {
		p.display.clear()
		if all = append(all, v); !c.Bool("json") && v.Error == nil {
			printVerification(p.stdout, v)
		}
	})
	if errors.Is(err, agent.ErrUsage) {
		return err
	}
	var outputErr error
	if c.Bool("json") {
		outputErr = printJSON(p.stdout, all)
	}
	if report != "" {
		var text bytes.Buffer
		outputErr = errors.Join(outputErr, printJSON(&text, all), p.writeReport(report, text.Bytes()))
	}
	if outputErr != nil {
		return errors.Join(outputErr, err)
	}
	return err
}

func writeReport(path string, data []byte) error {
	return disk.WriteFile(path, 0o600, folder.Bytes(data))
}

func printVerification(w io.Writer, v agent.Verification) {
	show := func(text *string) string {
		if text == nil {
			return "null"
		}
		return strconv.Quote(*text)
	}
	for _, d := range v.Differences {
		var cells []string
		for _, m := range d.Columns {
			cells = append(cells, fmt.Sprintf("%s is %s in the source and %s here", printable(m.Column), show(m.Source), show(m.Copy)))
		}
		fmt.Fprintln(w, strings.TrimSuffix(fmt.Sprintf("%s: %s %q: %s", v.Entity, d.Kind, d.Key, strings.Join(cells, "; ")), ": "))
	}
	verdict := "equal"
	if !v.Equal {
		verdict = fmt.Sprintf("%s missing, %s extra, %s different", humanize.Comma(v.Missing), humanize.Comma(v.Extra), humanize.Comma(v.Different))
	}
	if v.OtherColumns {
		verdict += ", and other columns"
	}
	if v.Repaired {
		verdict += ", all repaired"
	}
	fmt.Fprintf(w, "%s: %s; %s compared, %s skipped\n", v.Entity, verdict, count(v.Compared, "row"), humanize.Comma(v.Skipped))
	if v.Note != nil {
		fmt.Fprintf(w, "%s: %s\n", v.Entity, printable(*v.Note))
	}
}
