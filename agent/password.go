package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Password says where a connection's password is. It holds one only where that was typed.
type Password struct {
	env, file, command string
	prompt             bool
	folder             string
	typed              func() ([]byte, error)
}

// Keys returns the settings for a password, to join a connection's own.
func (p *Password) Keys() Keys {
	only := func(set Setting) Setting {
		return func(s Section) error {
			if p.Reader() != nil {
				return s.Errorf("give only one of password_env, password_file, password_command and password_prompt")
			}
			p.folder = filepath.Dir(s.file)
			return set(s)
		}
	}
	p.typed = sync.OnceValues(askForPassword)
	return Keys{
		"password_env": only(Text(&p.env)), "password_file": only(Path(&p.file)),
		"password_command": only(Text(&p.command)), "password_prompt": only(Switch(&p.prompt)),
	}
}

// Reader returns what fetches the password, or nil where the configuration names none.
func (p *Password) Reader() func(context.Context) (string, error) {
	if p.env == "" && p.file == "" && p.command == "" && !p.prompt {
		return nil
	}
	return p.read
}

// askForPassword reads from the terminal without an echo, or else from standard input.
func askForPassword() ([]byte, error) {
	const longest = 64 << 10
	in := int(os.Stdin.Fd())
	if !term.IsTerminal(in) {
		return io.ReadAll(io.LimitReader(os.Stdin, longest))
	}
	// In raw mode an interrupt ends the reading, and so the echo comes back.
	state, err := term.MakeRaw(in)
	if err != nil {
		return nil, err
	}
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword("Password: ")
	if errors.Is(err, io.EOF) {
		err = errors.New("none was typed")
	}
	return []byte(line), errors.Join(err, term.Restore(in, state))
}

// read takes the first line of what it fetches.
func (p *Password) read(ctx context.Context) (string, error) {
	var data []byte
	var err error
	switch {
	case p.env != "":
		if data = []byte(os.Getenv(p.env)); len(data) == 0 {
			err = fmt.Errorf("the environment variable %s is not set", p.env)
		}
	case p.prompt:
		data, err = p.typed()
	case p.file != "":
		data, err = os.ReadFile(p.file)
	default:
		var out bytes.Buffer
		err = Command{p.command, p.folder}.run(ctx, "password_command", &out)
		data = out.Bytes()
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
