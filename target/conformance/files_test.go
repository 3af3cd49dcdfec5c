package conformance_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/target/folder"
)

// site is a folder that a file target writes to.
type site struct {
	*testing.T
	folder.Folder
	// settings are the keys that name it, as in `url: out`.
	settings string
	down     func(bool)
}

// place makes a site, as [start] makes a subject.
type place func(t *testing.T, home string) site

func onThisHost(t *testing.T, home string) site {
	out := filepath.Join(home, "out")
	return site{t, folder.Local(out), "url: out", unmounted(t, out)}
}

func (s site) content(name string) []byte {
	s.Helper()
	data, err := folder.ReadAll(s.Context(), s, name)
	fixture.Check(s, err)
	return data
}

func (s site) names(below string) (names []string) {
	s.Helper()
	fixture.Check(s, s.List(s.Context(), below, func(e folder.Entry) error { names = append(names, e.Name); return nil }))
	return names
}

// row holds the cells that are not null, by their columns' names.
type row map[string]string

// rows reads a file of any format, with the values of its partition. Text needs its columns' types.
func (s site) rows(name string, types map[string]string) (rows []row) {
	s.Helper()
	data := s.content(name)
	switch path.Ext(name) {
	case ".parquet":
		table, err := readback.Parse(data)
		fixture.Check(s, err)
		rows, types = named(table.Columns, table.Rows), nil
	case ".csv":
		lines := parseCSV(string(data))
		rows = named(lines[0], lines[1:])
	case ".jsonl":
		rows = s.objects([]byte("[" + strings.ReplaceAll(strings.TrimSuffix(string(data), "\n"), "\n", ",") + "]"))
	default:
		rows = s.objects(data)
	}
	for _, r := range rows {
		for column, cell := range r {
			switch of := types[column]; {
			case strings.HasPrefix(of, "DECIMAL") && strings.Contains(cell, "."):
				r[column] = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
			case of == "BYTE_ARRAY" || of == "VARBINARY":
				raw, err := base64.StdEncoding.DecodeString(cell)
				fixture.Check(s, err)
				r[column] = fmt.Sprintf("%X", raw)
			}
		}
		for level := range strings.SplitSeq(path.Dir(name), "/") {
			if column, value, is := strings.Cut(level, "="); is && value != "__HIVE_DEFAULT_PARTITION__" {
				r[column], _ = url.PathUnescape(value)
			}
		}
	}
	return rows
}

func named(columns []string, lines [][]string) (rows []row) {
	for _, cells := range lines {
		r := row{}
		for i, cell := range cells {
			if cell != readback.Null {
				r[columns[i]] = cell
			}
		}
		rows = append(rows, r)
	}
	return rows
}

// Package csv cannot tell null from empty text, and changes the line ends in a cell.
var csvCell = regexp.MustCompile(`("(?:[^"]|"")*"|[^",\n]*)([,\n])`)

func parseCSV(text string) (lines [][]string) {
	var cells []string
	for _, match := range csvCell.FindAllStringSubmatch(text, -1) {
		cell := match[1]
		if cell == "" {
			cell = readback.Null
		} else if cell[0] == '"' {
			cell = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
		if cells = append(cells, cell); match[2] == "\n" {
			lines, cells = append(lines, cells), nil
		}
	}
	return lines
}

func (s site) objects(array []byte) (rows []row) {
	s.Helper()
	var objects []map[string]json.RawMessage
	fixture.Check(s, json.Unmarshal(array, &objects))
	for _, object := range objects {
		r := row{}
		for column, value := range object {
			if cell := string(value); value[0] == '"' {
				fixture.Check(s, json.Unmarshal(value, &cell))
				r[column] = cell
			} else if !bytes.Equal(value, []byte("null")) {
				r[column] = cell
			}
		}
		rows = append(rows, r)
	}
	return rows
}

// lines returns some columns of rows.
func lines(columns []string, rows []row) (all [][]string) {
	for _, r := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			var present bool
			if cells[i], present = r[column]; !present {
				cells[i] = readback.Null
			}
		}
		all = append(all, cells)
	}
	return all
}
