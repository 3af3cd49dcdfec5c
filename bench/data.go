package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/spile-agent/spile/internal/sapsim"
)

const (
	object = "I_SALESORDER"
	// A load has at least loadPackages, and a series of changes has rounds of them.
	loadPackages, rounds = 40, 20
)

// input names a folder of packages, each as an envelope (.json) and as its
// bare body (.csv). All kinds of changes follow directly on the load.
type input string

const (
	sortedLoad      input = "load-sorted"
	unsortedLoad    input = "load-unsorted"
	onePercent      input = "scattered-1-percent"
	oneHundred      input = "scattered-100"
	newest          input = "newest-1-percent"
	scatteredRounds input = "scattered-rounds"
	newestRounds    input = "newest-rounds"
	// odataLoad holds the same rows as OData pages.
	odataLoad input = "load-odata"
	// These are no folders, but servers.
	postgresLoad input = "postgres"
	pipelineLoad input = "pipeline"
	tableLoad    input = "table"
)

// data is the generated input for one shape and size.
type data struct {
	dir     string
	shape   shape
	rows    int
	columns []sapsim.Column
}

func dataIn(root string, s shape, rows int) (d data, err error) {
	d = data{shape: s, rows: max(rows/s.fewer, 1)}
	if d.dir, err = filepath.Abs(filepath.Join(root, fmt.Sprint(s.name, "-", d.rows))); err != nil {
		return d, err
	}
	err = d.withOrders(func(e *sapsim.Entity) error {
		d.columns = e.Definition()
		return nil
	})
	return d, err
}

func (d data) key() (names []string) {
	for _, c := range d.columns {
		if c.Key {
			names = append(names, c.Name)
		}
	}
	return names
}

// onePercent returns the number of changes in a round.
func (d data) onePercent() int { return max(d.rows/100, 1) }

func (d data) folder(in input) string { return filepath.Join(d.dir, string(in)) }

// missing returns the inputs of some cases that have not been generated.
func (d data) missing(cases []benchCase) []input {
	needed := []input{sortedLoad}
	for _, c := range cases {
		needed = append(needed, c.load, c.changes, c.fed)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(needed))), func(in input) bool {
		_, err := os.Stat(d.folder(in))
		return err == nil || slices.Contains([]input{"", postgresLoad, pipelineLoad, tableLoad}, in)
	})
}

// withOrders lends fresh sales orders to use.
func (d data) withOrders(use func(*sapsim.Entity) error) error {
	return d.withSimulator(func(sim *sapsim.Server) error { return use(sim.Entity(object)) })
}

func (d data) withSimulator(use func(*sapsim.Server) error) error {
	// Only this metadata tells a reader of recorded packages which numbers are amounts.
	sim, err := sapsim.Start(sapsim.Options{Seed: 1, Rows: d.rows, Shape: d.shape.columns, Switches: sapsim.Switches{SLTMetadata: true}})
	if err != nil {
		return err
	}
	defer sim.Close()
	return use(sim)
}

// generate writes the inputs that some cases lack. Each folder appears only once it is complete.
func (d data) generate(cases []benchCase) error {
	type source func(*sapsim.Entity) iter.Seq[sapsim.Package]
	load := func(sorted bool) source {
		return func(e *sapsim.Entity) iter.Seq[sapsim.Package] {
			return e.Load(min((d.rows-1)/loadPackages+1, d.shape.packageRows), sorted)
		}
	}
	changes := func(packages, n int, amongNewest bool) source {
		return func(e *sapsim.Entity) iter.Seq[sapsim.Package] {
			return func(yield func(sapsim.Package) bool) {
				for i := 0; i < packages && yield(e.Changes(n, amongNewest)); {
					i++
				}
			}
		}
	}
	partial := d
	partial.dir += ".partial"
	defer os.RemoveAll(partial.dir)
	sources := map[input]source{
		sortedLoad: load(true), unsortedLoad: load(false), oneHundred: changes(1, 100, false),
		onePercent: changes(1, d.onePercent(), false), newest: changes(1, d.onePercent(), true),
		scatteredRounds: changes(rounds, d.onePercent(), false), newestRounds: changes(rounds, d.onePercent(), true),
	}
	err := os.MkdirAll(d.dir, 0o755)
	for _, in := range d.missing(cases) {
		if err == nil && in == odataLoad {
			err = d.withSimulator(partial.writePages)
		} else if err == nil {
			err = d.withOrders(func(e *sapsim.Entity) error { return partial.write(in, sources[in](e)) })
		}
		if err == nil {
			err = os.Rename(partial.folder(in), d.folder(in))
		}
	}
	return err
}

// write names the files so that changes sort after a load.
func (d data) write(in input, packages iter.Seq[sapsim.Package]) error {
	if err := os.MkdirAll(d.folder(in), 0o755); err != nil {
		return err
	}
	n := 0
	for p := range packages {
		n++
		name := filepath.Join(d.folder(in), fmt.Sprintf("%s-%05d", in, n))
		err := os.WriteFile(name+".json", p.Envelope, 0o644)
		if len(p.Body) > 0 {
			err = errors.Join(err, os.WriteFile(name+".csv", p.Body, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return syncTree(d.folder(in))
}
