//go:build lite

package kinds

import (
	"fmt"

	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

func remoteFolder(p remote.Place) (folder.Address, error) {
	return nil, fmt.Errorf("this is a lite build, which has no driver for %s://; use a full build, or a path on this host", p.Scheme)
}
