package agent

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
)

// window is the times at which a connection may be used. An empty one is always open.
type window []span

// span is some minutes from a time of day on some days. It may pass midnight.
type span struct {
	text          string
	days          [7]bool
	start, length int
	zone          *time.Location
}

const minutesPerDay = 24 * 60

var spanForm = lazy.Regexp(`^(?:([A-Za-z, -]+?) +)?(\d\d?):([0-5]\d) *[-–] *(\d\d?):([0-5]\d)(?: +(\S+))?$`)

// parseSpan reads [DAYS] HH:MM-HH:MM [ZONE].
func parseSpan(text string) (s span, err error) {
	wrong := fmt.Errorf("%q is not a window such as 22:00-06:00, or Mon-Fri 18:00-07:00 Europe/Berlin", text)
	match := spanForm().FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return s, wrong
	}
	minutes := func(hour, minute string) int {
		h, _ := strconv.Atoi(hour) // both are digits
		m, _ := strconv.Atoi(minute)
		return 60*h + m
	}
	start, end := minutes(match[2], match[3]), minutes(match[4], match[5])
	if start >= minutesPerDay || end > minutesPerDay || start == end {
		return s, wrong
	}
	s = span{text: text, start: start, length: (end-start+minutesPerDay-1)%minutesPerDay + 1, zone: time.Local}
	if match[1] == "" {
		match[1] = "sun-sat"
	}
	names := []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	for days := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(match[1], " ", "")), ",") {
		from, to, isRange := strings.Cut(days, "-")
		if !isRange {
			to = from
		}
		day, last := slices.Index(names, from), slices.Index(names, to)
		if day < 0 || last < 0 {
			return s, wrong
		}
		for s.days[last] = true; day != last; day = (day + 1) % len(names) {
			s.days[day] = true
		}
	}
	if match[6] != "" {
		s.zone, err = time.LoadLocation(match[6])
	}
	return s, err
}

func (w *window) set(s Section) error {
	var texts []string
	err := List(&texts)(s)
	*w = make(window, len(texts))
	for i := 0; err == nil && i < len(texts); i++ {
		(*w)[i], err = parseSpan(texts[i])
		err = s.Fail(err)
	}
	return err
}

// holds tells whether one of the spans holds a moment.
func (w window) holds(t time.Time) bool {
	return slices.ContainsFunc(w, func(s span) bool {
		t := t.In(s.zone)
		since, day := 60*t.Hour()+t.Minute()-s.start, t.Weekday()
		if since < 0 {
			since, day = since+minutesPerDay, (day+6)%7
		}
		return s.days[day] && since < s.length
	})
}

func (w window) String() string {
	texts := make([]string, len(w))
	for i, s := range w {
		texts[i] = s.text
	}
	return strings.Join(texts, ", ")
}
