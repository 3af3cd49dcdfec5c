package table

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// quickComparison is the time under which keys are compared in every round.
const quickComparison = 10 * time.Second

func isLog(m method) bool {
	_, ok := m.(*changeLog)
	return ok
}

// comparesKeys tells whether deletes are looked for. A change log has them all, unless the user knows better.
func (o *object) comparesKeys(methods []method) bool {
	return o.Table.FindDeletes > 0 || o.Table.FindDeletes == source.FindDeletesAuto && !slices.ContainsFunc(methods, isLog)
}

// deleteWindow returns the watermark that limits a comparison of keys, if one does.
func deleteWindow(methods []method) *watermark {
	for _, m := range methods {
		if w, ok := m.(*watermark); ok && w.deleteDays > 0 {
			return w
		}
	}
	return nil
}

func (r *round) keysDue() bool {
	interval := r.Table.FindDeletes
	if interval == source.FindDeletesAuto && r.at.Took >= quickComparison {
		interval = day
	}
	// To a verify, a delete that is only not due yet would be a difference.
	return r.comparesKeys(r.methods) && (r.Request().Task == source.Drain || r.now.Sub(r.at.Compared).Abs() >= interval)
}

// findDeletes sends all keys, if that is due. Changes come before it, so that no stored row is newer than this read.
func (r *round) findDeletes(ctx context.Context) error {
	if !r.keysDue() || r.owed {
		return nil
	}
	keys := r.schema.KeyOnly()
	q, h := r.query(keys), source.Header{Phase: source.Keys, Read: rand.Text()}
	if w := deleteWindow(r.methods); w != nil {
		q.Where = w.recent(r.now, w.deleteDays)
		h.Scope = q.Where.String()
	}
	start, err := r.reader.Now(ctx)
	if err != nil {
		return err
	}
	l := &layout{Columns: keys.Columns, Key: q.Key, Op: record.Load}
	if err := r.each(ctx, q, func(p Page) error { return r.send(h, l, p.Rows) }); err != nil {
		return err
	}
	end, err := r.reader.Now(ctx)
	if err != nil {
		return err
	}
	r.at.Compared, r.at.Took, h.Last = start, end.Sub(start), true
	return r.send(h, l, nil)
}

// judgeDeletes is the finding on how deletes come.
func (o *object) judgeDeletes(methods []method) source.Finding {
	const check = "deletes"
	switch {
	case slices.ContainsFunc(methods, isLog):
		return source.Judge(check, "the change log reports them", nil, "")
	case !o.comparesKeys(methods):
		return source.Unsure(check, "`find_deletes` is off, so some may be found only by a reconcile")
	}
	detail := fmt.Sprintf("found by comparing keys in each round, or daily once that takes %v", quickComparison)
	if o.Table.FindDeletes > 0 {
		detail = fmt.Sprintf("found by comparing keys every %v", o.Table.FindDeletes)
	}
	if w := deleteWindow(methods); w != nil {
		detail += fmt.Sprintf(", among the rows of the last %d days", w.deleteDays)
	}
	return source.Judge(check, detail, nil, "")
}
