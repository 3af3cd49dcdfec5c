package table

import (
	"fmt"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

const (
	// defaultLag is SAP's own for a view's delta.byElement.
	defaultLag = 30 * time.Minute
	// clockSetBack is how far the source's clock may fall with no full read.
	clockSetBack = 5 * time.Minute
	// summerTime is how far a zone's offset changes, and shortestSeason how long it then stays.
	summerTime, shortestSeason = time.Hour, 28 * 24 * time.Hour
	day                        = 24 * time.Hour

	packedDate, packedTime = "20060102", "150405"
)

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// moment is a time as the system's clock and as a clock in UTC show it. Both are in [time.UTC].
type moment struct{ local, utc time.Time }

func momentOf(t time.Time) moment { return moment{t.UTC().Add(offset(t)), t.UTC()} }

// window returns the earliest stamp of a write that was not committed when changes were last taken.
func (r *round) window(lag time.Duration) moment {
	from := r.at.Since
	if r.now.Before(from) {
		from = r.now
	}
	m := momentOf(from.Add(-lag))
	if !r.at.Shifted.Before(m.utc) {
		m.local = m.local.Add(-max(summerTime, offset(from)-offset(r.now)))
	}
	return m
}

// stamp is a column that tells when a row was written, with another for the time of day if it has one.
type stamp struct {
	column, clock source.Field
	// layout and clockLayout spell their values.
	layout, clockLayout string
	inUTC               bool
}

func (t *Table) stamp(column, clock string) (s stamp, err error) {
	if s.column, err = t.field(column); err != nil {
		return s, err
	}
	typ, declared := s.column.Type, strings.ToUpper(s.column.SourceType)
	switch whole := typ.Precision - typ.Scale; {
	case typ.Kind == record.Date:
		s.layout = time.DateOnly
	case typ.Kind == record.Timestamp:
		s.layout = "2006-01-02T15:04:05.000000Z"
		s.inUTC = strings.HasPrefix(declared, "DEC") || strings.HasPrefix(declared, "UTCL") ||
			strings.Contains(declared, "WITH TIME ZONE") || strings.HasPrefix(declared, "DATETIMEOFFSET")
	case isText(s.column, len(packedDate)):
		s.layout = packedDate
	case isText(s.column, len(packedDate+packedTime)), typ.Kind == record.Decimal && (whole == 14 || whole == 15):
		s.layout = packedDate + packedTime
	default:
		return s, fmt.Errorf("%s of %s is a %s, which is neither a date nor a timestamp", s.column.Name, t.Name, s.column.SourceType)
	}
	if clock == "" {
		return s, nil
	}
	if s.clock, err = t.field(clock); err != nil {
		return s, err
	}
	switch {
	case s.layout != time.DateOnly && s.layout != packedDate:
		return s, fmt.Errorf("%s of %s is a timestamp, and takes no `time`", s.column.Name, t.Name)
	case isText(s.clock, len(packedTime)) && !strings.HasPrefix(strings.ToUpper(s.clock.SourceType), "TIME"):
		s.clockLayout = packedTime
	case s.clock.Type.Kind != record.Timestamp && strings.HasPrefix(strings.ToUpper(s.clock.SourceType), "TIM"):
		s.clockLayout = time.TimeOnly
	default:
		return s, fmt.Errorf("%s of %s is a %s, which is no time of day", s.clock.Name, t.Name, s.clock.SourceType)
	}
	return s, nil
}

// isText tells whether a column is text of a length, as SAP's dates and times are in its database.
func isText(f source.Field, length int) bool {
	return quotes(f.Type) && strings.Contains(f.SourceType, fmt.Sprintf("(%d)", length))
}

func quotes(t record.Type) bool { return t.Kind == record.Char || t.Kind == record.Text }

// since returns the condition that rows written at a moment or later pass.
func (s stamp) since(m moment) *filter.Expr {
	// Where nothing says which of the clocks a column follows, the earlier is safe.
	at := m.local
	if s.inUTC || s.clockLayout == "" && m.utc.Before(at) {
		at = m.utc
	}
	test := func(f source.Field, op filter.Op, layout string) *filter.Expr {
		return &filter.Expr{Op: op, Column: f.Name, Value: at.Truncate(time.Second).Format(layout), Quoted: quotes(f.Type)}
	}
	if s.clockLayout == "" {
		return test(s.column, filter.Ge, s.layout)
	}
	// The first test is one that an index on the date can serve.
	return allOf(test(s.column, filter.Ge, s.layout),
		anyOf(test(s.column, filter.Gt, s.layout), test(s.clock, filter.Ge, s.clockLayout), &filter.Expr{Op: filter.Null, Column: s.clock.Name}))
}

func allOf(terms ...*filter.Expr) *filter.Expr { return &filter.Expr{Op: filter.And, Terms: terms} }

func anyOf(terms ...*filter.Expr) *filter.Expr { return &filter.Expr{Op: filter.Or, Terms: terms} }
