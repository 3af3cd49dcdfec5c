package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Password says where a connection's password is. It never holds the password.
type Password struct {
	env, file, command string
	folder             string
}

// Keys returns the settings for a password, to join a connection's own.
func (p *Password) Keys() Keys {
	only := func(set Setting) Setting {
		return func(s Section) error {
			if p.IsSet() {
				return s.Errorf("give only one of password_env, password_file and password_command")
			}
			p.folder = filepath.Dir(s.file)
			return set(s)
		}
	}
	return Keys{"password_env": only(Text(&p.env)), "password_file": only(Path(&p.file)), "password_command": only(Text(&p.command))}
}

// IsSet tells whether the configuration names a password.
func (p *Password) IsSet() bool { return p.env != "" || p.file != "" || p.command != "" }

// Read fetches the password. From a file or a command it is the first line.
func (p *Password) Read(ctx context.Context) (string, error) {
	var data []byte
	var err error
	switch {
	case p.env != "":
		if data = []byte(os.Getenv(p.env)); len(data) == 0 {
			err = fmt.Errorf("the environment variable %s is not set", p.env)
		}
	case p.file != "":
		data, err = os.ReadFile(p.file)
	default:
		shell := exec.CommandContext(ctx, "/bin/sh", "-c", p.command)
		if runtime.GOOS == "windows" {
			shell = exec.CommandContext(ctx, "cmd", "/C", p.command)
		}
		shell.Dir, shell.Stderr = p.folder, os.Stderr
		if data, err = shell.Output(); err != nil {
			// Not wrapped, so that the command's exit code is never taken for spile's.
			err = errors.New("password_command: " + err.Error())
		}
	}
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSuffix(line, "\r"); line == "" {
		return "", errors.Join(errors.New("the password is empty"), err)
	}
	return line, err
}
