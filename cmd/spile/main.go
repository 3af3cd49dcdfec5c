// Command spile keeps a copy of SAP entities in step with SAP, deletes
// included, and hands it on as Parquet.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	_ "time/tzdata" // a window may name a zone, and a small host may have no list of them

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/kv"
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

func main() { os.Exit(newProgram().run(os.Args)) }

// program is what the commands share.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	display        *display
	afterSpill     func(source.Header)
	writeReport    func(path string, data []byte) error
	// args is the command line, and files are the state files that it has open.
	args  []string
	files kv.Files
	// served is set where the command runs in the daemon. parsing is held while a command
	// line is read, since urfave/cli has global flags, and parsed lets go of it.
	served  *agent.Agent
	parsing *sync.Mutex
	parsed  func()
}

func newProgram() *program {
	return &program{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, display: newDisplay(os.Stderr), writeReport: writeReport, parsing: &sync.Mutex{}}
}

func (p *program) run(args []string) int {
	keepPacing(struct{}{})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once the first signal has come, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	defer p.display.clear()
	defer p.files.Wait(ctx, func() {
		p.display.show(agent.Progress{Entity: "spile", Doing: "waiting for a command that reads the state"})
	})
	return p.execute(ctx, args)
}

// execute returns the exit code.
func (p *program) execute(ctx context.Context, args []string) int {
	p.parsing.Lock()
	p.args, p.parsed = args, sync.OnceFunc(p.parsing.Unlock)
	defer p.parsed()
	app := &cli.App{
		Name: "spile", Usage: "keep a copy of SAP entities in step with SAP, deletes included, and hand it on as Parquet",
		Writer: p.stdout, ErrWriter: p.stderr, Flags: commonFlags(),
		ExitErrHandler: func(*cli.Context, error) {}, OnUsageError: wrongFlag, Action: needsCommand,
		Commands: []*cli.Command{
			p.demoCommand(), p.simulateCommand(), p.initCommand(), p.addCommand(),
			p.checkCommand(), p.searchCommand(), p.describeCommand(), p.previewCommand(), p.copyCommand(), p.triggersCommand(),
			p.runCommand(), p.pauseCommand("pause", "stop reading entities, also across restarts", true), p.pauseCommand("resume", "read paused entities again", false),
			p.syncCommand(), p.recoverCommand(), p.reloadCommand(), p.resendCommand(), p.verifyCommand(),
			p.exportCommand(), p.getCommand(), p.statusCommand(), p.historyCommand(), p.rejectsCommand(), p.spillCommand(),
			p.subscriptionsCommand(), p.dropCommand(), p.backupCommand(), p.restoreCommand(), p.compactCommand(), p.clearDeletedCommand(),
		},
	}
	app.Version, app.Commands = describeBuild(), append(app.Commands, p.referenceCommands()...)
	p.prepare(app.Commands)
	err := app.RunContext(ctx, append(args[:1:1], flagsFirst(app, args[1:])...))
	p.display.clear()
	if err == nil {
		return 0
	}
	return p.report(err)
}

// report prints each of the joined errors, and returns the code of the gravest.
func (p *program) report(err error) int {
	if code, explained := errors.AsType[exited](err); explained {
		return int(code)
	}
	all := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		all = joined.Unwrap()
	}
	codes := make([]int, len(all))
	for i, err := range all {
		p.display.fail(err)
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
	limitMemory(config)
	return &agent.Agent{Config: config, Log: p.display.logger(), Progress: p.display.show, AfterSpill: p.afterSpill, Files: &p.files}
}

// withAgent is the action of a command that takes from least to most arguments
// and needs the configuration.
func (p *program) withAgent(least, most int, do func(*cli.Context, *agent.Agent) error) cli.ActionFunc {
	return withArgs(least, most, func(c *cli.Context) (err error) {
		a := p.served
		if p.parsed(); a != nil {
			a.Log.Info("a command has come", "command", c.Command.Name)
			a.Log, a.Progress = p.display.logger(), p.display.show
		} else if a, err = p.agent(configPath(c)); err != nil {
			return err
		} else if forwarded, err := p.forward(c, a); forwarded {
			return err
		}
		a.IgnoreWindow = c.Bool("ignore-window")
		return do(c, a)
	})
}
