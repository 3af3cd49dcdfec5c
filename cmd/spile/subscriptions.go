package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/source"
)

func whereFlag() cli.Flag {
	return &cli.StringFlag{Name: "connection", Usage: "look only in the system of the connection `NAME`"}
}

func (p *program) subscriptionsCommand() *cli.Command {
	return &cli.Command{
		Name: "subscriptions", Usage: "list what spile keeps in SAP",
		Flags: []cli.Flag{whereFlag(), windowFlag(), switchFlag("all", "list other tools' too"), jsonFlag()},
		Action: p.withAgent(0, 0, func(c *cli.Context, a *agent.Agent) error {
			all, err := a.Subscriptions(c.Context, c.String("connection"))
			if err != nil && len(all) == 0 {
				return err
			}
			all = slices.DeleteFunc(all, func(s agent.Subscription) bool { return s.Ownership == source.Foreign && !c.Bool("all") })
			heading := []string{"CONNECTION", "ID", "OBJECT", "NAME", "ENTITY", "OWNERSHIP"}
			return cmp.Or(err, printList(p.stdout, c.Bool("json"), all, heading, func(s agent.Subscription) []string {
				return []string{s.Connection, s.ID, s.Object, s.Name, cmp.Or(s.Entity, "-"), string(s.Ownership)}
			}))
		}),
	}
}

func (p *program) dropCommand() *cli.Command {
	return &cli.Command{
		Name: "drop", Usage: "remove an entity's subscription from SAP, and stop reading it; the rows stay", ArgsUsage: "ENTITY | --id ID",
		Flags: []cli.Flag{
			switchFlag("yes", "do not ask first", "y"), switchFlag("purge", "remove the stored rows too; published files stay"),
			&cli.StringFlag{Name: "id", Usage: "remove the subscription with this `ID`, which no entity reads"}, whereFlag(), windowFlag(), jsonFlag(),
		},
		Action: p.withAgent(0, 1, p.drop),
	}
}

func (p *program) drop(c *cli.Context, a *agent.Agent) error {
	req := agent.DropRequest{Entity: c.Args().First(), Purge: c.Bool("purge"), ID: c.String("id"), Connection: c.String("connection")}
	switch {
	case (req.Entity == "") == (req.ID == ""):
		return wrongUsage(c, "name an entity, or give --id")
	case req.Purge && req.ID != "":
		return wrongUsage(c, "--purge needs an entity")
	case !c.Bool("yes"):
		if err := p.confirmDrop(c, a, req); err != nil {
			return err
		}
	}
	dropped, err := a.Drop(c.Context, req)
	if c.Bool("json") && err == nil {
		return printJSON(p.stdout, dropped)
	}
	for _, s := range dropped {
		fmt.Fprintf(p.stdout, "removed %s; SAP no longer lists it\n", describeSubscription(s))
	}
	if err != nil || req.Entity == "" {
		return err
	}
	rows := map[bool]string{false: "its rows stay", true: "its rows are removed"}[req.Purge]
	if len(dropped) == 0 {
		rows = "SAP lists no subscription of it, and " + rows
	}
	_, err = fmt.Fprintf(p.stdout, "%s: dropped; %s; `spile reload %[1]s` starts it again\n", req.Entity, rows)
	return err
}

func describeSubscription(s agent.Subscription) string {
	return printable(fmt.Sprintf("subscription %s to %s on %s", s.Name, s.Object, s.Connection))
}

func (p *program) confirmDrop(c *cli.Context, a *agent.Agent, req agent.DropRequest) error {
	req.DryRun = true
	doomed, err := a.Drop(c.Context, req)
	if err != nil {
		return err
	}
	for _, s := range doomed {
		fmt.Fprintf(p.stderr, "This removes %s, with the changes that wait in it.\n", describeSubscription(s))
		if s.Ownership == source.Unclaimed {
			fmt.Fprintln(p.stderr, "No state here knows it, but a spile on another host may read it.")
		}
	}
	if req.Entity != "" {
		fmt.Fprintf(p.stderr, "%s is then not read until a reload, which reads it in full.\n", req.Entity)
	}
	if req.Purge {
		fmt.Fprintln(p.stderr, "Its stored rows and spilled packages are removed.")
	}
	fmt.Fprint(p.stderr, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(p.stdin).ReadString('\n') // no answer is no
		answers <- answer
	}()
	select {
	case <-c.Done():
		return context.Cause(c.Context)
	case answer := <-answers:
		if answer == "" {
			fmt.Fprintln(p.stderr)
			return wrongUsage(c, "nothing was dropped, since no answer came; --yes drops without asking")
		}
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was dropped")
		}
	}
	return nil
}
