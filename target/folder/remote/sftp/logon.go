package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/spile-agent/spile/target/folder/remote"
)

// logon returns the ways to log on: the key file, or else the password, or else the
// agent's keys. With a key file, the password is its passphrase or a second factor.
func (a Address) logon(ctx context.Context) (methods []ssh.AuthMethod, done func(), err error) {
	var password string
	if a.Password != nil {
		if password, err = a.Password(ctx); err != nil {
			return nil, nil, err
		}
		methods = append(methods, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	if file := a.Settings["key_file"]; file != "" {
		key, encrypted, err := readKey(file, password)
		if encrypted {
			methods = nil // the passphrase is not the server's to see
		}
		return slices.Insert(methods, 0, ssh.PublicKeys(key)), func() {}, err
	} else if methods != nil {
		return methods, func() {}, nil
	}
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, nil, errors.New("there is nothing to log on with; set key_file, password_env, password_file or password_command, or start ssh-agent")
	}
	var conn net.Conn
	if conn, err = remote.Dial(ctx, "unix", socket); err != nil {
		return nil, nil, fmt.Errorf("reach ssh-agent: %w", err)
	}
	return []ssh.AuthMethod{ssh.PublicKeysCallback(agent.NewClient(conn).Signers)}, func() { conn.Close() }, nil
}

func readKey(file, passphrase string) (key ssh.Signer, encrypted bool, err error) {
	text, err := os.ReadFile(file)
	if err == nil {
		key, err = ssh.ParsePrivateKey(text)
	}
	if _, encrypted = errors.AsType[*ssh.PassphraseMissingError](err); encrypted && passphrase == "" {
		err = errors.New("it needs its passphrase, from password_env, password_file or password_command")
	} else if encrypted {
		key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	}
	if err != nil {
		err = fmt.Errorf("key_file %s: %w", file, err)
	}
	return key, encrypted, err
}
