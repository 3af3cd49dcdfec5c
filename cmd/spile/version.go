package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// version is set by the linker in a release. Any other build has the one that Go takes from git.
var version string

// describeBuild returns the version, the edition and the platform.
func describeBuild() string {
	var stamped string
	var tags []string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
		for _, s := range info.Settings {
			if s.Key == "-tags" {
				tags = strings.Split(s.Value, ",")
			}
		}
	}
	edition := "full"
	if slices.Contains(tags, "lite") {
		edition = "lite"
	}
	if slices.Contains(tags, "nosdk") {
		edition += ", nosdk"
	}
	return fmt.Sprintf("%s (%s, %s/%s, %s)", strings.TrimPrefix(cmp.Or(version, stamped, "unknown"), "v"), edition, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
