package monitor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // the page and its style
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/disk"
)

const timeLayout = "2006-01-02 15:04:05 MST"

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("page").Parse(pageText))
)

type pageView struct {
	Host, Time, Free, Verdict string
	Style                     template.CSS
	Troubled                  int
	Tally                     []string
	Entities                  []entityView
}

type entityView struct {
	Name, Every, Rows, Doing string
	// Badges are its state and troubles, and Tone is the colour of the worst.
	Badges          []string
	Tone            string
	Contact, Change moment
	Bars            []bar
	Targets         []targetView
	Notes           []string
	Error           []piece
}

type moment struct{ Ago, At string }

type targetView struct {
	Name, Standing string
	Down           bool
}

type piece struct {
	Text string
	Code bool
}

func (m *Monitor) page(w http.ResponseWriter, _ *http.Request) {
	a, all := m.daemon.Agent(), m.daemon.Activities()
	view := newPageView(all, m.charts.of(a, all), time.Now())
	if free, err := disk.Free(a.Config.State); err == nil {
		view.Free = humanize.IBytes(uint64(free))
	}
	view.Host = m.host
	var page bytes.Buffer
	if err := pageTemplate.Execute(&page, view); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	digest := sha256.Sum256([]byte(style))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w) // the browser has gone
}

func newPageView(all []agent.Activity, charts [][]bar, now time.Time) pageView {
	p := pageView{Time: now.Format(timeLayout), Style: template.CSS(style), Verdict: "Nothing needs you"}
	for i, a := range all {
		e := newEntityView(a, now)
		if e.Bars = charts[i]; troubles(a) != nil {
			p.Troubled++
		}
		p.Entities = append(p.Entities, e)
	}
	order := []string{"held", "failed", "stale", "paused", "loading", "ready", "replicating", "completed", "dropped"}
	slices.SortStableFunc(p.Entities, func(a, b entityView) int { return slices.Index(order, a.Tone) - slices.Index(order, b.Tone) })
	tally := map[string]int{}
	for _, e := range p.Entities {
		tally[e.Tone]++
	}
	for _, tone := range order {
		if tally[tone] > 0 {
			p.Tally = append(p.Tally, fmt.Sprint(tally[tone], " ", tone))
		}
	}
	switch {
	case len(all) == 0:
		p.Verdict = "There are no entities"
	case p.Troubled == 1:
		p.Verdict = "1 entity needs you"
	case p.Troubled > 1:
		p.Verdict = fmt.Sprint(p.Troubled, " entities need you")
	}
	return p
}

func newEntityView(a agent.Activity, now time.Time) entityView {
	s := a.Status
	e := entityView{Name: a.Entity, Every: a.Every, Rows: count(s.Rows, "row"), Doing: doing(a, now), Contact: ago(&a.Contact, now), Change: ago(s.LastChange, now)}
	for _, trouble := range troubles(a) {
		e.Badges = append(e.Badges, string(trouble))
	}
	if e.Badges == nil {
		e.Badges = []string{string(s.State)}
	}
	e.Tone = e.Badges[0]
	for _, t := range s.Targets {
		standing := "up to date"
		switch behind := lag(s, t, now); {
		case behind > 0:
			standing = humanize.Comma(t.Backlog) + " behind, for " + span(behind)
		case t.Backlog > 0:
			standing = humanize.Comma(t.Backlog) + " behind"
		case t.Error != nil:
			standing = "failing"
		case t.LastPublished == nil:
			standing = "nothing yet"
		}
		e.Targets = append(e.Targets, targetView{t.Target, standing, t.Error != nil})
	}
	failure := strings.TrimPrefix(shown(s.Error), "held: ")
	if a.Stale && failure == "" {
		failure = "No round has failed, but " + silence(a, now) + "; look at what it is doing, at its `every`, `window` and `max_age`, and run `spile check`"
	}
	if failure != "" {
		for i, text := range strings.Split(failure, "`") {
			e.Error = append(e.Error, piece{text, i%2 == 1})
		}
	}
	if s.SpilledPackages > 0 {
		e.Notes = append(e.Notes, count(int64(s.SpilledPackages), "package")+" spilled")
	}
	if s.RejectedValues > 0 {
		e.Notes = append(e.Notes, count(s.RejectedValues, "value")+" rejected")
	}
	if s.FullReadOwed != nil {
		e.Notes = append(e.Notes, "a full read is owed")
	}
	return e
}

func doing(a agent.Activity, now time.Time) string {
	switch state := a.Status.State; {
	case !a.Running.IsZero():
		text := cmp.Or(shown(&a.Progress.Doing), "in a round")
		if a.Progress.Rows > 0 {
			text += ", " + count(a.Progress.Rows, "row")
		}
		return text + " (" + span(now.Sub(a.Running)) + ")"
	case state == agent.Paused:
		return "until spile resume"
	case state == agent.Dropped || state == agent.Completed:
		return "until spile reload"
	case a.Next.After(now):
		return "next round in " + span(a.Next.Sub(now))
	}
	return "waiting for its turn or window"
}

func ago(t *time.Time, now time.Time) moment {
	if t == nil || t.IsZero() {
		return moment{Ago: "never"}
	}
	return moment{span(now.Sub(*t)) + " ago", t.Local().Format(timeLayout)}
}

// span spells a time in the largest unit of which it has two.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%d\u00a0days", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d\u00a0h", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d\u00a0min", d/time.Minute)
	}
	return fmt.Sprintf("%d\u00a0s", max(d, 0)/time.Second)
}
