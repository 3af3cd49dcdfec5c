package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/lazy"
)

// many is the most arguments of a command that takes any number.
const many = math.MaxInt

func commonFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "config", Aliases: []string{"c"}, Usage: "the configuration `FILE`", DefaultText: "$SPILE_CONFIG, or spile.yaml"},
		&cli.StringFlag{Name: "log-format", Usage: "the `FORMAT` of logs and errors: text or json", DefaultText: "text"},
	}
}

func switchFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

func jsonFlag() cli.Flag { return switchFlag("json", "report as JSON") }

func windowFlag() cli.Flag {
	return switchFlag("ignore-window", "call SAP also outside the connection's window")
}

func connectionFlag() cli.Flag {
	return &cli.StringFlag{Name: "connection", Usage: "only the entities of the connection `NAME`"}
}

func selection(c *cli.Context) agent.Selection {
	return agent.Selection{Names: c.Args().Slice(), Connection: c.String("connection")}
}

// prepare gives the commands what they all have.
func (p *program) prepare(commands []*cli.Command) {
	for _, c := range commands {
		c.Flags, c.OnUsageError, c.HideHelpCommand, c.Before = append(c.Flags, commonFlags()...), wrongFlag, true, p.chooseLogFormat
		p.prepare(c.Subcommands)
	}
}

func (p *program) chooseLogFormat(c *cli.Context) error {
	switch format := strings.ToLower(c.String("log-format")); format {
	case "json":
		p.display.json, p.display.terminal = true, false
	case "", "text":
	default:
		return wrongUsage(c, fmt.Sprintf("the log format is text or json, not %q", format))
	}
	return nil
}

func wrongUsage(c *cli.Context, problem string) error {
	return fmt.Errorf("%w: %s; see `%s --help`", agent.ErrUsage, problem, c.Command.HelpName)
}

func wrongFlag(c *cli.Context, err error, _ bool) error { return wrongUsage(c, err.Error()) }

// needsCommand is the action of what only holds commands.
func needsCommand(c *cli.Context) error {
	if c.Args().Present() {
		return wrongUsage(c, fmt.Sprintf("there is no command %q", c.Args().First()))
	}
	if err := cli.ShowSubcommandHelp(c); err != nil {
		return err
	}
	return wrongUsage(c, "a command is needed")
}

func withArgs(least, most int, do cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() < least || c.NArg() > most {
			return wrongUsage(c, strings.TrimSpace("the form is "+c.Command.HelpName+" "+c.Command.ArgsUsage))
		}
		return do(c)
	}
}

var flagLike = lazy.Regexp(`^-[^0-9.]`)

// flagsFirst puts the command, then its flags, then its arguments, since
// urfave/cli takes no flag after an argument. A negative number is an argument.
func flagsFirst(app *cli.App, args []string) []string {
	var path, flags, rest []string
	known, commands := app.Flags, app.Commands
	for i := 0; i < len(args); i++ {
		arg := args[i]
		command := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
		switch {
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case flagLike().MatchString(arg):
			flags = append(flags, arg)
			if takesValue(known, strings.TrimLeft(arg, "-")) {
				if i++; i == len(args) {
					return slices.Concat(path, flags)
				}
				flags = append(flags, args[i])
			}
		case command >= 0 && rest == nil:
			path, known, commands = append(path, arg), commands[command].Flags, commands[command].Subcommands
		default:
			rest = append(rest, arg)
		}
	}
	return slices.Concat(path, flags, []string{"--"}, rest)
}

func takesValue(flags []cli.Flag, name string) bool {
	return slices.ContainsFunc(flags, func(f cli.Flag) bool {
		_, isBool := f.(*cli.BoolFlag)
		return !isBool && slices.Contains(f.Names(), name)
	})
}
