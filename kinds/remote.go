//go:build !lite

package kinds

import (
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
	"github.com/spile-agent/spile/target/folder/remote/bucket"
	"github.com/spile-agent/spile/target/folder/remote/sftp"
)

func remoteFolder(p remote.Place) (folder.Address, error) {
	if p.Scheme == "sftp" {
		return sftp.New(p)
	}
	return bucket.New(p)
}
