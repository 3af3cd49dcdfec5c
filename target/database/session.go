//go:build !lite

package database

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/spile-agent/spile/record"
)

// statement is SQL, and its parameters, which are strings and times.
type statement struct {
	text string
	args []driver.Value
}

func sqlf(format string, parts ...any) statement {
	return statement{text: fmt.Sprintf(format, parts...)}
}

func (s statement) with(args ...driver.Value) statement { return statement{s.text, args} }

// parcel is some rows of some columns, which are named as the table has them.
type parcel struct {
	columns []record.Column
	vectors []record.Vector
	rows    []int32
}

// session is one connection, with one transaction at a time.
type session interface {
	// begin starts a transaction, which lasts no longer than ctx.
	begin(ctx context.Context) error
	// end commits it, or undoes it.
	end(ctx context.Context, commit bool) error
	exec(ctx context.Context, s statement) error
	// query gives rows as text, in which null is empty.
	query(ctx context.Context, s statement) ([][]string, error)
	// send takes the driver's path for many rows.
	send(ctx context.Context, into string, p parcel) error
	// close undoes what has not been committed.
	close()
}

// appendCell is [record.Vector.AppendValue], which has no text for a time in microseconds.
func appendCell(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	if t.Kind != record.TimeMicros {
		return v.AppendValue(dst, i, t)
	}
	seconds := v.Ints[i] / 1e6
	return fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
