package main

import (
	"fmt"
	"io"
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
	out            io.Writer
	terminal, json bool
	// relay, if set, takes the progress to where it is shown.
	relay func(agent.Progress)

	mu     sync.Mutex
	bar    *progressbar.ProgressBar
	logged map[agent.Progress]time.Time
}

func newDisplay(out *os.File) *display {
	return &display{out: out, terminal: term.IsTerminal(int(out.Fd())), logged: map[agent.Progress]time.Time{}}
}

func (d *display) logger() *slog.Logger { return d.loggerOn(d) }

func (d *display) loggerOn(w io.Writer) *slog.Logger {
	if d.json {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}

// fail shows why a command has failed.
func (d *display) fail(err error) {
	if d.json {
		d.logger().Error(err.Error())
	} else {
		fmt.Fprintln(d, "spile:", printableLines(err.Error()))
	}
}

func (d *display) show(p agent.Progress) {
	if d.relay != nil {
		d.relay(p)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.terminal {
		if step := (agent.Progress{Entity: p.Entity, Doing: p.Doing}); time.Since(d.logged[step]) > logEvery {
			d.logged[step] = time.Now()
			d.loggerOn(d.out).Info(p.Doing, "entity", p.Entity, "rows", p.Rows)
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
