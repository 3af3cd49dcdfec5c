package folder

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/sync/errgroup"
)

// Written is a file that has been put.
type Written struct {
	Name   string `json:"name"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Uploads puts files that are written one after another, and lets each become
// durable while the next is written. It serves one goroutine.
type Uploads struct {
	// Checksums gives each file its SHA256.
	Checksums bool

	ctx    context.Context
	folder Putter
	puts   *errgroup.Group
	last   *Upload
	// done gets the outcome of the last file.
	done    chan error
	written []Written
}

// NewUploads returns uploads, for which Wait must be called.
func NewUploads(ctx context.Context, f Putter) *Uploads {
	u := &Uploads{folder: f}
	u.puts, u.ctx = errgroup.WithContext(ctx)
	// A remote file holds buffers until it has arrived, and a local one only waits for the disk.
	switch f.(type) {
	case Local, *beside:
		u.puts.SetLimit(16)
	default:
		u.puts.SetLimit(2)
	}
	return u
}

// Upload is one file of [Uploads].
type Upload struct {
	of      *Uploads
	file    Written
	sum     hash.Hash
	w       io.Writer
	verdict chan error
}

var errNotCommitted = errors.New("the file was not finished")

// Start starts a file. The one before it must have been committed.
func (u *Uploads) Start(name string) (*Upload, error) {
	if err := context.Cause(u.ctx); err != nil {
		return nil, err
	}
	up, ready := &Upload{of: u, file: Written{Name: name}, verdict: make(chan error, 1)}, make(chan io.Writer, 1)
	u.done = make(chan error, 1)
	done := u.done
	u.puts.Go(func() (err error) {
		defer func() { done <- err }()
		return u.folder.Put(u.ctx, name, func(w io.Writer) error {
			ready <- w
			return <-up.verdict
		})
	})
	if u.last = up; u.Checksums {
		up.sum = sha256.New()
	}
	select {
	case up.w = <-ready:
		return up, nil
	case <-u.ctx.Done():
		return nil, context.Cause(u.ctx)
	}
}

func (up *Upload) Write(data []byte) (int, error) {
	if err := context.Cause(up.of.ctx); err != nil {
		return 0, err
	}
	if up.file.Bytes += int64(len(data)); up.sum != nil {
		up.sum.Write(data)
	}
	return up.w.Write(data)
}

// Commit lets the file appear. Only [Uploads.Wait] tells whether it has.
func (up *Upload) Commit(rows int64) error {
	if up.file.Rows = rows; up.sum != nil {
		up.file.SHA256 = fmt.Sprintf("%x", up.sum.Sum(nil))
	}
	up.of.written, up.of.last = append(up.of.written, up.file), nil
	up.verdict <- nil
	return nil
}

// Settle waits until the last file, which has been committed, is in place. It may be called once for each.
func (u *Uploads) Settle() error {
	if u.done == nil {
		return nil
	}
	return <-u.done
}

// Wait drops a file that was not committed, and returns the others once they are
// in place. It returns the writer's failure, if that is not nil.
func (u *Uploads) Wait(failure error) ([]Written, error) {
	if u.last != nil {
		u.last.verdict <- errNotCommitted
	}
	if err := u.puts.Wait(); failure == nil {
		return u.written, err
	}
	return nil, failure
}
