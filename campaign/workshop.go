package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spile-agent/spile/campaign/linux"
	"github.com/spile-agent/spile/internal/testpg"
)

// workshop is the folder that holds the binary and the sites.
type workshop struct {
	folder, binary string
	// noMount is why no tmpfs can be mounted, or nil.
	noMount error
	// noPostgres is why the stages on PostgreSQL are left out, or nil.
	noPostgres error
}

// openWorkshop builds spile as it is shipped, in a folder that is there.
func openWorkshop(ctx context.Context, folder string) (w workshop, err error) {
	if !linux.Supported {
		return w, errors.New("the campaign needs Linux on amd64 or arm64")
	}
	// The tracer sees paths with their links resolved.
	if w.folder, err = filepath.EvalSymlinks(folder); err != nil {
		return w, err
	}
	w.binary = filepath.Join(w.folder, "spile")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", w.binary, "github.com/spile-agent/spile/cmd/spile").CombinedOutput(); err != nil {
		return w, fmt.Errorf("build spile: %w\n%s", err, out)
	}
	w.noMount = alone(func() error { return linux.MountPrivate(w.folder) })
	if _, err = testpg.ServerURL(); errors.Is(err, testpg.ErrMissing) && os.Getenv("SPILE_REQUIRE_PEERS") == "" {
		w.noPostgres, err = err, nil
	}
	return w, err
}

// stages lists those that match, and can run here.
func (w workshop) stages(match *regexp.Regexp, large bool) []stage {
	return slices.DeleteFunc(stages(match, large), func(s stage) bool { return s.source.protocol == overSQL && w.noPostgres != nil })
}
