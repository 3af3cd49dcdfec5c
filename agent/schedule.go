package agent

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is when the daemon runs an entity's rounds: a pause after each, or a cron line.
type Schedule struct {
	text  string
	pause time.Duration
	cron  cron.Schedule
}

const (
	// shortPause is the longest pause that a daemon does not sit out when it starts.
	shortPause = 15 * time.Minute
)

func parseSchedule(text string) (s Schedule, err error) {
	s.text = text
	if s.pause, err = time.ParseDuration(strings.ToLower(text)); err == nil && s.pause > 0 {
		return s, nil
	}
	// The library panics at a zone that nothing follows.
	if !strings.Contains(text, "=") || strings.Contains(text, " ") {
		s.cron, err = cron.ParseStandard(text)
	}
	if err != nil || s.cron == nil || s.cron.Next(time.Now()).IsZero() {
		return s, fmt.Errorf("%q is neither a time such as 30s, 5m or 2h, nor a cron line such as \"0 2 * * *\" whose time ever comes", text)
	}
	return s, nil
}

func (s Schedule) String() string { return s.text }

// after returns when the round is due that follows a moment.
func (s Schedule) after(t time.Time) time.Time {
	if s.cron != nil {
		return s.cron.Next(t.Local())
	}
	return t.Add(s.pause)
}

// period returns the time from one round to the next, about now.
func (s Schedule) period(now time.Time) time.Duration {
	next := s.after(now)
	return s.after(next).Sub(next)
}

// first returns when a daemon that starts has its first round, given the source's
// last contact. One that was missed is made up for.
func (s Schedule) first(last, now time.Time) time.Time {
	switch {
	case s.cron != nil && last.IsZero():
		return s.after(now)
	case s.cron == nil && s.pause <= shortPause:
		return now
	}
	return s.after(last)
}

// backoff returns the pause after some failures in a row. It doubles from the period, or
// from half a minute, up to a quarter of an hour or an eighth of the period.
func (s Schedule) backoff(failures int, now time.Time) time.Duration {
	period := s.period(now)
	pause := min(min(period, 30*time.Second)<<min(failures-1, 20), max(shortPause, period/8))
	// Entities that failed together do not all come back together.
	return pause + rand.N(pause/4+1)
}
