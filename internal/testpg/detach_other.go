//go:build !unix

package testpg

import "os/exec"

// detach fails, since the keeper needs a Unix shell.
func detach(*exec.Cmd) error { return ErrMissing }
