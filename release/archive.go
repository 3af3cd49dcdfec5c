package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"
)

// file has a name with forward slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

const plain, executable = 0o644, 0o755

// sharedFiles returns what every archive holds beside the binary: what git has of the manual, and what the program prints.
func sharedFiles(program string) (files []file, err error) {
	tracked, err := output(exec.Command("git", "ls-files", "-z", "LICENSE", "README.md", "CHANGELOG.md", "docs"))
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(tracked), "\x00"), "\x00") {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, plain, data})
	}
	for _, printed := range [][]string{
		{"spile.1", "man"},
		{"spile.schema.json", "schema"},
		{"completions/spile.bash", "completion", "bash"},
		{"completions/_spile", "completion", "zsh"},
		{"completions/spile.fish", "completion", "fish"},
	} {
		data, err := output(exec.Command(program, printed[1:]...))
		if err != nil {
			return nil, err
		}
		files = append(files, file{printed[0], plain, data})
	}
	return files, nil
}

func tarball(folder string, files []file) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	w := tar.NewWriter(compressor)
	for _, f := range files {
		err := w.WriteHeader(&tar.Header{Name: folder + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: time.Now().Truncate(time.Second)})
		if err == nil {
			_, err = w.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return out.Bytes(), err
}

func zipped(folder string, files []file) ([]byte, error) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range files {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: time.Now()})
		if err == nil {
			_, err = entry.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	// The level is valid, and a buffer does not fail.
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}
