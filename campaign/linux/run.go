//go:build linux && (amd64 || arm64)

package linux

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported tells whether this package works here.
const Supported = true

// Run runs a program to its end, and sends it SIGKILL when ctx ends. If watch is
// not nil, it is told the calls of all the program's threads, on the caller's
// goroutine, while the thread that makes the call stands still. A call does not
// run if watch kills the process before it.
func Run(ctx context.Context, argv, env []string, watch func(*os.Process, Call)) (Exit, error) {
	// A tracee answers only to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	from, to, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer from.Close()
	p, err := os.StartProcess(argv[0], argv, &os.ProcAttr{
		Env: env, Files: []*os.File{nil, to, to},
		// With a group of its own, waiting for its threads reaps nobody else's child.
		Sys: &syscall.SysProcAttr{Ptrace: watch != nil, Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	to.Close()
	if err != nil {
		return Exit{}, err
	}
	output := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(from) // what came before a failure is still worth showing
		output <- text
	}()
	stop := context.AfterFunc(ctx, func() { _ = p.Kill() }) // it may have ended
	defer stop()
	status, err := (&tracer{process: p, watch: watch, running: map[int]Call{}, ports: map[string]int{}}).wait()
	if err != nil {
		return Exit{}, errors.Join(err, p.Kill())
	}
	return Exit{Code: status.ExitStatus(), Killed: status.Signal() == unix.SIGKILL, Output: string(<-output)}, nil
}
