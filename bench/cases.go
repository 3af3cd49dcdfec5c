package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// benchCase is a load, then changes if any, then an export if any. The last of
// these steps is the one that is timed.
type benchCase struct {
	name, title   string
	load, changes input
	export        bool
	partitionBy   string
	// alone is set where DuckDB only loads the sorted rows once, to check spile's.
	alone bool
	// fed is set where publish applies those changes, and the rate counts them.
	fed input
	// again is a command that is timed after the load, and must change nothing.
	again string
	// publish is timed after the load, and feeds a target.
	publish func(context.Context, trial) (outcome, error)
}

func allCases() []benchCase {
	return []benchCase{
		{name: "sorted", title: "sorted load", load: sortedLoad},
		{name: "unsorted", title: "unsorted load", load: unsortedLoad},
		{name: "export", title: "export, unchanged blocks", load: sortedLoad, export: true},
		{name: "scattered", title: "1% scattered changes, once", load: sortedLoad, changes: onePercent},
		{name: "hundred", title: "100 changes", load: sortedLoad, changes: oneHundred},
		{name: "refresh", title: "export after 1% scattered changes", load: sortedLoad, changes: onePercent, export: true},
		{name: "partitioned", title: "export partitioned by SalesOrganization", load: sortedLoad, export: true, partitionBy: "SalesOrganization"},
		{name: "odata", title: "OData load from saved pages on loopback", load: odataLoad, alone: true},
		{name: "postgres", title: `PostgreSQL load, with psql's \copy in DuckDB's place`, load: postgresLoad},
		{name: "reconcile", title: "reconcile of unchanged rows, unsorted", load: unsortedLoad, again: "reload", alone: true},
		{name: "verify", title: "verify of unchanged rows, unsorted", load: unsortedLoad, again: "verify", alone: true},
		{name: "changefiles", title: "all rows to change files as Parquet", load: sortedLoad, publish: toChangeFiles("parquet"), alone: true},
		{name: "changefiles-csv", title: "all rows to change files as CSV", load: sortedLoad, publish: toChangeFiles("csv"), alone: true},
		{name: "changefiles-jsonl", title: "all rows to change files as JSON Lines", load: sortedLoad, publish: toChangeFiles("jsonl"), alone: true},
		{name: "deltalake", title: "1% changes among the newest keys, synced to a Delta table", load: sortedLoad, changes: newest, alone: true},
		{name: "kafka", title: "all rows to Kafka as JSON", load: sortedLoad, publish: toKafka("json"), alone: true},
		{name: "kafka-avro", title: "all rows to Kafka as Avro", load: sortedLoad, publish: toKafka("avro"), alone: true},
		{name: "database", title: "all rows to PostgreSQL", load: sortedLoad, publish: toPostgres, alone: true},
		{name: "database-changes", title: "1% scattered changes to the store and PostgreSQL", load: sortedLoad, publish: toPostgres, alone: true, fed: onePercent},
	}
}

func caseNames() (names []string) {
	for _, c := range allCases() {
		names = append(names, c.name)
	}
	return names
}

func selectCases(list string) (cases []benchCase, err error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(caseNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("unknown case %q; there are %s", name, strings.Join(caseNames(), ", "))
		}
		cases = append(cases, allCases()[i])
	}
	return cases, nil
}
