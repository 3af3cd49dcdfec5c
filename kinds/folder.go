package kinds

import (
	"errors"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

// readFolder reads a file target's section: its own keys, and those that say where its folder is.
func readFolder(s agent.Section, own agent.Keys) (folder.Address, error) {
	var url string
	var password agent.Password
	settings := map[string]string{}
	keys := password.Keys()
	keys["kind"], keys["url"] = nil, agent.PathOrURL(&url)
	for _, scheme := range remote.Schemes() {
		for name, kind := range scheme {
			keys[name] = func(s agent.Section) (err error) {
				settings[name], err = remoteSetting(s, kind)
				return err
			}
		}
	}
	maps.Copy(keys, own)
	if err := s.Read(keys, "url"); err != nil {
		return nil, err
	}
	address, err := folderWith(url, settings, password.Reader())
	return address, s.Fail(err)
}

func remoteSetting(s agent.Section, kind remote.Type) (text string, err error) {
	switch kind {
	case remote.Path:
		err = agent.Path(&text)(s)
	case remote.Switch:
		var on bool
		err = agent.Switch(&on)(s)
		text = strconv.FormatBool(on)
	default:
		err = agent.Text(&text)(s)
	}
	return text, err
}

// folderAt returns the folder at a path or URL, with no settings but those of the URL and the environment.
func folderAt(url string) (folder.Address, error) { return folderWith(url, nil, nil) }

func folderWith(url string, settings map[string]string, password remote.Password) (folder.Address, error) {
	if strings.Contains(url, "://") {
		place, err := remote.Parse(url, settings, password)
		if err != nil {
			return nil, err
		}
		return remoteFolder(place)
	}
	if len(settings) > 0 || password != nil {
		return nil, errors.New("its url is a path on this host, so it takes no credentials or settings of a server")
	}
	path, err := filepath.Abs(url)
	return folder.Local(path), err
}
