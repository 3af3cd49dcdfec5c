//go:build !linux

package disk

import (
	"errors"
	"os"
)

func startWriting(*os.File, int64, int64) {}

func exchange(string, string) error { return errors.ErrUnsupported }
