// Package bucket keeps a folder in an object store: S3, Azure Blob Storage or Google Cloud Storage.
//
// It calls each cloud's own library. gocloud.dev/blob would store some names under
// others: any with __0x in it, and on Azure any with a %, as Hive's partitions have.
package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

const (
	// An upload holds three parts at most. S3 takes 10,000, which makes 48 GiB, and Azure 50,000.
	partSize = 5 << 20
	// A request is given up on soon, since the agent tries a target again.
	attempts, longestPause = 4, time.Second
	// largestCopy is the most that a store is asked to copy, which it does in silence. S3 refuses over 5 GiB.
	largestCopy = 1 << 30
)

// store is one cloud's bucket. Its errors are the driver's own.
type store interface {
	// upload stores nothing where body fails.
	upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error
	// download reads to the end where length is negative.
	download(ctx context.Context, key string, offset, length int64) (download, error)
	// list gives files only, by their keys, until do returns false.
	list(ctx context.Context, prefix string, do func(folder.Entry) bool) error
	copy(ctx context.Context, from, to string) error
	remove(ctx context.Context, key string) error
	// status returns an error's HTTP status, or zero. A name that is taken gives 412.
	status(err error) int
}

type download struct {
	io.ReadCloser
	// size is known where the whole object was asked for. version changes when that is replaced.
	size    int64
	version string
}

// Address is a folder in a bucket.
type Address struct {
	remote.Place
	connect func(context.Context, remote.Place, *transport) (store, error)
}

// New returns the address of a place whose scheme is s3, gs, azblob or abfss.
func New(p remote.Place) (Address, error) {
	switch p.Scheme {
	case "s3":
		return Address{p, connectS3}, checkS3(p)
	case "gs":
		return Address{p, connectGCS}, checkGCS(p)
	}
	return Address{p, connectAzure}, checkAzure(p)
}

// Open implements [folder.Address].
func (a Address) Open(ctx context.Context) (folder.Folder, error) {
	t := newTransport(a.Is("insecure"))
	s, err := a.connect(ctx, a.Place, t)
	if err != nil {
		return nil, a.Fail(ctx, "", err)
	}
	return &bucket{a.Place, s, t}, nil
}

type bucket struct {
	remote.Place
	store     store
	transport *transport
}

func (b *bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return b.put(ctx, name, write, false)
}

func (b *bucket) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	return b.put(ctx, name, write, true)
}

func (b *bucket) put(ctx context.Context, name string, write func(io.Writer) error, onlyNew bool) error {
	key, err := b.Within(name)
	if err != nil {
		return err
	}
	return remote.Pipe(write, func(body io.Reader) error {
		err := b.store.upload(ctx, key, body, onlyNew)
		if onlyNew && b.store.status(err) == http.StatusPreconditionFailed {
			return b.Report(name, fs.ErrExist)
		}
		return b.Fail(ctx, name, err)
	})
}

// failOrMissing is Fail, but gives [fs.ErrNotExist] for a file that is not there.
// A bucket that is not there has the same status, but cannot be listed.
func (b *bucket) failOrMissing(ctx context.Context, name, key string, err error) error {
	if b.store.status(err) == http.StatusNotFound {
		if err = b.store.list(ctx, key, func(folder.Entry) bool { return false }); err == nil {
			return b.Report(name, fs.ErrNotExist)
		}
	}
	return b.Fail(ctx, name, err)
}

func (b *bucket) Get(ctx context.Context, name string) (folder.File, error) {
	key, err := b.Within(name)
	if err != nil {
		return nil, err
	}
	whole, err := b.store.download(ctx, key, 0, -1)
	if err != nil {
		return nil, b.failOrMissing(ctx, name, key, err)
	}
	return &file{whole, ctx, b, name, key}, nil
}

type file struct {
	download
	ctx       context.Context
	in        *bucket
	name, key string
}

func (f *file) Size() int64 { return f.size }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	n := max(0, min(int64(len(p)), f.size-offset))
	if n > 0 {
		if err := f.readRange(p[:n], offset); err != nil {
			return 0, f.in.Fail(f.ctx, f.name, err)
		}
	}
	if int(n) < len(p) {
		return int(n), io.EOF
	}
	return len(p), nil
}

func (f *file) readRange(p []byte, offset int64) error {
	part, err := f.in.store.download(f.ctx, f.key, offset, int64(len(p)))
	if err != nil {
		return err
	}
	defer part.Close()
	if part.version != f.version {
		return errors.New("it was replaced while it was being read")
	}
	_, err = io.ReadFull(part, p)
	return err
}

func (b *bucket) List(ctx context.Context, below string, do func(folder.Entry) error) (err error) {
	root := strings.TrimPrefix(b.Path+"/", "/")
	prefix := root
	if below = path.Clean(below); below != "." {
		if prefix, err = b.Within(below); err != nil {
			return err
		}
		prefix += "/"
	}
	listErr := b.store.list(ctx, prefix, func(e folder.Entry) bool {
		// Consoles mark a folder with a key that ends in a slash.
		if e.Name = strings.TrimPrefix(e.Name, root); fs.ValidPath(e.Name) && !disk.IsTemp(e.Name) {
			err = do(e)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return b.Fail(ctx, below, listErr)
}

func (b *bucket) Move(ctx context.Context, from, to string) error {
	key, err := b.Within(to)
	if err != nil {
		return err
	}
	old, err := b.Get(ctx, from)
	if err != nil {
		return err
	}
	defer old.Close()
	switch {
	case from == to:
		return nil
	case old.Size() <= largestCopy:
		err = b.Fail(ctx, to, b.store.copy(ctx, path.Join(b.Path, from), key))
	default:
		err = b.Put(ctx, to, func(w io.Writer) error {
			_, err := io.Copy(w, old)
			return err
		})
	}
	if err != nil {
		return err
	}
	return b.Remove(ctx, from)
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	key, err := b.Within(name)
	if err == nil {
		err = b.failOrMissing(ctx, name, key, b.store.remove(ctx, key))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) Check(ctx context.Context) error {
	// Some stores make a missing bucket at the first upload, and a list needs a right of its own.
	name := remote.ProbeName()
	if err := b.List(ctx, name, func(folder.Entry) error { return nil }); err != nil {
		return err
	}
	if err := b.Put(ctx, name, folder.Bytes(nil)); err != nil {
		return err
	}
	return b.Remove(ctx, name)
}

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}
