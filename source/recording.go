package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spile-agent/spile/internal/disk"
)

// A recording is a package in a file, as received. Its header, where it has
// one, is JSON in a file of the same name with this extension.
const headerExtension = ".header"

func headerPath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + headerExtension
}

// WriteRecording puts a package and its header into files that only their owner reads.
func WriteRecording(path string, p Package) error {
	header, err := json.MarshalIndent(p.Header, "", "  ")
	if err != nil {
		return err
	}
	write := func(path string, data []byte) error {
		return disk.WriteFile(path, 0o600, func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		})
	}
	if err := write(headerPath(path), header); err != nil {
		return err
	}
	return write(path, p.Data)
}

// ReadRecording reads a package, into spare if that is of about its size. Its header is zero where it has none.
func ReadRecording(path string, spare []byte) (p Package, err error) {
	file, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return p, err
	}
	if info.Size() > MaxPackageSize {
		return p, fmt.Errorf("%s has %d bytes, and a package may have at most %d MiB; split it", path, info.Size(), MaxPackageSize>>20)
	}
	header, err := os.ReadFile(headerPath(path))
	if err == nil {
		err = json.Unmarshal(header, &p.Header)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, fmt.Errorf("%s: %w", headerPath(path), err)
	}
	size := int(info.Size())
	if cap(spare) < size || size < len(spare)/2 {
		spare = make([]byte, size+size/32) // the next may be a little larger
	}
	p.Data = spare[:size]
	if _, err = io.ReadFull(file, p.Data); err != nil {
		return p, fmt.Errorf("read %s: %w", path, err)
	}
	if n, _ := file.Read(make([]byte, 1)); n > 0 {
		return p, fmt.Errorf("%s is still being written; give it its name once it is whole", path)
	}
	return p, nil
}

// RecordingFolder returns the name of the folder for an object's recordings. The
// slashes of a namespace, as in /DMO/I_TRAVEL, become #.
func RecordingFolder(object string) (string, error) {
	name := object
	if strings.HasPrefix(object, "/") {
		name = strings.ReplaceAll(object, "/", "#")
	}
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("object %q cannot name a folder of recorded packages", object)
	}
	return name, nil
}
