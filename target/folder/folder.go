// Package folder is where file targets and exports put their files: a folder on
// this host, in an object store, or on an SFTP server.
package folder

import (
	"context"
	"io"
	"time"
)

// Address names a folder, and knows how to reach it.
type Address interface {
	// Locate returns the path or URL of a name in the folder, without credentials. The empty name is the folder.
	Locate(name string) string
	// Open makes nothing. Its result must be closed.
	Open(ctx context.Context) (Folder, error)
}

// Folder holds files. Names are relative, have slashes, and never lead out of it.
// It is safe for concurrent use. A file that is not there gives [io/fs.ErrNotExist].
type Folder interface {
	// Put streams a file, which appears whole and durably or not at all, in place of any
	// other. It calls write at most once, and another goroutine may use the writer meanwhile.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Create is Put, but fails with [io/fs.ErrExist] where the name is taken, also in a race.
	Create(ctx context.Context, name string, write func(io.Writer) error) error
	// Get opens a file.
	Get(ctx context.Context, name string) (File, error)
	// List gives the whole files below a subfolder, at any depth and in any order.
	// The empty name is the folder itself, and one that is not there is empty.
	List(ctx context.Context, below string, do func(Entry) error) error
	// Move gives a file another name. After a crash it may have both.
	Move(ctx context.Context, from, to string) error
	// Remove removes a file, if it is there, and the subfolders that it leaves empty.
	Remove(ctx context.Context, name string) error
	// Check fails where no file could be put. It leaves nothing behind.
	Check(ctx context.Context) error
	io.Closer
}

// File is a file that is being read, in order or at any place.
type File interface {
	io.ReadCloser
	io.ReaderAt
	Size() int64
}

// Entry is a file in a list.
type Entry struct {
	// Name is relative to the folder.
	Name     string
	Size     int64
	Modified time.Time
}

// ReadAll returns a small file's content.
func ReadAll(ctx context.Context, f Folder, name string) ([]byte, error) {
	file, err := f.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Bytes returns what writes data, for Put and Create.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
