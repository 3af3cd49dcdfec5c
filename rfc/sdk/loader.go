//go:build !nosdk && (linux || darwin || windows)

package sdk

import (
	"fmt"

	"github.com/ebitengine/purego"
)

const canLoad = true

// bind makes *function call the C function of that name.
func bind[F any](module uintptr, name string, function *F) error {
	address, err := findSymbol(module, name)
	if err != nil {
		return fmt.Errorf("it is too old, or not SAP's library, since it lacks %s: %w", name, err)
	}
	purego.RegisterFunc(function, address)
	return nil
}
