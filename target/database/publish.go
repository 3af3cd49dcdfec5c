//go:build !lite

package database

import (
	"context"
	"errors"
	"fmt"

	"github.com/spile-agent/spile/internal/lane"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// publish goes on from the database's cursor, whether that is before or after the delivery's.
func (t *table) publish(d target.Delivery, writer string, written bool) (wrote bool, err error) {
	now, err := t.lock()
	if err != nil {
		return false, err
	}
	to, entity := d.Table.Sequence(), d.Table.Schema()
	if written && now.Cursor.Epoch > to.Epoch {
		return false, errors.New("a newer state of spile has written it; stop one of the two, and let the other take over with `spile resend TARGET`")
	}
	reaches, _ := d.Table.Journalled(now.Cursor)
	load := now.Writer != writer || now.Filled && !now.hasRows || !reaches && now.Cursor != to || now.Columns != columnsUpTo(now.LastID, entity)
	if !load && now.Cursor == to {
		return false, nil
	}
	// Each change has a moment of its own, after all earlier ones, whatever the clock does.
	first := max(d.Now.UnixMicro(), now.Stamp+1)
	stampAt := func(counter uint64) int64 {
		if load {
			return first
		}
		return first + int64(counter-now.Cursor.Counter)
	}
	additions := target.Additions{JoinKey: t.joinKey, Epoch: to.Epoch}
	if t.o.Mode == History {
		additions.StampAt = stampAt
	}
	rows, err := target.NewRows(entity, additions)
	if err != nil {
		return false, err
	}
	s, err := t.shapeOf(rows)
	if err == nil {
		load, err = t.prepare(s, &now, entity, load || len(entity.Key) == 0)
	}
	if err != nil {
		return false, err
	}
	next := entry{
		Created: now.Created, Mode: t.o.Mode, Writer: writer, Cursor: to, Filled: d.Table.Rows() > 0,
		LastID: entity.LastID, Columns: columnsUpTo(entity.LastID, entity), Loaded: now.Loaded, Stamp: stampAt(to.Counter),
	}
	batches := func(do func(*record.Batch) error) error { return d.Table.EachChange(now.Cursor, to.Counter, do) }
	if load {
		next.Loaded, batches = first, func(do func(*record.Batch) error) error { return d.Table.EachRow(record.Load, do) }
	}
	w, err := t.newWriter(s, load || t.o.Mode == History)
	if err == nil {
		err = readAhead(t.ctx, batches, rows, w.write)
	}
	if err == nil {
		next.Identity, err = t.identify(t.name)
	}
	if err == nil {
		err = t.save(next)
	}
	if err == nil {
		err = t.end(true)
	}
	return err == nil, err
}

// lock waits for any other writer of the table, and then finds how it stands.
func (t *table) lock() (standing, error) {
	if err := t.openBook(); err != nil {
		return standing{}, err
	}
	if err := t.exec(sqlf(t.claim, t.book()).with(t.name)); err != nil {
		return standing{}, fmt.Errorf("lock its row in %s: %w", bookName, err)
	}
	return t.survey(true)
}

// readAhead decodes a batch while the one before it is written.
func readAhead(ctx context.Context, batches func(func(*record.Batch) error) error, rows *target.Rows, write func(*record.Batch) error) (err error) {
	var writing lane.Lane
	defer writing.Finish(&err)
	return batches(func(b *record.Batch) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		b = rows.Of(b)
		return writing.Next(func() error { return write(b) })
	})
}
