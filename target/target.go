// Package target is the contract between the agent and the places that rows go
// to, and the writing of Parquet files and folders that they share with export.
package target

import (
	"context"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// Target is a place that is kept in step with the store, never with SAP.
type Target interface {
	// ReadsChanges tells whether Publish uses the journal. Where no target of an
	// entity does, nothing is journalled.
	ReadsChanges() bool

	// Check fails where Publish is sure to. It leaves nothing behind.
	Check(entity string) error

	// Files returns the local files that hold an entity's rows.
	Files(entity string) []string

	// Publish brings the target's copy of an entity from the sequence of its
	// last success, zero at first, to the table's, and tells whether it wrote.
	// It is called after every round, and again after a failure or a crash, so
	// it may be repeated. A failure holds up no other target.
	Publish(ctx context.Context, entity string, table Table, cursor record.Sequence) (wrote bool, err error)
}

// Table is an entity at one point in time. What it passes to a function is
// valid until that returns.
type Table interface {
	Schema() *record.Schema
	Sequence() record.Sequence
	Rows() int64

	// EachGroup gives all rows, in key order.
	EachGroup(layout parquetw.Layout, emit func(*parquetw.RowGroup) error) error
	// EachPartition gives all rows, one partition after another. A partition is
	// the rows whose by columns have the same joined names. It needs a path for
	// a scratch file.
	EachPartition(
		layout parquetw.Layout, by []record.Column, scratchPath string,
		name func(c record.Column, value string, present bool) string,
		emit func(partition string, g *parquetw.RowGroup) error,
	) error

	// Journalled tells whether EachChange can give all changes after a
	// sequence. A target that is further back takes all rows instead.
	Journalled(after record.Sequence) bool
	// EachChange gives the changes after a sequence, in order.
	EachChange(after record.Sequence, do func(*record.Batch) error) error
}
