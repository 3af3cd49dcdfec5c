package table

import (
	"context"
	"strings"
)

// The columns of a change log. It has one more for the client and for each key
// column of its base table, named with [LogKeyPrefix].
const (
	// LogSequence is the log's key: a whole number from a sequence that starts at 1
	// and hands out its numbers in order, with no cache for each session.
	LogSequence = "SEQ"
	// LogOperation is I, U or D. An update that changes the key logs both keys.
	LogOperation = "OP"
	// LogTime is when the entry was written, in UTC.
	LogTime      = "TS"
	LogKeyPrefix = "K_"
)

// Log is a change log that an entity needs. Whoever prunes it deletes the oldest
// entries and leaves the newest, which shows a reader that it has missed nothing.
type Log struct {
	// Name is the log table's, as [Reader.Describe] takes it. It need not exist yet.
	Name string
	// Base is the table with the triggers. Its Client, if any, is logged before Key.
	Base *Table
	// Key names the columns of Base that are logged.
	Key []string
}

// logName is the usual name of a table's log, which is in the same schema.
func logName(base string) string {
	schema, name := splitName(base)
	prefix := "ZLOG_"
	if name == strings.ToLower(name) {
		prefix = "zlog_"
	}
	return schema + prefix + strings.ReplaceAll(strings.TrimPrefix(name, "/"), "/", "_")
}

// TriggerReader is a [Reader] that can see a database's triggers.
type TriggerReader interface {
	// MissingTriggers names the operations, of insert, update and delete, that no
	// enabled trigger writes to a log. It fails where it cannot tell.
	MissingTriggers(ctx context.Context, log Log) ([]string, error)
}

// TransactionReader is a [Reader] that can see a database's open transactions.
type TransactionReader interface {
	// OpenWriters names every transaction that is open and may have drawn a number
	// for a log, each by a name that it keeps until it ends. Where it cannot see
	// them all, as on a standby, it fails with [errors.ErrUnsupported].
	OpenWriters(ctx context.Context, log Log) ([]string, error)
}
