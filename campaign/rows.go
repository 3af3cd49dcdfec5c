package main

import (
	"iter"
	"maps"
	"slices"

	"github.com/spile-agent/spile/internal/sapsim"
)

// changing is the rows that spile replicates, with the key in the first column.
// No key comes back once it has gone.
type changing interface {
	Columns() []string
	// Rows are those that are committed now, and FormerRows has all that once were.
	Rows() iter.Seq[[]string]
	FormerRows() iter.Seq[[]string]
	// Churn makes seeded changes, and ChurnUnseen such as no capture method notices.
	Churn(n int)
	ChurnUnseen(n int)
}

// past gives FormerRows to a table, which keeps none. It is enough to look before
// each batch of changes, since spile waits for its answer meanwhile.
type past map[string][]string

func (p past) remember(rows iter.Seq[[]string]) {
	for row := range rows {
		p[line(row)] = row
	}
}

func (p past) FormerRows() iter.Seq[[]string] { return maps.Values(p) }

// sapTable is a table of the simulator that has the column BSTNK.
type sapTable struct {
	*sapsim.Table
	past
	sim *sapsim.Server
}

func openSAPTable(sim *sapsim.Server, name string) sapTable {
	t := sapTable{sim.Table(name), past{}, sim}
	t.InstallTriggers()
	return t
}

func (t sapTable) Churn(n int) {
	t.remember(t.Rows())
	t.Table.Churn(n)
}

func (t sapTable) ChurnUnseen(n int) {
	t.remember(t.Rows())
	t.DropTriggers()
	defer t.InstallTriggers()
	tx, rows := t.sim.Begin().Direct(), slices.Collect(t.Rows())
	for i := range n {
		tx.Update(t.Table, rows[i*len(rows)/n][:1], sapsim.Row{"BSTNK": "unseen"})
	}
	tx.Commit()
}
