//go:build lite

package kinds

import (
	"fmt"

	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

func remoteFolder(p remote.Place) (folder.Address, error) {
	return nil, fmt.Errorf("this spile was built with the tag lite, which leaves out the driver for %s://; use a build without it", p.Scheme)
}
