package sapsim

import "time"

const (
	dateLayout = "20060102"
	timeLayout = "150405"
	// zoneOffset is that of CET without summer time, in seconds east of UTC.
	zoneOffset = 3600
)

// Now returns the system's clock in its zone, which is CET with summer time. It
// starts as the machine's clock, and runs.
func (s *Server) Now() time.Time {
	defer s.db.lock()()
	return s.db.now()
}

// Advance moves the system's clock.
func (s *Server) Advance(d time.Duration) {
	defer s.db.lock()()
	s.db.clockAhead += d
}

// SetClock sets the system's clock, which runs on from there.
func (s *Server) SetClock(to time.Time) {
	defer s.db.lock()()
	s.db.clockAhead = time.Until(to)
}

func (db *database) now() time.Time {
	now := time.Now().Add(db.clockAhead).UTC()
	if isSummer(now) {
		return now.In(time.FixedZone("CEST", zoneOffset+3600))
	}
	return now.In(time.FixedZone("CET", zoneOffset))
}

// isSummer applies the European rule, so that no zone database is needed.
func isSummer(t time.Time) bool {
	lastSunday := func(month time.Month) time.Time {
		last := time.Date(t.Year(), month, 31, 1, 0, 0, 0, time.UTC)
		return last.AddDate(0, 0, -int(last.Weekday()))
	}
	return !t.Before(lastSunday(time.March)) && t.Before(lastSunday(time.October))
}

func centralTimestampInterface() []Parameter {
	return Export.of(scalar("TAG", kindDate, 8), scalar("UHRZEIT", kindTime, 6))
}

func (c *session) centralTimestamp(Arguments) (Arguments, error) {
	now := c.server.Now()
	return Arguments{Scalars: values{"TAG": now.Format(dateLayout), "UHRZEIT": now.Format(timeLayout)}}, nil
}
