package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/agent"
)

//go:embed completion
var completionScripts embed.FS

// The scripts ask `spile completion words -- WORD...`. urfave/cli's own way appends a flag
// to the line that is being typed, and runs that command if the line holds a "--".
func (p *program) completionCommand() *cli.Command {
	command := &cli.Command{
		Name: "completion", Usage: "print a script that completes commands, flags and names in a shell", Action: needsCommand,
		Subcommands: []*cli.Command{{Name: "words", Hidden: true, Action: withArgs(1, many, p.complete)}},
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		command.Subcommands = append(command.Subcommands, p.printCommand(shell, "print the script for "+shell, func(*cli.Context) ([]byte, error) {
			return completionScripts.ReadFile("completion/" + shell)
		}))
	}
	return command
}

// complete prints what the last argument may become. Where it prints nothing, the shell offers files.
func (p *program) complete(c *cli.Context) error {
	typed, begun := c.Args().Slice()[:c.NArg()-1], c.Args().Get(c.NArg()-1)
	for _, word := range candidates(c, typed, strings.HasPrefix(begun, "-")) {
		if strings.HasPrefix(word, begun) {
			if _, err := fmt.Fprintln(p.stdout, word); err != nil {
				return err
			}
		}
	}
	return nil
}

func candidates(c *cli.Context, typed []string, wantsFlag bool) (words []string) {
	line := flagsFirst(c.App, typed)
	command := &cli.Command{Flags: c.App.Flags, Subcommands: c.App.Commands}
	for command.Command(line[0]) != nil {
		command, line = command.Command(line[0]), line[1:]
	}
	config := configPath(c)
	for i, word := range line {
		if name, value, joined := strings.Cut(word, "="); name == "-c" || name == "--config" {
			if config = value; !joined && i+1 < len(line) {
				config = line[i+1]
			}
		}
	}
	switch end := slices.Index(line, "--"); {
	case end < 0 && line[len(line)-1] == "--connection":
		return agent.Names(config, "connections")
	case end < 0: // a flag's value
	case wantsFlag:
		for _, flag := range command.VisibleFlags() {
			words = append(words, "--"+flag.Names()[0])
		}
		return slices.Compact(append(words, "--help"))
	case len(command.Subcommands) == 0:
		return argumentNames(config, command.ArgsUsage, len(line)-end-1)
	case end == len(line)-1:
		for _, sub := range command.Subcommands {
			if !sub.Hidden {
				words = append(words, sub.Name)
			}
		}
	}
	return words
}

// argumentNames returns the names that fit a place in a form such as "TARGET [ENTITY...]".
func argumentNames(config, form string, place int) []string {
	for i, part := range strings.Fields(form) {
		if i == place || strings.Contains(part, "...") {
			if key, named := map[string]string{"ENTITY": "entities", "TARGET": "targets"}[strings.Trim(part, "[].")]; named {
				return agent.Names(config, key)
			}
			break
		}
	}
	return nil
}
