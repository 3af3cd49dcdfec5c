package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/readback"
)

var (
	errTorn     = errors.New("the snapshot is not whole")
	errInvented = errors.New("the snapshot has a row that never existed")
	errDiffers  = errors.New("the snapshot differs from the source")
	errLitter   = errors.New("something was left behind")
)

func keysOf(e changing) map[string]bool {
	keys := map[string]bool{}
	for row := range e.Rows() {
		keys[row[0]] = true
	}
	return keys
}

func line(row []string) string { return strings.Join(row, "\x1f") }

func (s *site) snapshot() ([][]string, error) {
	data, err := os.ReadFile(s.snapshotPath())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errTorn, err)
	}
	table, err := readback.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errTorn, err)
	}
	if !slices.EqualFunc(table.Columns, s.rows.Columns(), strings.EqualFold) {
		return nil, fmt.Errorf("%w: its columns are %q", errTorn, table.Columns)
	}
	return table.Rows, nil
}

// judgeInterim checks a snapshot that may be behind. It may be missing only if
// none was published before.
func (s *site) judgeInterim(published bool) error {
	rows, err := s.snapshot()
	if !published && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	existed, lasting := map[string]bool{}, map[string]bool{}
	for row := range s.rows.Rows() {
		existed[line(row)], lasting[row[0]] = true, s.loadedKeys[row[0]]
	}
	for row := range s.rows.FormerRows() {
		existed[line(row)] = true
	}
	seen := map[string]bool{}
	for _, row := range rows {
		switch {
		case !existed[line(row)]:
			return fmt.Errorf("%w: %.400q", errInvented, line(row))
		case seen[row[0]] && !s.keyless:
			return fmt.Errorf("%w: it has the key %s twice", errTorn, row[0])
		}
		seen[row[0]] = true
	}
	for key, always := range lasting {
		if always && !seen[key] && !s.keyless {
			return fmt.Errorf("%w: it lacks the key %s, which the source has always had", errTorn, key)
		}
	}
	return nil
}

// judgeEqual requires the source's rows, each as often as the source has it.
func (s *site) judgeEqual() error {
	rows, err := s.snapshot()
	if err != nil {
		return err
	}
	surplus := map[string]int{}
	for _, row := range rows {
		surplus[line(row)]++
	}
	for row := range s.rows.Rows() {
		surplus[line(row)]--
	}
	var wrong []string
	for row, n := range surplus {
		if key, _, _ := strings.Cut(row, "\x1f"); n != 0 {
			wrong = append(wrong, fmt.Sprintf("%s %+d", key, n))
		}
	}
	if slices.Sort(wrong); wrong != nil {
		return fmt.Errorf("%w in %d rows; by key, extra or missing: %.300s", errDiffers, len(wrong), strings.Join(wrong, ", "))
	}
	return nil
}

// judgeTidy requires that nothing is left but the subscription in use, the state
// file, locks, and the snapshot with its manifest.
func (s *site) judgeTidy() error {
	want := 0
	if s.subscribes() {
		want = 1
	}
	engine, gateway := s.sim.Subscriptions(), s.sim.ODataSubscriptions()
	if graphs := s.sim.RunningGraphs(); len(engine)+len(gateway) != want || graphs > 0 {
		return fmt.Errorf("%w: SAP has %d graphs and the subscriptions %v %v, and should have %d of those", errLitter, graphs, engine, gateway, want)
	}
	for _, path := range []string{s.statePath(), s.snapshotPath()} {
		entries, err := os.ReadDir(filepath.Dir(path))
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".lock" || e.Name() == ".spile" })
		if len(entries) != 1 {
			return fmt.Errorf("%w: %v", errLitter, entries)
		}
	}
	return nil
}
