// Command release builds the archives and the Debian packages. It runs in the repository's root.
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// build is one binary.
type build struct{ os, arch, edition string }

func (b build) platform() string { return b.os + "/" + b.arch }

// name returns the name of a file of the release, less its extension.
func (b build) name(version string) string {
	if b.edition == "lite" {
		return "spile-lite_" + version + "_" + b.os + "_" + b.arch
	}
	return "spile_" + version + "_" + b.os + "_" + b.arch
}

func (b build) program() string {
	if b.os == "windows" {
		return "spile.exe"
	}
	return "spile"
}

// compile returns the binary's path. With no version, Go stamps one from git.
func (b build) compile(folder, version string) (string, error) {
	path := filepath.Join(folder, b.program())
	tags := map[string]string{"lite": "lite"}[b.edition]
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=auto", "-tags="+tags, "-ldflags=-s -w -X main.version="+version, "-o", path, "./cmd/spile")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+b.os, "GOARCH="+b.arch)
	_, err := output(cmd)
	return path, err
}

func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

// choose returns the builds of a platform and an edition, of which an empty one stands for all.
func choose(platform, edition string) (chosen []build, err error) {
	platforms := []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}
	for _, p := range platforms {
		system, arch, _ := strings.Cut(p, "/")
		chosen = append(chosen, build{system, arch, "lite"}, build{system, arch, "full"})
	}
	chosen = slices.DeleteFunc(chosen, func(b build) bool {
		return platform != "" && !strings.EqualFold(platform, b.platform()) || edition != "" && !strings.EqualFold(edition, b.edition)
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-edition is full or lite, and -platform is one of %s", strings.Join(platforms, ", "))
	}
	return chosen, nil
}

func main() {
	version := flag.String("version", "", "such as 1.2.0 (default: from git)")
	platform := flag.String("platform", "", "only this one, such as linux/amd64")
	edition := flag.String("edition", "", "only this one: full or lite")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	builds, err := choose(*platform, *edition)
	if flag.NArg() > 0 {
		err = fmt.Errorf("%q is no flag; see -help", flag.Arg(0))
	}
	if err == nil {
		err = run(builds, *version, *out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

var versionForm = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

func run(builds []build, version, out string) error {
	work, err := os.MkdirTemp("", "spile-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	local, err := build{runtime.GOOS, runtime.GOARCH, "lite"}.compile(work, "")
	if err != nil {
		return err
	}
	if version == "" {
		info, err := buildinfo.ReadFile(local)
		if err != nil {
			return err
		}
		version = info.Main.Version
	}
	if version = strings.TrimPrefix(version, "v"); !versionForm.MatchString(version) {
		return fmt.Errorf("%q is not a version such as 1.2.0 or 1.2.0-rc.1; give one with -version", version)
	}
	shared, err := sharedFiles(local)
	if err := errors.Join(err, os.MkdirAll(out, 0o777)); err != nil {
		return err
	}
	var sums []byte
	for _, b := range builds {
		packages, err := b.packages(work, version, shared)
		if err != nil {
			return err
		}
		for _, p := range packages {
			path := filepath.Join(out, p.name)
			if err := os.WriteFile(path, p.data, 0o666); err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(p.data), p.name)
			fmt.Printf("%5.1f MB  %s\n", float64(len(p.data))/1e6, path)
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o666)
}

// packages returns the build's archive, and for Linux its Debian package.
func (b build) packages(work, version string, shared []file) ([]file, error) {
	path, err := b.compile(work, version)
	if err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	name, files := b.name(version), append([]file{{b.program(), executable, binary}}, shared...)
	pack, extension := tarball, ".tar.gz"
	if b.os == "windows" {
		pack, extension = zipped, ".zip"
	}
	archive, err := pack(name, files)
	packages := []file{{name + extension, plain, archive}}
	if err != nil || b.os != "linux" {
		return packages, err
	}
	deb, err := debian(filepath.Join(work, name), b, version, files)
	return append(packages, file{name + ".deb", plain, deb}), err
}
