package sqltable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// session is one connection. Its errors quote no value of a row or of a parameter.
type session interface {
	// query hands over the cells of each row, with nil for null, which hold until row returns.
	query(ctx context.Context, s *statement, row func(cells [][]byte) error) error
	// snapshot runs do, whose queries all see one point in time.
	snapshot(ctx context.Context, do func() error) error
	close() error
}

// reader implements [table.Reader].
type reader struct {
	*dialect
	user, client string
	dial         func(context.Context) (session, error)
	idle         session
	// described holds what Describe has found, by [table.Table.Name].
	described map[string]*relation
}

func newReader(d *dialect, logon source.Logon, dial func(context.Context) (session, error)) *reader {
	return &reader{dialect: d, user: logon.User, client: logon.Client, dial: dial, described: map[string]*relation{}}
}

// with lends do a session. A second one is opened only where a page of a keyless
// read calls the reader. One that has failed may be in mid-reply, and is closed.
func (r *reader) with(ctx context.Context, do func(session) error) (err error) {
	s := r.idle
	if r.idle = nil; s == nil {
		if s, err = r.dial(ctx); err != nil {
			return err
		}
	}
	if err = do(s); err == nil && r.idle == nil {
		r.idle = s
	} else {
		_ = s.close() // nothing was written, so nothing can be lost
	}
	return err
}

func (r *reader) query(ctx context.Context, s *statement, row func(cells [][]byte) error) error {
	defer source.TimeCall(ctx)()
	return r.with(ctx, func(on session) error { return on.query(ctx, s, row) })
}

// ask gives the rows of a query of the catalogue as text, in which null is empty.
func (r *reader) ask(ctx context.Context, row func(cells []string), sql string, params ...string) error {
	s := &statement{text: sql}
	for _, p := range params {
		s.params = append(s.params, param{cell: p})
	}
	return r.query(ctx, s, func(cells [][]byte) error {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = string(cell)
		}
		row(texts)
		return nil
	})
}

func (r *reader) Now(ctx context.Context) (time.Time, error) {
	var local, utc time.Time
	var localOK, utcOK bool
	err := r.ask(ctx, func(cells []string) {
		local, localOK = parseMoment(cells[0])
		utc, utcOK = parseMoment(cells[1])
	}, r.clock)
	if err == nil && (!localOK || !utcOK) {
		err = errors.New("its reply is no time")
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the clock of %s: %w", r.Product, err)
	}
	return utc.In(time.FixedZone("", int(local.Sub(utc).Round(time.Minute).Seconds()))), nil
}

func (r *reader) Close() error {
	s := r.idle
	if r.idle = nil; s == nil {
		return nil
	}
	return s.close()
}

var _ table.Reader = (*reader)(nil)
