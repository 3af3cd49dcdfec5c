package main

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/monitor"
)

func (p *program) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run each entity's rounds on its schedule, until a signal; SIGHUP reads the configuration again",
		Action: p.withAgent(0, 0, p.daemon),
	}
}

func (p *program) daemon(c *cli.Context, a *agent.Agent) error {
	collector.frugal.Store(true)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// A spinner cannot show several rounds.
	p.display.terminal = false
	d, err := agent.NewDaemon(a)
	if err != nil {
		return err
	}
	defer d.Close()
	m, err := monitor.Start(d)
	if err != nil {
		return err
	}
	defer m.Close()
	ctx, stop := context.WithCancel(c.Context)
	defer stop()
	go func() {
		for {
			select {
			case <-hangups:
				p.reload(d, m, configPath(c))
			case <-ctx.Done():
				return
			}
		}
	}()
	a.Log.Info("the daemon has started", "entities", len(a.Config.Entities), "pid", os.Getpid())
	defer a.Log.Info("the daemon has stopped")
	return d.Run(ctx, func(a *agent.Agent, conn net.Conn) { p.serve(ctx, a, conn) })
}

func (p *program) reload(d *agent.Daemon, m *monitor.Monitor, path string) {
	config, err := agent.LoadConfig(path, kinds.All())
	if err == nil {
		err = m.Reload(config)
	}
	if log := d.Agent().Log; err != nil {
		log.Error("the earlier configuration stays in force: " + err.Error())
	} else {
		limitMemory(config)
		log.Info("the configuration has been read again", "entities", len(config.Entities))
	}
}

func (p *program) pauseCommand(name, usage string, paused bool) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "ENTITY...", Flags: []cli.Flag{jsonFlag()},
		Action: p.withAgent(1, many, func(c *cli.Context, a *agent.Agent) error {
			names, err := a.Pause(c.Context, selection(c), paused)
			if names == nil {
				return err
			}
			return cmp.Or(err, printLines(p, c, names, func(entity string) string { return entity + ": " + name + "d" }))
		}),
	}
}

func (p *program) historyCommand() *cli.Command {
	return &cli.Command{
		Name: "history", Usage: "list an entity's latest rounds, newest first", ArgsUsage: "ENTITY", Flags: []cli.Flag{limitFlag(20, "rounds"), jsonFlag()},
		Action: p.withAgent(1, 1, func(c *cli.Context, a *agent.Agent) error {
			rounds, err := a.History(c.Args().First(), c.Int("limit"))
			if err != nil {
				return err
			}
			heading := []string{"ENDED", "TOOK", "ROUNDS", "INSERTED", "UPDATED", "DELETED", "ROWS", "RESULT"}
			return printList(p.stdout, c.Bool("json"), rounds, heading, func(r kv.Round) []string {
				result := "changes"
				switch {
				case r.Error != nil:
					result = *r.Error
				case r.FullRead:
					result = "read in full"
				case r.Quiet():
					result = "no changes"
				}
				took := time.Duration(r.Seconds * float64(time.Second)).Round(time.Millisecond)
				return []string{
					r.Ended.Format(time.RFC3339), took.String(), strconv.Itoa(r.Rounds),
					humanize.Comma(r.Inserted), humanize.Comma(r.Updated), humanize.Comma(r.Deleted), humanize.Comma(r.Rows), result,
				}
			})
		}),
	}
}
