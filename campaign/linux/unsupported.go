//go:build !linux || !(amd64 || arm64)

package linux

import (
	"context"
	"errors"
	"os"
)

// Supported tells whether this package works here.
const Supported = false

// Run is not supported.
func Run(context.Context, []string, []string, func(*os.Process, Call)) (Exit, error) {
	return Exit{}, errors.ErrUnsupported
}

// MountPrivate is not supported.
func MountPrivate(string) error { return errors.ErrUnsupported }

// LeaveRoom is not supported.
func LeaveRoom(string, int64) error { return errors.ErrUnsupported }

// LimitFileSize is not supported.
func LimitFileSize(*os.Process, int64) error { return errors.ErrUnsupported }
