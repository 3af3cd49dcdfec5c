package main

import (
	_ "embed"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/internal/schema"
)

//go:embed man.md
var manDescription string

// printCommand prints a text that needs no configuration.
func (p *program) printCommand(name, usage string, text func(*cli.Context) ([]byte, error)) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, Action: withArgs(0, 0, func(c *cli.Context) error {
		data, err := text(c)
		if err == nil {
			_, err = p.stdout.Write(data)
		}
		return err
	})}
}

// referenceCommands print what a package installs beside the program.
func (p *program) referenceCommands() []*cli.Command {
	return []*cli.Command{
		p.completionCommand(),
		p.printCommand("man", "print the man page", manPage),
		p.printCommand("schema", "print the JSON Schema of spile.yaml, for editors", func(*cli.Context) ([]byte, error) { return schema.JSON() }),
	}
}

func manPage(c *cli.Context) ([]byte, error) {
	page := cli.App{
		Name: c.App.Name, Usage: c.App.Usage, Description: manDescription, UsageText: "spile COMMAND [ARGUMENT...] [FLAG...]",
		Flags: c.App.Flags, Commands: manEntries("", c.App.Commands),
	}
	text, err := page.ToManWithSection(1)
	return []byte(text), err
}

// manEntries names each command by its whole form, and leaves out the flags that all have.
func manEntries(parent string, commands []*cli.Command) (entries []*cli.Command) {
	for _, c := range commands {
		name := parent + c.Name
		if c.Hidden || name == "help" {
			continue
		}
		entry := &cli.Command{Name: strings.TrimSpace(name + " " + c.ArgsUsage), Usage: c.Usage}
		for _, flag := range c.Flags {
			if flag != cli.HelpFlag && !takesValue(commonFlags(), flag.Names()[0]) {
				entry.Flags = append(entry.Flags, flag)
			}
		}
		entries = append(append(entries, entry), manEntries(name+" ", c.Subcommands)...)
	}
	return entries
}
