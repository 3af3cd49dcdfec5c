package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// portClosed stands in the spill for the end of a load that had no last package.
const portClosed = `{"Attributes":{"message.lastBatch":true}}`

// oneOff runs an Initial Load under a name of its own, and gives take each
// package up to the definite end.
func (r *reader) oneOff(ctx context.Context, s session, take func(data []byte) error) error {
	if err := r.mayCreate(); err != nil {
		return err
	}
	own := subscription{Name: uniqueName(appID + "_ONCE"), Object: r.Object}
	r.notes.Retired = append(r.notes.Retired, own)
	if err := r.saveNotes(); err != nil {
		return err
	}
	err := r.runReader(s, readerConfig{Type: "New", Name: own.Name, Action: initialLoad}, func(g *graph) error {
		for heard := time.Now(); ctx.Err() == nil; {
			reply, err := g.poll()
			if err != nil {
				return err
			}
			if reply.closed {
				reply.packages = append(reply.packages, portClosed)
			}
			before := heard
			for _, text := range reply.packages {
				data := []byte(text)
				if err := take(data); err != nil {
					return err
				}
				rows, last := envelope.Peek(data)
				if last {
					return nil
				}
				if rows {
					heard = time.Now()
				}
			}
			if heard.Equal(before) {
				if err := r.waitForSAP(ctx, heard); err != nil {
					return err
				}
			}
		}
		return context.Cause(ctx)
	})

	// SAP should have removed it if the load was complete, and has not otherwise.
	list, tidyErr := r.tidy(s)
	if list == nil && err == nil {
		r.notes.Retired = slices.DeleteFunc(r.notes.Retired, func(s subscription) bool { return s == own })
		return errors.Join(tidyErr, r.saveNotes())
	}
	return cmp.Or(err, tidyErr)
}

// fullRead reads the whole entity.
func (r *reader) fullRead(ctx context.Context) error {
	if err := cmp.Or(r.mayCreate(), context.Cause(ctx)); err != nil {
		return err
	}
	if err := r.StartFullRead(); err != nil {
		return err
	}
	header := source.Header{Phase: source.Load, Read: rand.Text()}
	return r.oneOff(ctx, r.session, func(data []byte) error { return r.hand(header, data) })
}

// snapshot is a full read with no capture before it.
func (r *reader) snapshot(ctx context.Context) error {
	if len(r.notes.Retired) > 0 {
		if _, err := r.tidy(r.session); err != nil {
			return err
		}
	}
	return r.fullRead(ctx)
}

// isEmpty starts a full read on a second connection, and stops at its first row.
func (r *reader) isEmpty(ctx context.Context) (bool, error) {
	release, err := r.Spare()
	if err != nil {
		return false, err
	}
	defer release()
	conn, err := r.connection.dial(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	second := r.session
	second.conn = conn
	errHasRows := errors.New("the entity has rows")
	err = r.oneOff(ctx, second, func(data []byte) error {
		if rows, _ := envelope.Peek(data); rows {
			return errHasRows
		}
		return nil
	})
	if errors.Is(err, errHasRows) {
		return false, nil
	}
	return err == nil, err
}
