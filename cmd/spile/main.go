// Command spile keeps a copy of SAP entities in step with SAP, deletes
// included, and hands it on as Parquet.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	_ "time/tzdata" // a window may name a zone, and a small host may have no list of them

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/source"
)

// The exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitDiffers = 3
	exitHeld    = 4
	exitLocked  = 5
)

// gcPercent keeps the heap close to what is in use. That costs little, since
// nearly all of it is large buffers with no pointers.
const gcPercent = 25

func main() { os.Exit(newProgram().run(os.Args)) }

// program is what the commands share.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	display        *display
	afterSpill     func(source.Header)
}

func newProgram() *program {
	return &program{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, display: newDisplay(os.Stderr)}
}

func (p *program) run(args []string) int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once the first signal has come, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	app := &cli.App{
		Name: "spile", Usage: "keep a copy of SAP entities in step with SAP, deletes included, and hand it on as Parquet",
		Writer: p.stdout, ErrWriter: p.stderr, Flags: []cli.Flag{configFlag()},
		ExitErrHandler: func(*cli.Context, error) {}, OnUsageError: wrongFlag, Action: needsCommand,
		Commands: []*cli.Command{
			p.demoCommand(), p.simulateCommand(), p.initCommand(), p.addCommand(),
			p.checkCommand(), p.searchCommand(), p.describeCommand(), p.previewCommand(), p.copyCommand(), p.triggersCommand(),
			p.syncCommand(), p.recoverCommand(), p.reloadCommand(), p.resendCommand(), p.verifyCommand(),
			p.exportCommand(), p.getCommand(), p.statusCommand(), p.rejectsCommand(), p.spillCommand(),
			p.subscriptionsCommand(), p.dropCommand(), p.backupCommand(), p.restoreCommand(), p.compactCommand(), p.clearDeletedCommand(),
		},
	}
	prepare(app.Commands)
	err := app.RunContext(ctx, append(args[:1:1], flagsFirst(app, args[1:])...))
	p.display.clear()
	if err == nil {
		return 0
	}
	return p.report(err)
}

// report prints each of the joined errors, and returns the code of the gravest.
func (p *program) report(err error) int {
	all := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		all = joined.Unwrap()
	}
	codes := make([]int, len(all))
	for i, err := range all {
		fmt.Fprintln(p.stderr, "spile:", printableLines(err.Error()))
		var noHelp cli.ExitCoder
		switch {
		case errors.Is(err, agent.ErrUsage) || errors.As(err, &noHelp) && noHelp.ExitCode() == 3:
			codes[i] = exitUsage
		case errors.Is(err, agent.ErrDiffers):
			codes[i] = exitDiffers
		case errors.Is(err, agent.ErrHeld):
			codes[i] = exitHeld
		case errors.Is(err, agent.ErrLocked):
			codes[i] = exitLocked
		default:
			codes[i] = exitFailed
		}
	}
	return slices.Min(codes)
}

// configPath returns the configuration file that the command line or the environment names.
func configPath(c *cli.Context) string {
	for _, level := range c.Lineage() {
		if slices.Contains(level.LocalFlagNames(), "config") {
			return level.String("config")
		}
	}
	if path := os.Getenv("SPILE_CONFIG"); path != "" {
		return path
	}
	return "spile.yaml"
}

func (p *program) agent(path string) (*agent.Agent, error) {
	config, err := agent.LoadConfig(path, kinds.All())
	if err != nil {
		return nil, err
	}
	return p.agentOf(config), nil
}

func (p *program) agentOf(config *agent.Config) *agent.Agent {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The collector aims at under half of the budget. The rest is for the
		// program itself, mapped pages, and the peak of a call.
		debug.SetMemoryLimit(config.Memory * 15 / 32)
	}
	return &agent.Agent{Config: config, Log: slog.New(slog.NewTextHandler(p.display, nil)), Progress: p.display.show, AfterSpill: p.afterSpill}
}

// withAgent is the action of a command that takes from least to most arguments
// and needs the configuration.
func (p *program) withAgent(least, most int, do func(*cli.Context, *agent.Agent) error) cli.ActionFunc {
	return withArgs(least, most, func(c *cli.Context) error {
		a, err := p.agent(configPath(c))
		if err != nil {
			return err
		}
		a.IgnoreWindow = c.Bool("ignore-window")
		return do(c, a)
	})
}
