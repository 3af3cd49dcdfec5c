package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

// A command that calls SAP or a target runs in the daemon, where one runs: that has the
// passwords, the memory budget and the right owner for new files. All others run here,
// and so write their files as the user who asked.

// changesState tells whether a command must not run with another configuration than the daemon's.
func changesState(c *cli.Context) bool {
	return !c.Bool("dry-run") && slices.Contains([]string{"sync", "recover", "reload", "resend", "verify", "drop", "compact", "clear-deleted"}, c.Command.Name)
}

func runsInDaemon(c *cli.Context) bool {
	return changesState(c) || slices.Contains([]string{"pause", "resume", "check", "subscriptions", "search", "describe", "preview"}, c.Command.Name)
}

// request goes to the daemon. The first has the arguments.
type request struct {
	Args  []string `json:"args,omitempty"`
	Input []byte   `json:"input,omitempty"`
	Stop  bool     `json:"stop,omitempty"`
}

// reply comes from the daemon. The last has the exit code.
type reply struct {
	Stdout     []byte          `json:"stdout,omitempty"`
	Stderr     []byte          `json:"stderr,omitempty"`
	Report     []byte          `json:"report,omitempty"`
	Progress   *agent.Progress `json:"progress,omitempty"`
	WantsInput bool            `json:"wants_input,omitempty"`
	Exit       *int            `json:"exit,omitempty"`
}

// exited is the failure of a command that has already explained it.
type exited int

func (e exited) Error() string { return fmt.Sprint("exit code ", int(e)) }

// forward runs the command in the daemon, and tells whether it has.
func (p *program) forward(c *cli.Context, a *agent.Agent) (forwarded bool, err error) {
	if !runsInDaemon(c) {
		return false, nil
	}
	conn, origin, runs := a.Daemon()
	if !runs {
		return false, nil
	}
	defer conn.Close()
	if origin != a.Config.Origin {
		if origin.Path == a.Config.Origin.Path && changesState(c) {
			return true, fmt.Errorf("%w: %s has changed since the daemon read it; send that SIGHUP first", agent.ErrUsage, origin.Path)
		}
		return false, nil
	}
	// Each request is one write, and reading fails where that does.
	send, replies := func(r request) { _ = json.NewEncoder(conn).Encode(r) }, json.NewDecoder(conn)
	send(request{Args: p.args})
	defer context.AfterFunc(c.Context, func() { send(request{Stop: true}) })()
	for err == nil {
		var r reply
		switch err = replies.Decode(&r); {
		case err != nil:
			err = fmt.Errorf("the daemon ended before the command did: %w", err)
		case r.Exit != nil && *r.Exit == 0:
			return true, nil
		case r.Exit != nil:
			err = exited(*r.Exit)
		case r.Progress != nil:
			p.display.show(*r.Progress)
		case r.WantsInput:
			go func() {
				line := make([]byte, 512)
				n, _ := p.stdin.Read(line) // nothing is its end
				send(request{Input: line[:n]})
			}()
		case r.Report != nil:
			err = p.writeReport(c.String("report"), r.Report)
		case r.Stdout != nil:
			p.display.clear()
			_, err = p.stdout.Write(r.Stdout)
		default:
			_, err = p.display.Write(r.Stderr)
		}
	}
	return true, err
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

type readerFunc func() []byte

func (f readerFunc) Read(into []byte) (int, error) {
	if n := copy(into, f()); n > 0 {
		return n, nil
	}
	return 0, io.EOF
}

// serve runs a command for another process, until that asks it to stop or goes away.
func (p *program) serve(ctx context.Context, a *agent.Agent, conn net.Conn) {
	var first request
	requests, inputs := json.NewDecoder(conn), make(chan []byte, 1)
	if requests.Decode(&first) != nil || len(first.Args) == 0 {
		return
	}
	// A caller that has been suspended must not hold a round up.
	queue, sent := make(chan reply, 1000), make(chan struct{})
	go func() {
		defer close(sent)
		for r := (reply{}); r.Exit == nil; {
			r = <-queue
			_ = json.NewEncoder(conn).Encode(r) // reading fails too
		}
	}()
	send := func(r reply) {
		if r.Progress == nil || len(queue) == 0 {
			queue <- r
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		defer close(inputs)
		for r := (request{}); requests.Decode(&r) == nil && !r.Stop; r = (request{}) {
			inputs <- r.Input
		}
	}()
	stderr := writerFunc(func(data []byte) { send(reply{Stderr: bytes.Clone(data)}) })
	served := &program{
		stdin:  readerFunc(func() []byte { send(reply{WantsInput: true}); return <-inputs }),
		stdout: writerFunc(func(data []byte) { send(reply{Stdout: bytes.Clone(data)}) }), stderr: stderr,
		display:     &display{out: stderr, relay: func(p agent.Progress) { send(reply{Progress: &p}) }},
		writeReport: func(_ string, data []byte) error { send(reply{Report: data}); return nil },
		served:      a, parsing: p.parsing,
	}
	send(reply{Exit: new(served.execute(ctx, first.Args))})
	<-sent
}
