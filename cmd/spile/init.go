package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/spile-agent/spile/internal/disk"
)

//go:embed example.yaml
var exampleConfig string

func (p *program) initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "write a commented spile.yaml",
		Action: withArgs(0, 0, func(c *cli.Context) error {
			path := configPath(c)
			if err := writeNew(path, exampleConfig); err != nil {
				return err
			}
			_, err := fmt.Fprintf(p.stdout, "wrote %s; put your system and entities in it, and run `spile check`\n", path)
			return err
		}),
	}
}

// writeNew writes a file, and never over another.
func writeNew(path, text string) error {
	if err := disk.MakeFolder(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := disk.Create(path, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and is left as it is", path)
	} else if err != nil {
		return err
	}
	_, err = f.Write([]byte(text))
	return errors.Join(err, f.Close())
}
