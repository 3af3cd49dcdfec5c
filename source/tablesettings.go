package source

import (
	"slices"
	"time"

	"github.com/spile-agent/spile/record/filter"
)

// The capture methods of tables and views, beside [Compare].
const (
	ByWatermark       = "watermark"
	ByChangeDocuments = "change_documents"
	ByChangeLog       = "change_log"
)

// The readers of an rfc connection.
const (
	TableReader    = "table"
	PipelineReader = "pipeline"
)

// TableSettings are the [Settings] that only tables and views have. A lag of 0 is the method's default.
type TableSettings struct {
	// Reader is empty where the capture method decides.
	Reader          string
	Watermark       *Watermark
	ChangeDocuments *ChangeDocuments
	ChangeLog       *ChangeLog
	InitialJoin     *InitialJoin
	// FindDeletes is the time from one comparison of keys to the next, or one of the constants.
	FindDeletes time.Duration
	// IgnoreDeletesAfterDays, if set, compares only the keys of rows whose watermark is that recent.
	IgnoreDeletesAfterDays int
	// StoredAmounts leaves amounts without SAP's currency shift.
	StoredAmounts bool
}

// The values of [TableSettings.FindDeletes] that are no interval.
const (
	FindDeletesAuto time.Duration = 0
	FindDeletesOff  time.Duration = -1
)

// Pair is a column of the entity, and the one that equals it in another table.
type Pair struct{ Own, Other string }

// Join leads from the entity to another table. With no On, that table's key
// equals the entity's columns of the same names.
type Join struct {
	Table string
	On    []Pair
}

// Watermark names the columns that tell when a row was last written. They are in Join's table, if it has one.
type Watermark struct {
	Join
	// Times is empty, or has the time of day for each of the first Columns.
	Columns, Times []string
	Lag            time.Duration
}

// ChangeDocuments says which entries of CDHDR and CDPOS name the entity's keys.
type ChangeDocuments struct {
	Class string
	// Join has the table that CDPOS names, where that is not the entity's object.
	Join
	Lag time.Duration
}

// ChangeLog names the logs that triggers fill.
type ChangeLog struct {
	// Logged has the main table, or none where that is the entity's object.
	Logged
	// Mapping has the to-one tables of a join view.
	Mapping []Logged
	Lag     time.Duration
}

// Logged is a table with triggers. Log is empty where it has the usual name.
type Logged struct {
	Join
	Log string
}

// InitialJoin limits the first load to the rows whose partner passes a filter.
type InitialJoin struct {
	Join
	Filter *filter.Expr
}

// ReadsTable tells whether an rfc connection reads the object as a table, and not through the pipeline engine.
func (s Settings) ReadsTable() bool {
	if s.Table.Reader != "" {
		return s.Table.Reader == TableReader
	}
	return slices.Contains([]string{Compare, ByWatermark, ByChangeDocuments, ByChangeLog}, s.Capture)
}

// Needed names a setting that only a table can honour, if one is set.
func (t TableSettings) Needed() string {
	switch {
	case t.Watermark != nil:
		return ByWatermark
	case t.ChangeDocuments != nil:
		return ByChangeDocuments
	case t.ChangeLog != nil:
		return ByChangeLog
	case t.InitialJoin != nil:
		return "initial_join"
	case t.StoredAmounts:
		return "amounts: stored"
	}
	return ""
}
