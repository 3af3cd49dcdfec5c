//go:build !lite

package database

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

// writer sends batches to a table that fits them.
type writer struct {
	*table
	shape
	routes
	// declared has the table's column for each of the shape's.
	declared    []declared
	insertsOnly bool
}

func (t *table) newWriter(s shape, insertsOnly bool) (*writer, error) {
	have, err := t.describe()
	if err != nil {
		return nil, err
	}
	w := &writer{table: t, shape: s, insertsOnly: insertsOnly}
	for i, c := range s.columns {
		at := find(have, c.Name)
		if at < 0 {
			return nil, fmt.Errorf("the user cannot see its column %s; grant it the right to select", t.Quote(c.Name))
		}
		w.columns[i].Name, w.declared = have[at].name, append(w.declared, have[at])
	}
	all := quoted(t.Product, w.columns)
	if w.routes = t.routes(t.quoted(), all, pick(all, s.key)); insertsOnly {
		return w, nil
	}
	return w, t.execAll(w.stage)
}

// write relies on a key being at most once in a batch.
func (w *writer) write(b *record.Batch) error {
	for i := range w.columns {
		if err := w.check(i, &b.Vectors[i]); err != nil {
			return err
		}
	}
	stay, gone := parcel{columns: w.columns, vectors: b.Vectors}, parcel{columns: pick(w.columns, w.key), vectors: pick(b.Vectors, w.key)}
	for row, op := range b.Ops {
		if op.Removes() && !w.insertsOnly {
			gone.rows = append(gone.rows, int32(row))
		} else {
			stay.rows = append(stay.rows, int32(row))
		}
	}
	if w.insertsOnly {
		return w.send(w.insert, stay)
	}
	if err := w.send(w.remove, gone); err != nil {
		return err
	}
	return w.send(w.upsert, stay)
}

func (w *writer) send(r route, p parcel) error {
	if len(p.rows) == 0 {
		return nil
	}
	if err := w.bounded(func(ctx context.Context) error { return w.session.send(ctx, r.into, p) }); err != nil {
		return err
	}
	return w.execAll(r.then)
}

// check refuses a value that the server might change without a word. It cuts the blanks of a text that is too long, for one.
func (w *writer) check(column int, v *record.Vector) error {
	have, t := w.declared[column], w.columns[column].Type
	var misfit func(i int) bool
	problem := "that " + string(w.Product) + " cannot hold; `exclude` the column, or `filter` the row out"
	switch {
	case have.room > 0:
		misfit = func(i int) bool { return w.length(v, i, t) > have.room }
		problem = "that is too long for " + have.spelt + "; make the column longer"
	case t.Kind == record.Float && w.Product != sqlconn.Postgres:
		misfit = func(i int) bool {
			f := math.Float64frombits(uint64(v.Ints[i]))
			return math.IsNaN(f) || math.IsInf(f, 0)
		}
	case (t.Kind == record.Date || t.Kind == record.Timestamp) && w.Product == sqlconn.HANA:
		// Its calendar goes from Julian to Gregorian, and lacks ten days.
		misfit = func(i int) bool {
			at, _ := value(v, i, t).(time.Time)
			return at.Year() == 1582 && at.Month() == time.October && at.Day() > 4 && at.Day() < 15
		}
	default:
		return nil
	}
	for _, i := range v.Index {
		if i != record.Null && misfit(int(i)) {
			return fmt.Errorf("the column %s has a value %s", w.Quote(have.name), problem)
		}
	}
	return nil
}

// length measures a value as the server does.
func (w *writer) length(v *record.Vector, i int, t record.Type) (n int) {
	switch {
	case t.Kind == record.Binary:
		return len(v.Blobs.At(i))
	case !t.IsText():
		return len(appendCell(nil, v, i, &t))
	case w.Product == sqlconn.Postgres:
		return utf8.RuneCount(bytes.ReplaceAll(v.Blobs.At(i), []byte{0}, []byte(zeroByte)))
	}
	for _, r := range string(v.Blobs.At(i)) {
		n += utf16.RuneLen(r)
	}
	return n
}
