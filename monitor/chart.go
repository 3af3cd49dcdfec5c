package monitor

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kv"
)

// The chart's size, in the units of its viewBox in page.html.
const (
	chartRounds = 30
	barPitch    = 6
	chartHeight = 28
)

// bar is one round.
type bar struct {
	X, Y, Height int
	Class, Title string
}

// bars draws rounds, the newest on the right. The scale is logarithmic, so that one large round does not flatten the rest.
func bars(rounds []kv.Round) (all []bar) {
	changes := func(r kv.Round) int64 { return r.Inserted + r.Updated + r.Deleted }
	most := int64(10)
	for _, r := range rounds {
		most = max(most, changes(r))
	}
	for _, r := range rounds {
		const least = 3
		b := bar{Class: "changes", Title: count(changes(r), "change")}
		b.Height = least + int((chartHeight-least)*math.Log1p(float64(changes(r)))/math.Log1p(float64(most)))
		switch {
		case r.Error != nil:
			b.Class, b.Height, b.Title = "failure", chartHeight, count(int64(r.Rounds), "failed round")
		case r.FullRead:
			b.Class, b.Height, b.Title = "full", chartHeight, "full read, "+b.Title
		case r.Quiet():
			b.Class, b.Title = "quiet", count(int64(r.Rounds), "quiet round")
		}
		b.Y, b.Title = chartHeight-b.Height, fmt.Sprintf("%s: %s, %.1f s", r.Ended.Local().Format(timeLayout), b.Title, r.Seconds)
		// The history has one entry for rounds that went alike.
		for range min(r.Rounds, chartRounds-len(all)) {
			b.X = (chartRounds - 1 - len(all)) * barPitch
			all = append(all, b)
		}
	}
	return all
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(n) + " " + noun + "s"
}

// charts keeps each entity's, so that a state file is read only after it has changed, and by one request.
type charts struct {
	mu  sync.Mutex
	all map[string]*chart
}

type chart struct {
	bars     []bar
	revision int
	reading  bool
}

// of returns the charts in the entities' order. One whose state does not open in time stays as it was.
func (c *charts) of(a *agent.Agent, entities []agent.Activity) (all [][]bar) {
	const patience, atOnce = time.Second, 8
	turns, done, started := make(chan struct{}, atOnce), make(chan struct{}, len(entities)), 0
	var own []*chart
	kept := map[string]*chart{}
	c.mu.Lock()
	for _, e := range entities {
		name := strings.ToLower(e.Entity)
		ch := c.all[name]
		if ch == nil {
			ch = &chart{revision: -1}
		}
		if kept[name], own = ch, append(own, ch); ch.reading || ch.revision == e.Revision {
			continue
		}
		ch.reading, started = true, started+1
		go func() {
			turns <- struct{}{}
			rounds, err := a.History(e.Entity, chartRounds)
			<-turns
			c.mu.Lock()
			defer c.mu.Unlock()
			if ch.reading = false; err == nil {
				ch.bars, ch.revision = bars(rounds), e.Revision
			}
			done <- struct{}{}
		}()
	}
	c.all = kept
	c.mu.Unlock()
	for late := time.After(patience); started > 0; started-- {
		select {
		case <-done:
		case <-late:
			started = 0
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range own {
		all = append(all, ch.bars)
	}
	return all
}
