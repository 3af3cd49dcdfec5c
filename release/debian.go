package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// debianVersion makes a pre-release sort before its release.
func debianVersion(version string) string { return strings.ReplaceAll(version, "-", "~") }

// debianFiles puts an archive's files where Debian has them, and adds those of release/debian.
func debianFiles(b build, version string, archive []file) (files []file, err error) {
	places := map[string]string{
		"spile":                  "usr/bin/spile",
		"spile.1":                "usr/share/man/man1/spile.1.gz",
		"spile.schema.json":      "usr/share/spile/spile.schema.json",
		"completions/spile.bash": "usr/share/bash-completion/completions/spile",
		"completions/_spile":     "usr/share/zsh/vendor-completions/_spile",
		"completions/spile.fish": "usr/share/fish/vendor_completions.d/spile.fish",
		"LICENSE":                "usr/share/doc/spile/copyright",
	}
	var size int
	for _, f := range archive {
		if f.name = cmp.Or(places[f.name], "usr/share/doc/spile/"+f.name); strings.HasSuffix(f.name, ".gz") {
			f.data = gzipped(f.data)
		}
		files, size = append(files, f), size+len(f.data)
	}
	fields := strings.NewReplacer("@VERSION@", debianVersion(version), "@ARCH@", b.arch, "@EDITION@", b.edition, "@SIZE@", fmt.Sprint(size>>10))
	for name, mode := range map[string]fs.FileMode{
		"DEBIAN/control": plain, "DEBIAN/conffiles": plain, "DEBIAN/postinst": executable, "DEBIAN/prerm": executable, "DEBIAN/postrm": executable,
		"etc/spile/spile.yaml": plain, "etc/spile/environment": 0o640, "usr/lib/systemd/system/spile.service": plain,
	} {
		data, err := os.ReadFile(filepath.Join("release", "debian", filepath.Base(name)))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, mode, []byte(fields.Replace(string(data)))})
	}
	return files, nil
}

// debian lays the package out under root, and returns what dpkg-deb makes of that.
func debian(root string, b build, version string, archive []file) ([]byte, error) {
	files, err := debianFiles(b, version, archive)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		path := filepath.Join(root, f.name)
		// The builder's umask must not reach the package.
		err := errors.Join(os.MkdirAll(filepath.Dir(path), executable), os.WriteFile(path, f.data, f.mode), os.Chmod(path, f.mode))
		for ; err == nil && path != root; err = os.Chmod(path, executable) {
			path = filepath.Dir(path)
		}
		if err != nil {
			return nil, err
		}
	}
	// Every dpkg reads gzip, and xz takes many times as long.
	if _, err := output(exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, root+".deb")); err != nil {
		return nil, err
	}
	return os.ReadFile(root + ".deb")
}
