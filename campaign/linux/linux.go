// Package linux is what the campaign needs of the kernel: a tracer for a child
// of its own, and a disk that can be filled. It takes Linux 5.3 on amd64 or
// arm64; elsewhere [Supported] is false and all else fails.
package linux

// Kind is what a system call does.
type Kind string

// The kinds of call that a tracer reports.
const (
	Write  Kind = "write" // to a file, its size included
	Send   Kind = "send"  // to a socket
	Sync   Kind = "sync"
	Rename Kind = "rename"
	Link   Kind = "link"
)

// Call is a system call, which is reported before it runs and again once it has
// succeeded.
type Call struct {
	Kind Kind
	// Path is the file, and To its new name. Names are as the program spelt them.
	Path, To string
	// Port is the one that a socket was connected to, or 0 if it was accepted.
	Port int
	Done bool
}

// Commits tells whether the call makes something durable or visible.
func (c Call) Commits() bool { return c.Kind == Sync || c.Kind == Rename || c.Kind == Link }

// Exit is how a program ended.
type Exit struct {
	// Code is -1 after a signal.
	Code int
	// Killed is set if that was SIGKILL.
	Killed bool
	Output string
}
