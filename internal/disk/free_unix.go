//go:build unix

package disk

import "golang.org/x/sys/unix"

// Free returns how many bytes this user may still write in a folder.
func Free(folder string) (int64, error) {
	var info unix.Statfs_t
	err := unix.Statfs(folder, &info)
	return int64(info.Bavail) * int64(info.Bsize), err //nolint:unconvert // the types differ between systems
}
