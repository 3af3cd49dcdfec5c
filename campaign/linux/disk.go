//go:build linux && (amd64 || arm64)

package linux

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// MountPrivate mounts a tmpfs on a folder. Only the calling goroutine and the
// programs that it starts see it, and it goes when that goroutine ends.
func MountPrivate(folder string) error {
	// A thread that is still locked ends with its goroutine, and takes its namespace along.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("keep mounts inside the namespace: %w", err)
	}
	return os.NewSyscallError("mount", unix.Mount("campaign", folder, "tmpfs", 0, "size=1g"))
}

// LeaveRoom resizes what [MountPrivate] mounted, so that so many bytes are free.
func LeaveRoom(folder string, free int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(folder, &fs); err != nil {
		return err
	}
	if fs.Type != unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is no tmpfs", folder)
	}
	// A size of 0 would lift the limit.
	size := max(int64(fs.Blocks-fs.Bfree)*fs.Bsize+free, 1)
	return os.NewSyscallError("remount", unix.Mount("", folder, "", unix.MS_REMOUNT, fmt.Sprint("size=", size)))
}

// LimitFileSize makes a process's writes fail past an offset, in any file.
func LimitFileSize(p *os.Process, size int64) error {
	return os.NewSyscallError("prlimit", unix.Prlimit(p.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: uint64(size)}, nil))
}
