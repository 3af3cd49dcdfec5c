package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// commandLimit keeps a command that hangs from holding its entity for good.
const commandLimit = time.Hour

// Command is a line for the system's shell. Facts reach it only through its environment.
type Command struct {
	Line string
	// Folder is where it runs.
	Folder string
}

// set stores a command that runs in the configuration file's folder. The shell fills in its variables.
func (c *Command) set(s Section) error {
	c.Folder = filepath.Dir(s.file)
	if s.node.Value == "" {
		return s.Errorf("%s must be one command line", s.what)
	}
	c.Line = s.node.Value
	return nil
}

// run does nothing where there is no line.
func (c Command) run(ctx context.Context, setting string, stdout io.Writer, environment ...string) error {
	if c.Line == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", c.Line)
	if runtime.GOOS == "windows" {
		shell = exec.CommandContext(ctx, "cmd", "/C", c.Line)
	}
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = c.Folder, append(os.Environ(), environment...), stdout, os.Stderr
	if err := shell.Run(); err != nil {
		// Not wrapped, so that the command's exit code is never taken for spile's.
		return errors.New(setting + ": " + err.Error())
	}
	return nil
}
