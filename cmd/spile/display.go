package main

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/spile-agent/spile/agent"
)

// logEvery is how often a log repeats what a round is still doing.
const logEvery = 30 * time.Second

// display shows progress and logs on standard error: a spinner on a terminal,
// and a line now and then anywhere else.
type display struct {
	out      *os.File
	terminal bool

	mu     sync.Mutex
	bar    *progressbar.ProgressBar
	logged map[agent.Progress]time.Time
}

func newDisplay(out *os.File) *display {
	return &display{out: out, terminal: term.IsTerminal(int(out.Fd())), logged: map[agent.Progress]time.Time{}}
}

func (d *display) show(p agent.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.terminal {
		if step := (agent.Progress{Entity: p.Entity, Doing: p.Doing}); time.Since(d.logged[step]) > logEvery {
			d.logged[step] = time.Now()
			slog.New(slog.NewTextHandler(d.out, nil)).Info(p.Doing, "entity", p.Entity, "rows", p.Rows)
		}
		return
	}
	if d.bar == nil {
		d.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(d.out), progressbar.OptionSpinnerType(14),
			progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	d.bar.Describe(fmt.Sprintf("%s: %s (%s)", p.Entity, p.Doing, count(p.Rows, "row")))
	_ = d.bar.Add(1) // a spinner that cannot be drawn stops nothing
}

// clear takes the spinner off its line.
func (d *display) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bar != nil {
		_ = d.bar.Finish()
		d.bar = nil
	}
}

// Write writes a log line.
func (d *display) Write(line []byte) (int, error) {
	d.clear()
	return d.out.Write(line)
}
