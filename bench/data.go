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
	object       = "I_SALESORDER"
	loadPackages = 40
)

// input names a folder of packages, each as an envelope (.json) and as its
// bare body (.csv). All kinds of changes follow directly on the load.
type input string

const (
	sortedLoad   input = "load-sorted"
	unsortedLoad input = "load-unsorted"
	onePercent   input = "scattered-1-percent"
	oneHundred   input = "scattered-100"
	newest       input = "newest-1-percent"
	// odataLoad holds the same rows as OData pages.
	odataLoad input = "load-odata"
	// postgresLoad is no folder, but a table that is filled with the same rows.
	postgresLoad input = "load-postgres"
)

// data is the generated input for one size.
type data struct {
	dir  string
	rows int
}

func dataIn(root string, rows int) data {
	return data{filepath.Join(root, fmt.Sprint("rows-", rows)), rows}
}

func (d data) folder(in input) string { return filepath.Join(d.dir, string(in)) }

// missing returns the inputs of some cases that have not been generated.
func (d data) missing(cases []benchCase) []input {
	needed := []input{sortedLoad}
	for _, c := range cases {
		needed = append(needed, c.load, c.changes, c.fed)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(needed))), func(in input) bool {
		_, err := os.Stat(d.folder(in))
		return in == "" || in == postgresLoad || err == nil
	})
}

// withOrders lends fresh sales orders to use.
func (d data) withOrders(use func(*sapsim.Entity) error) error {
	return d.withSimulator(func(sim *sapsim.Server) error { return use(sim.Entity(object)) })
}

func (d data) withSimulator(use func(*sapsim.Server) error) error {
	// Only this metadata tells a reader of recorded packages which numbers are amounts.
	sim, err := sapsim.Start(sapsim.Options{Seed: 1, Rows: d.rows, Switches: sapsim.Switches{SLTMetadata: true}})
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
		return func(e *sapsim.Entity) iter.Seq[sapsim.Package] { return e.Load((d.rows-1)/loadPackages+1, sorted) }
	}
	changes := func(n int, amongNewest bool) source {
		return func(e *sapsim.Entity) iter.Seq[sapsim.Package] {
			return slices.Values([]sapsim.Package{e.Changes(n, amongNewest)})
		}
	}
	partial := data{d.dir + ".partial", d.rows}
	defer os.RemoveAll(partial.dir)
	sources := map[input]source{
		sortedLoad: load(true), unsortedLoad: load(false), oneHundred: changes(100, false),
		onePercent: changes(max(d.rows/100, 1), false), newest: changes(max(d.rows/100, 1), true),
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
		name := filepath.Join(d.folder(in), fmt.Sprintf("%s-%03d", in, n))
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
