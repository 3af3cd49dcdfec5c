// Package table reads tables and views through a [Reader], and finds their
// changes. Each capture method is written once, above the readers.
package table

import (
	"context"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

// Open logs on, once. An explicit refusal is a [source.ErrLogonRefused].
type Open func(ctx context.Context) (Reader, error)

// Reader is one session with a system that holds tables. It serves one goroutine
// at a time. No error of a Reader quotes a row's value, since that may be one
// which is to be pseudonymized.
//
// A cell is text that [record.Builder] reads as its column's type. A cell that
// Read has given can be passed back, in a [Match] or as After, and then stands
// for exactly that stored value.
type Reader interface {
	// Describe finds a table or view by its name, in any case.
	Describe(ctx context.Context, object string, options Options) (*Table, error)
	// Search returns at most limit tables and views whose names match.
	Search(ctx context.Context, pattern source.Pattern, limit int) ([]source.Object, error)

	// Read gives the rows that a query asks for, a page at a time. A row that is
	// there throughout comes exactly once, whatever else is written meanwhile, and
	// each value is exact: one that cannot be is an error that names its column.
	// The next page is not asked for until page returns, and page may call the
	// Reader itself.
	Read(ctx context.Context, q Query, page func(Page) error) error

	// Now returns the system's clock, in the zone of its dates and times of day.
	Now(ctx context.Context) (time.Time, error)
	Close() error
}

// Options say how columns are typed.
type Options struct {
	TimeOfDay record.Kind
	// StoredAmounts leaves amounts without SAP's currency shift. Otherwise reading
	// an amount whose currency cannot be found is an error.
	StoredAmounts bool
}

// Table is what a system says of a table or view.
type Table struct {
	// Name is as the system spells it.
	Name string
	// Fields lacks the client, since only the logon's is read.
	Fields []source.Field
	// Key names the declared key's columns in order, and may be empty.
	Key []string
	// Client is the name of the client column, if there is one.
	Client string
	// Lengths holds, by name, the characters that each key column takes in a change document's key.
	Lengths map[string]int
	// Version, where the system has one, is another after all that can change rows unseen
	// by a trigger, such as a rewrite, a view's new definition, or a trigger that was off.
	Version string
	// Annotations has a CDS view's names in upper case, and its values without quotes.
	Annotations map[string]string
}

// Query asks for rows.
type Query struct {
	Table *Table
	// Columns are the cells of each row, in order. They include Key.
	Columns []string
	// Key is unique, and is what pages are cut by. Without one, all rows must come
	// from one point in time, or the read fails.
	Key []string
	// After, if set, is the Through of a page of an earlier read, and leaves out the rows up to it.
	After []string

	// Where must hold exactly. It has only and, or, comparisons and null tests, and
	// its values are cells, or are spelt as [record.Vector.Format] does. An initial
	// date or timestamp is below all others, or is null.
	Where *filter.Expr
	// Match must hold too, if it is set. It may be of any size.
	Match *Match
	// Hint is from [filter.Expr.Pushable]. Rows that fail it may be left out.
	Hint *filter.Expr

	// PageRows is the most rows of a page, and a page has about PageBytes at most.
	PageRows, PageBytes int
}

// Match asks for the rows whose Columns equal one of some lists of cells.
type Match struct {
	Columns []string
	Values  [][]string
}

// Page is some rows of a read.
type Page struct {
	// Rows belongs to whoever is given the page.
	Rows Rows
	// Through, if set, is a key such that this page and those before it hold all
	// rows up to it, in the system's own order, and no others.
	Through []string
}
