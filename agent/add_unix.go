//go:build unix

package agent

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a file the group and owner of another, so that a service can
// still read what root has edited. A user who may not give files away keeps it.
func keepOwner(path string, like fs.FileInfo) {
	if stat, ok := like.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(path, -1, int(stat.Gid))
		_ = os.Chown(path, int(stat.Uid), -1)
	}
}
