package bucket

import (
	"context"
	"io"

	"gocloud.dev/blob"

	"github.com/spile-agent/spile/target/folder"
)

// portable is what S3 and Google Cloud Storage share.
type portable struct {
	*blob.Bucket
	writing blob.WriterOptions
	version func(*blob.Reader) string
	// key returns a key as it is stored. The library would decode one that has the like of __0x41__ in it.
	key func(*blob.ListObject) string
}

const contentType = "application/octet-stream"

func (p portable) upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	p.writing.ContentType, p.writing.IfNotExist = contentType, onlyNew
	w, err := p.NewWriter(ctx, key, &p.writing)
	if err != nil {
		return err
	}
	if _, err := io.Copy(struct{ io.Writer }{w}, body); err != nil {
		drop() // or else Close stores what it has
		_ = w.Close()
		return err
	}
	return w.Close()
}

func (p portable) download(ctx context.Context, key string, offset, length int64) (download, error) {
	r, err := p.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return download{}, err
	}
	return download{r, r.Size(), p.version(r)}, nil
}

func (p portable) list(ctx context.Context, prefix string, do func(folder.Entry) bool) error {
	for objects := p.List(&blob.ListOptions{Prefix: prefix}); ; {
		o, err := objects.Next(ctx)
		// Only the bare io.EOF is the end. A wrapped one is a connection that was cut.
		if err == io.EOF { //nolint:errorlint
			return nil
		} else if err != nil || !do(folder.Entry{Name: p.key(o), Size: o.Size, Modified: o.ModTime}) {
			return err
		}
	}
}

func (p portable) copy(ctx context.Context, from, to string) error { return p.Copy(ctx, to, from, nil) }

func (p portable) remove(ctx context.Context, key string) error { return p.Delete(ctx, key) }
