//go:build linux && (amd64 || arm64)

package linux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// syscallStop is the signal of a stop at a call, under PTRACE_O_TRACESYSGOOD.
const syscallStop = unix.SIGTRAP | 0x80

type tracer struct {
	process *os.Process
	watch   func(*os.Process, Call)
	started bool
	// running holds the call that each thread is in, if that is reported.
	running map[int]Call
	// ports is indexed by the names that sockets have in /proc.
	ports map[string]int
}

// wait serves the stops of the process's threads until it has ended.
func (t *tracer) wait() (status unix.WaitStatus, err error) {
	for {
		thread, err := unix.Wait4(-t.process.Pid, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return status, os.NewSyscallError("wait4", err)
		case status.Stopped():
			// A thread can be killed while it stands still.
			if err := t.resume(thread, status.StopSignal()); err != nil && !errors.Is(err, unix.ESRCH) {
				return status, os.NewSyscallError("ptrace", err)
			}
		case thread == t.process.Pid:
			return status, nil
		}
	}
}

func (t *tracer) resume(thread int, signal unix.Signal) (err error) {
	switch {
	case !t.started:
		t.started = true
		err = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL)
	case signal == syscallStop:
		err = t.report(thread)
	case signal != unix.SIGTRAP && signal != unix.SIGSTOP: // those two announce a new thread
		return unix.PtraceSyscall(thread, int(signal))
	}
	if err != nil {
		return err
	}
	return unix.PtraceSyscall(thread, 0)
}

// syscallInfo is the kernel's struct ptrace_syscall_info.
type syscallInfo struct {
	op uint8
	_  [23]byte
	// value is the call's number at its entry, and its result at its exit.
	value int64
	args  [6]uint64
}

func (t *tracer) report(thread int) error {
	var info syscallInfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread),
		unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return errno
	}
	call := t.running[thread]
	delete(t.running, thread)
	if info.op == unix.PTRACE_SYSCALL_INFO_ENTRY {
		if call = t.describe(thread, info); call.Kind != "" {
			t.running[thread] = call
			t.watch(t.process, call)
		}
	} else if call.Kind != "" && info.value >= 0 {
		call.Done = true
		t.watch(t.process, call)
	}
	return nil
}

// describe returns no Kind for a call that is not reported.
func (t *tracer) describe(thread int, info syscallInfo) Call {
	file := func() string {
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, info.args[0])) // the call then fails too
		return path
	}
	switch info.value {
	case unix.SYS_CONNECT:
		// In either family of addresses, the port follows the first two bytes.
		var address [4]byte
		if _, err := unix.PtracePeekData(thread, uintptr(info.args[1]), address[:]); err == nil {
			t.ports[file()] = int(binary.BigEndian.Uint16(address[2:]))
		}
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		return Call{Kind: Sync, Path: file()}
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		return Call{Kind: Rename, Path: text(thread, info.args[1]), To: text(thread, info.args[3])}
	case unix.SYS_LINKAT:
		return Call{Kind: Link, Path: text(thread, info.args[1]), To: text(thread, info.args[3])}
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE,
		unix.SYS_SENDTO, unix.SYS_SENDMSG:
		switch path := file(); {
		case strings.HasPrefix(path, "socket:"):
			return Call{Kind: Send, Path: path, Port: t.ports[path]}
		case strings.HasPrefix(path, "/"):
			return Call{Kind: Write, Path: path}
		}
	}
	return Call{}
}

// text reads a C string from a thread's memory.
func text(thread int, address uint64) string {
	buffer := make([]byte, unix.PathMax)
	n, _ := unix.PtracePeekData(thread, uintptr(address), buffer) // the mapping may end before the buffer does
	s, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return string(s)
}
