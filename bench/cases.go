package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// benchCase is a load, then changes if any, then one more step if any. The last
// of these is the one that is timed.
type benchCase struct {
	name, title   string
	load, changes input
	// shaping applies to the load.
	shaping shaping
	// folded is set where the changes must end in their final form, with no work left for later.
	folded bool
	// capped gives spile one core and a hard limit of memory.
	capped bool
	export *export
	// alone is set where DuckDB only loads the sorted rows once, to check spile's.
	alone bool
	// fed is set where command applies those changes, and the rate counts them.
	fed input
	// instant is set where the time does not follow the rows.
	instant bool
	// command is timed after the load.
	command func(context.Context, trial) (outcome, error)
	// measure, if set, takes the place of [bench.measure].
	measure func(*bench, context.Context, benchCase) (result, error)
}

// shaping is a filter in a spelling that both tools read, and a column that becomes pseudonyms.
type shaping struct{ filter, pseudonym string }

// export is Parquet in one file, unless it says otherwise.
type export struct {
	format, partitionBy, where, columns string
	// scanned times DuckDB as it reads every cell of the file.
	scanned bool
}

const twoOrganizations = "SalesOrganization in ('1010', '1710')"

// headlineCases run in every shape.
func headlineCases() []benchCase {
	return []benchCase{
		{name: "sorted", title: "sorted load", load: sortedLoad},
		{name: "unsorted", title: "unsorted load", load: unsortedLoad},
		{name: "rounds", title: "20 rounds of 1% scattered changes, folds included", load: sortedLoad, changes: scatteredRounds, folded: true},
		{name: "rounds-newest", title: "the same among the newest keys", load: sortedLoad, changes: newestRounds, folded: true},
		{name: "hundred", title: "100 changes", load: sortedLoad, changes: oneHundred},
		{name: "export", title: "export, unchanged blocks", load: sortedLoad, export: &export{}},
		{name: "refresh", title: "export after 1% scattered changes", load: sortedLoad, changes: onePercent, export: &export{}},
		{name: "scan", title: "DuckDB scans either export", load: sortedLoad, export: &export{scanned: true}},
	}
}

// featureCases need the columns of sales orders.
func featureCases() []benchCase {
	exporting := func(name, title string, e export) benchCase {
		return benchCase{name: name, title: title, load: sortedLoad, export: &e}
	}
	after := func(name, title string, command func(context.Context, trial) (outcome, error)) benchCase {
		return benchCase{name: name, title: title, load: sortedLoad, command: command, alone: true}
	}
	instant := func(name, title string, command func(context.Context, trial) (outcome, error)) benchCase {
		return benchCase{name: name, title: title, load: sortedLoad, changes: onePercent, command: command, alone: true, fed: onePercent, instant: true}
	}
	get := unchanging("get", entityName, "0000000002")
	return []benchCase{
		{name: "scattered", title: "1% scattered changes, once", load: sortedLoad, changes: onePercent},
		{name: "filter", title: "sorted load with a filter", load: sortedLoad, shaping: shaping{filter: twoOrganizations}},
		{name: "pseudonyms", title: "sorted load with pseudonyms", load: sortedLoad, shaping: shaping{pseudonym: "SoldToParty"}},
		exporting("partitioned", "export partitioned by SalesOrganization", export{partitionBy: "SalesOrganization"}),
		exporting("where", "export with --where", export{where: twoOrganizations}),
		exporting("columns", "export of 4 columns", export{columns: "SalesOrder,SoldToParty,TotalNetAmount,CreationDate"}),
		exporting("csv", "export as CSV", export{format: "csv"}),
		exporting("jsonl", "export as JSON Lines", export{format: "jsonl"}),
		{name: "postgres", title: `PostgreSQL load, with psql's \copy in DuckDB's place`, load: postgresLoad, measure: (*bench).measurePostgres},
		{name: "odata", title: "OData load from saved pages on loopback", load: odataLoad, alone: true},
		{name: "slow-odata", title: "OData at 50 ms a call, beside the source's own time", load: odataLoad, measure: (*bench).measureSlow},
		{name: "slow-pipeline", title: "the same from the simulator's pipeline engine", load: pipelineLoad, measure: (*bench).measureSlow},
		{name: "slow-table", title: "the same from the simulator's table VBAK", load: tableLoad, measure: (*bench).measureSlow},
		{name: "capped", title: "unsorted load on one core, capped at 256 MiB", load: unsortedLoad, capped: true, alone: true},
		{name: "reconcile", title: "reconcile of unchanged rows, unsorted", load: unsortedLoad, command: unchanging("reload", entityName), alone: true},
		{name: "verify", title: "verify of unchanged rows, unsorted", load: unsortedLoad, command: unchanging("verify", entityName), alone: true},
		after("backup", "backup", backup),
		after("compact", "compact", unchanging("compact")),
		instant("status", "status", unchanging("status")),
		instant("get", "get", get),
		instant("daemon-status", "status, through the daemon's socket", served(unchanging("status"))),
		instant("daemon-get", "get, through the daemon's socket", served(get)),
		after("daemon-export", "export, through the daemon's socket", served(func(ctx context.Context, t trial) (outcome, error) { return t.writeOutput(ctx) })),
		after("changefiles", "all rows to change files as Parquet", toChangeFiles("parquet")),
		after("changefiles-csv", "all rows to change files as CSV", toChangeFiles("csv")),
		after("changefiles-jsonl", "all rows to change files as JSON Lines", toChangeFiles("jsonl")),
		{name: "deltalake", title: "1% changes among the newest keys, synced to a Delta table", load: sortedLoad, changes: newest, alone: true, measure: (*bench).measureDelta},
		after("kafka", "all rows to Kafka as JSON", toKafka("json")),
		after("kafka-avro", "all rows to Kafka as Avro", toKafka("avro")),
		after("database", "all rows to PostgreSQL", toPostgres),
		{name: "database-changes", title: "1% scattered changes to the store and PostgreSQL", load: sortedLoad, command: toPostgres, alone: true, fed: onePercent},
	}
}

// pick returns the items that a list names. The word all names all.
func pick[T any](what, list string, all []T, name func(T) string) (chosen []T, err error) {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	if list == "all" {
		return all, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("unknown %s %q; there are all, %s", what, name, strings.Join(names, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// selectCases returns the named cases of a shape, and with no names the headline ones.
func selectCases(list string, s shape) ([]benchCase, error) {
	cases := headlineCases()
	if list == "" {
		return cases, nil
	}
	if s.columns == "" {
		cases = append(cases, featureCases()...)
	}
	return pick("case", list, cases, func(c benchCase) string { return c.name })
}

// shape is a kind of entity.
type shape struct {
	name string
	// columns is the simulator's shape, and is empty for sales orders.
	columns string
	// fewer divides the rows, so that all shapes have about as many bytes.
	fewer int
	// packageRows is the most rows in a package of a load.
	packageRows int
}

func selectShapes(list string) ([]shape, error) {
	const usual = 50_000
	all := []shape{{"orders", "", 1, usual}, {"small-packages", "", 1, 1000}}
	for _, s := range []shape{
		{name: "columns-8", fewer: 1}, {name: "columns-153", fewer: 3}, {name: "columns-400", fewer: 8}, {name: "guid-key", fewer: 1},
		{name: "five-part-key", fewer: 1}, {name: "wide-decimals", fewer: 1}, {name: "long-text", fewer: 4}, {name: "blank", fewer: 2},
	} {
		all = append(all, shape{s.name, s.name, s.fewer, usual / s.fewer})
	}
	return pick("shape", list, all, func(s shape) string { return s.name })
}
