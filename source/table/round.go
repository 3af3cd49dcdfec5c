package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// method is a way to find changes. It only ever sends rows as they are now, so
// that taking a change twice, or after a full read that holds it, does no harm.
type method interface {
	// start gives the position what the method needs, unless it has that.
	start(ctx context.Context, r *round) error
	// changes sends what has changed since the position.
	changes(ctx context.Context, r *round) error
	// check finds out whether it will work.
	check(ctx context.Context, o *object) []source.Finding
}

// captureMethods returns the one that `capture` names, and any other that has settings.
func (o *object) captureMethods(ctx context.Context) (all []method, err error) {
	t := o.Table
	if o.Capture == source.ByChangeLog || t.ChangeLog != nil {
		logs, err := o.changeLogs(ctx)
		if err != nil {
			return nil, fmt.Errorf("change_log: %w", err)
		}
		for _, l := range logs {
			all = append(all, l)
		}
	}
	if t.ChangeDocuments != nil {
		d, err := o.changeDocuments(ctx)
		if err != nil {
			return nil, fmt.Errorf("change_documents: %w", err)
		}
		all = append(all, d)
	}
	if o.Capture == source.ByWatermark || t.Watermark != nil || o.Capture == source.ByChangeDocuments && holdsDocuments(o.Object) {
		w, err := o.watermark(ctx)
		if err != nil {
			return nil, fmt.Errorf("watermark: %w", err)
		}
		all = append(all, w)
	}
	return all, nil
}

// round is one round of one entity.
type round struct {
	*object
	source.Round
	put     func(source.Package) error
	methods []method
	at      position
	// now is the system's clock before the changes in hand were asked for.
	now time.Time
	// owed is set while a full read is to follow the changes, and lost once this round has found that.
	owed, lost bool
}

func (e *entity) Read(ctx context.Context, side source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		standing, err := side.Wait()
		if err != nil {
			return err
		}
		r := &round{Round: side, put: put, owed: standing.Owed}
		if r.at, err = parsePosition(standing.Position); err != nil {
			return err
		}
		if !e.Subscribes() && side.Request().Task != source.Snapshot && !standing.Wanted && r.at.Load == nil && r.at.Capture == captureDigest(e.Settings) {
			return nil
		}
		return e.connection.visit(ctx, func(reader Reader) (err error) {
			if r.object, err = e.connection.describe(ctx, reader, e.Settings); err != nil {
				return err
			}
			if err := r.choose(); err != nil {
				return err
			}
			return r.read(ctx, standing)
		})
	})
}

func (r *round) read(ctx context.Context, standing source.Standing) (err error) {
	task := r.Request().Task
	if task == source.Snapshot || !r.Subscribes() {
		r.at = position{Capture: captureDigest(r.Settings), Load: r.at.Load}
		resumes := r.resumes(standing)
		if err := r.fullRead(ctx, standing); err != nil || !resumes || !r.Compares() {
			return err
		}
		// No capture method brings what has changed in the ranges that were finished earlier.
		return r.Owe("a part of the last full read dates from before it broke off")
	}
	if r.methods, err = r.captureMethods(ctx); err != nil {
		return err
	}
	if standing.Position == "" && standing.Read != "" {
		if err := r.recall(); err != nil {
			return err
		}
	}
	live, resumes := standing.Read != "" && !r.at.Since.IsZero(), task == source.Sync && r.resumes(standing)
	switch {
	case resumes: // a change would make the store drop what is staged
	case live:
		err = r.follow(ctx)
	case task == source.Drain:
		return source.ErrNotLive
	default:
		err = r.begin(ctx, standing)
	}
	if err == nil {
		standing, err = r.Wait()
	}
	switch {
	case err != nil:
		return err
	case task == source.Drain && r.lost:
		return source.ErrNotLive
	case task == source.Drain || !standing.Wanted && !resumes:
		return r.findDeletes(ctx)
	}
	if err := r.fullRead(ctx, standing); err != nil {
		return err
	}
	// Whatever was written during the read is after the position.
	r.owed = false
	if err := r.takeChanges(ctx); err != nil || !resumes {
		return err
	}
	return r.findDeletes(ctx)
}

// begin takes a position, which is stored with the first package of the full read.
func (r *round) begin(ctx context.Context, standing source.Standing) (err error) {
	if !standing.Owed {
		if err := r.owe("no changes have been captured since the last full read"); err != nil {
			return err
		}
	}
	if r.now, err = r.reader.Now(ctx); err != nil {
		return err
	}
	r.at = position{Since: r.now, Shifted: r.now}
	return r.start(ctx)
}

// start fits the position to the settings and the table.
func (r *round) start(ctx context.Context) error {
	r.at.Capture, r.at.Definition, r.at.Load = captureDigest(r.Settings), r.definition(), nil
	logs := r.at.Logs
	r.at.Logs = map[string]*logPosition{}
	for _, m := range r.methods {
		if l, ok := m.(*changeLog); ok && logs[l.id()] != nil {
			r.at.Logs[l.id()] = logs[l.id()]
		}
		if err := m.start(ctx, r); err != nil {
			return err
		}
	}
	stored, storedErr := r.Notes()
	notes, err := r.notes()
	if err = cmp.Or(storedErr, err); err != nil || bytes.Equal(stored, notes) {
		return err
	}
	return r.SaveNotes(notes)
}

// follow takes the changes since the position. It does so even where a full read
// is owed, since that may have to wait, or may not bring in new rows.
func (r *round) follow(ctx context.Context) (err error) {
	if r.at.Capture != captureDigest(r.Settings) {
		err = r.owe("its capture settings have changed")
	} else if r.at.Definition != r.definition() {
		err = r.owe("its definition has changed in the source, or it has been rewritten")
	}
	if err == nil {
		err = r.start(ctx)
	}
	if err != nil {
		return err
	}
	return r.takeChanges(ctx)
}

func (r *round) takeChanges(ctx context.Context) (err error) {
	if r.now, err = r.reader.Now(ctx); err != nil {
		return err
	}
	if r.now.Before(r.at.Since.Add(-clockSetBack)) {
		if err := r.owe("the source's clock has been set back"); err != nil {
			return err
		}
	}
	// In a long pause the offset may have changed twice.
	if offset(r.now) != offset(r.at.Since) || r.now.Sub(r.at.Since) > shortestSeason {
		r.at.Shifted = r.now
	}
	for _, m := range r.methods {
		if err := m.changes(ctx, r); err != nil {
			return err
		}
	}
	r.at.Since = r.now
	return r.send(source.Header{Phase: source.Changes}, nil, nil)
}

func (r *round) owe(reason string) error {
	r.Warn(reason + "; a full read is owed")
	r.owed, r.lost = true, true
	return r.Owe(reason)
}

func (r *round) layout(op record.Op) *layout {
	return &layout{Columns: r.schema.Columns, Key: r.schema.KeyNames(), Omitted: r.omitted, Op: op}
}

// send spills rows with the position as it is now.
func (r *round) send(h source.Header, l *layout, rows Rows) error {
	at, err := json.Marshal(r.at)
	if err == nil && l != nil {
		h.Context, err = json.Marshal(l)
	}
	if err != nil {
		return err
	}
	h.Format, h.Position = Format, string(at)
	return r.put(source.Package{Header: h, Data: rows})
}

// each reads a query until ctx ends.
func (r *round) each(ctx context.Context, q Query, page func(Page) error) error {
	if q.Match != nil && len(q.Match.Values) == 0 {
		return nil
	}
	return r.reader.Read(ctx, q, func(p Page) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		return page(p)
	})
}
