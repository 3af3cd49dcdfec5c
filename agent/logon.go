package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/source"
)

// refusalPath is the file that is there while a connection's logon counts as refused.
func (a *Agent) refusalPath(connection string) string {
	return filepath.Join(a.Config.State, url.QueryEscape(connection)+".refused")
}

// calling runs do, which may log on, unless the connection's last logon was
// refused: each further try brings SAP closer to locking the user.
func (a *Agent) calling(connection string, do func() error) error {
	if a.Config.State == "" {
		return do()
	}
	switch refusal, err := os.ReadFile(a.refusalPath(connection)); {
	case err == nil:
		return fmt.Errorf("not tried, since %w at %s; %s", source.ErrLogonRefused, refusal, mendLogon(connection))
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	err := do()
	if errors.Is(err, source.ErrLogonRefused) {
		return errors.Join(fmt.Errorf("%w; it is not tried again: %s", err, mendLogon(connection)), a.noteRefusal(connection))
	}
	return err
}

func mendLogon(connection string) string {
	return fmt.Sprintf("mend the password or the user, and run `spile check --connection %s`", connection)
}

func (a *Agent) noteRefusal(connection string) error {
	if err := disk.MakePrivateFolder(a.Config.State); err != nil {
		return err
	}
	return disk.WriteFile(a.refusalPath(connection), 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, time.Now().UTC().Format(time.RFC3339))
		return err
	})
}

func (a *Agent) forgetRefusal(connection string) error {
	if err := os.Remove(a.refusalPath(connection)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
