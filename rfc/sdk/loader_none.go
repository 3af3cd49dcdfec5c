//go:build nosdk || !(linux || darwin || windows)

package sdk

import "errors"

const canLoad = false

func openModule(string) (uintptr, error) { return 0, errors.ErrUnsupported }

func bind[F any](uintptr, string, *F) error { return errors.ErrUnsupported }
