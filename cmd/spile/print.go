package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"
)

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable aligns rows of cells.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printable quotes text that a terminal would act on, or that would not show as it is.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}

func printableLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// printList prints items as JSON, or as a table of their cells under a heading.
func printList[T any](w io.Writer, asJSON bool, items []T, heading []string, cells func(T) []string) error {
	if asJSON {
		return printJSON(w, append([]T{}, items...))
	}
	table := [][]string{heading}
	for _, item := range items {
		table = append(table, cells(item))
	}
	for _, row := range table {
		for i := range row {
			row[i] = printable(row[i])
		}
	}
	return printTable(w, table)
}

// printLines prints items as JSON where that is asked for, and else a line for each.
func printLines[T any](p *program, c *cli.Context, items []T, line func(T) string) error {
	if p.display.clear(); c.Bool("json") {
		return printJSON(p.stdout, append([]T{}, items...))
	}
	for _, item := range items {
		if _, err := fmt.Fprintln(p.stdout, printable(line(item))); err != nil {
			return err
		}
	}
	return nil
}
