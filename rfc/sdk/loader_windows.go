//go:build !nosdk

package sdk

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func openModule(path string) (uintptr, error) {
	var flags uintptr
	if filepath.IsAbs(path) {
		flags = windows.LOAD_WITH_ALTERED_SEARCH_PATH // finds the DLLs beside it
	}
	module, err := windows.LoadLibraryEx(path, 0, flags)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return uintptr(module), nil
}

func findSymbol(module uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(module), name)
}
