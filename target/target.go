// Package target is the contract between the agent and the places that rows go to.
package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// Target is a place that is kept in step with the store, never with SAP. Several
// entities may use it at once. It keeps no connection between calls, and gives up
// on one that is silent.
type Target interface {
	// ReadsChanges tells whether Publish uses the journal. Where no target of an
	// entity does, nothing is journalled.
	ReadsChanges() bool

	// Place says where an entity goes, without credentials. No two entities may have
	// the same, and with another the cursor and the notes start empty.
	Place(entity string) string

	// Check fails where Publish is sure to. It leaves nothing behind.
	Check(ctx context.Context, entity string) error

	// Publish makes the target's copy equal to the table. It is called after every
	// round, and again after a failure or a crash, so it may be repeated; and the
	// table may have moved on since. A failure holds up no other target. After one that
	// is a source.ErrLogonRefused it is not called until Check succeeds, since retries lock users.
	Publish(ctx context.Context, d Delivery) (Receipt, error)
}

// Filed is a target that keeps an entity's present rows in files.
type Filed interface {
	// EachFile gives those files as they are now, for an auditor's checksums.
	EachFile(ctx context.Context, entity string, do func(location string, content io.Reader) error) error
}

// Keyed is a target that may find rows by their key.
type Keyed interface {
	NeedsKey() bool
}

// ErrNoKey is how a [Keyed] target refuses an entity that has none.
var ErrNoKey = errors.New("this target finds rows by their key, and the entity has none; give it a `key`, or leave this target out of its `targets`")

// Delivery is one call for one entity.
type Delivery struct {
	Entity string
	// StagedDeletes is set where the table is the keys of another entity's deleted rows.
	StagedDeletes bool
	Table         Table
	// Cursor is the sequence of the last success, and zero at first. One of another
	// epoch shows that the place has been written, and not what it holds.
	Cursor record.Sequence
	// Notes is what SaveNotes last stored, durably. Notes are short, hold no value of
	// a row, and may be from a backup.
	Notes     string
	SaveNotes func(string) error
	// Scratch is a private, empty folder on this host, which is removed afterwards.
	Scratch string
	Now     time.Time
}

// Receipt is what a publication has left.
type Receipt struct {
	// Wrote is false where the target was up to date.
	Wrote bool
	// Location is the file, folder, table or topic with the rows, and Manifest the
	// file that describes them, if there is one. Both are set also where nothing was written.
	Location, Manifest string
}

// Table is an entity at one point in time. No transaction is open while it calls a
// function, and a batch or row group stays valid.
type Table interface {
	Schema() *record.Schema
	Sequence() record.Sequence
	Rows() int64

	// Blocks describes all stored blocks, in key order. A layout can choose a run of them.
	Blocks() ([]record.Block, error)
	// Has tells for each encoded key whether a row has it.
	Has(keys *record.Blobs) ([]bool, error)

	// EachGroup gives the rows that a layout chooses, in key order. Like the
	// methods below, it makes one call at a time, but may do so from another goroutine.
	EachGroup(layout parquetw.Layout, emit func(*parquetw.RowGroup) error) error
	// EachBatch is EachGroup for rows that are not to be Parquet.
	EachBatch(layout parquetw.Layout, do func(*record.Batch) error) error
	// EachPartition gives them one partition after another. A partition is the rows
	// whose by columns have the same joined names. It needs a path for a scratch file.
	EachPartition(
		layout parquetw.Layout, by []record.Column, scratchPath string,
		name func(c record.Column, value string, present bool) string,
		emit func(partition string, g *parquetw.RowGroup) error,
	) error

	// Journalled tells whether EachChange can go on from a sequence, and whether it
	// then gives each change as it was made, so that a second call gives the same. A
	// target that it cannot reach may hold any rows: it takes EachRow, and must rid
	// itself of all others.
	Journalled(after record.Sequence) (reaches, exactly bool)
	// EachChange gives the changes after a sequence and up to a counter, in order and
	// in the present schema, with their counters. A key is at most once in a batch. A
	// row whose operation removes it has only its key. Where it is not exact, it gives
	// the keys that were removed and then all rows as updates, whatever upTo is.
	EachChange(after record.Sequence, upTo uint64, do func(*record.Batch) error) error
	// EachRow gives all rows in key order, with an operation and the table's counter.
	EachRow(op record.Op, do func(*record.Batch) error) error
}

// Lost returns the error for a place that has been written, and whose marker has gone.
func Lost(marker string) error {
	return fmt.Errorf("%s was written before and is gone, as when a share is not mounted; bring it back, or start afresh with `spile resend TARGET`", marker)
}

// Operation returns the letter that SAP's replication flows give an operation.
func Operation(op record.Op) byte {
	switch op {
	case record.Delete:
		return 'X'
	case record.Archive:
		return 'M'
	case record.Expel:
		return 'B'
	}
	return byte(op)
}
