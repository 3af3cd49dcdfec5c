package kinds

import (
	"errors"
	"maps"
	"path/filepath"
	"strings"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target/folder"
)

// readFolder reads a file target's section: its own keys, and those that say where its folder is.
func readFolder(s agent.Section, own agent.Keys) (folder.Address, error) {
	var url string
	keys := agent.Keys{"kind": nil, "url": agent.PathOrURL(&url)}
	maps.Copy(keys, own)
	if err := s.Read(keys, "url"); err != nil {
		return nil, err
	}
	address, err := folderAt(url)
	return address, s.Fail(err)
}

// folderAt returns the folder at a path or URL, with no settings but those of the URL and the environment.
func folderAt(url string) (folder.Address, error) {
	if strings.Contains(url, "://") {
		return nil, errors.New("it must be a path on this host")
	}
	path, err := filepath.Abs(url)
	return folder.Local(path), err
}
