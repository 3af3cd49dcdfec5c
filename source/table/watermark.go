package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

const byElement = "ANALYTICS.DATAEXTRACTION.DELTA.BYELEMENT."

// watermark finds the rows that a column shows to be recent, in the entity or in its header table.
type watermark struct {
	link
	inHeader bool
	stamps   []stamp
	lag      time.Duration
	// deleteDays, if set, limits a comparison of keys to the rows of so many days.
	deleteDays int
}

func (o *object) watermark(ctx context.Context) (w *watermark, err error) {
	s := *cmp.Or(o.Table.Watermark, &source.Watermark{})
	if len(s.Columns) == 0 && s.Table == "" && holdsDocuments(o.Object) {
		s.Columns, s.Times = []string{documentDate}, []string{documentTime}
		if schema, name := splitName(o.table.Name); strings.EqualFold(name, documentItems) {
			s.Table = schema + documentHeaders
		}
	}
	w = &watermark{lag: cmp.Or(s.Lag, defaultLag), deleteDays: o.Table.IgnoreDeletesAfterDays}
	if w.link, err = o.link(ctx, s.Join); err != nil {
		return nil, err
	}
	w.inHeader = s.Table != ""
	annotations := w.table.Annotations
	if name := annotations[byElement+"NAME"]; name != "" && (len(s.Columns) == 0 || len(s.Columns) == 1 && strings.EqualFold(s.Columns[0], name)) {
		s.Columns = []string{name}
		if seconds, err := strconv.Atoi(annotations[byElement+"MAXDELAYINSECONDS"]); err == nil && seconds > 0 {
			w.lag = cmp.Or(s.Lag, time.Duration(seconds)*time.Second)
		}
		if days, err := strconv.Atoi(annotations[byElement+"IGNOREDELETIONAFTERDAYS"]); err == nil && days > 0 && !w.inHeader && o.schema.Find(name) >= 0 {
			w.deleteDays = cmp.Or(w.deleteDays, days)
		}
	}
	if len(s.Columns) == 0 {
		return nil, fmt.Errorf("%s has no annotation delta.byElement; name the column, as in `watermark: AEDAT`", w.table.Name)
	}
	for i, column := range s.Columns {
		clock := ""
		if i < len(s.Times) {
			clock = s.Times[i]
		}
		stamp, err := w.table.stamp(column, clock)
		if err != nil {
			return nil, err
		}
		if w.stamps = append(w.stamps, stamp); w.deleteDays > 0 && (w.inHeader || o.schema.Find(column) < 0) {
			return nil, errors.New("`ignore_deletes_after_days` needs the watermark's columns among those that are replicated")
		}
	}
	return w, nil
}

func (w *watermark) since(m moment) *filter.Expr {
	var terms []*filter.Expr
	for _, s := range w.stamps {
		terms = append(terms, s.since(m))
	}
	return anyOf(terms...)
}

// recent returns the condition on the rows of the last days, whatever their time of day.
func (w *watermark) recent(now time.Time, days int) *filter.Expr {
	var terms []*filter.Expr
	for _, s := range w.stamps {
		s.clockLayout = ""
		terms = append(terms, s.since(momentOf(now.AddDate(0, 0, -days))))
	}
	return anyOf(terms...)
}

func (w *watermark) start(context.Context, *round) error { return nil }

func (w *watermark) query(o *object, from moment) Query {
	q := o.query(o.schema)
	if w.inHeader {
		q = o.lookup(w.table, w.other...)
	}
	q.Where = w.since(from)
	return q
}

func (w *watermark) changes(ctx context.Context, r *round) error {
	return r.each(ctx, w.query(r.object, r.window(w.lag)), func(p Page) error {
		if w.inHeader {
			return r.reread(ctx, w.link, p.Rows.leading(len(w.other)))
		}
		return r.change(record.Update, p.Rows)
	})
}

func (w *watermark) check(ctx context.Context, o *object) []source.Finding {
	var names []string
	for _, s := range w.stamps {
		names = append(names, strings.TrimSpace(s.column.Name+" "+s.clock.Name))
	}
	now, err := o.reader.Now(ctx)
	if err == nil {
		_, err = o.head(ctx, w.query(o, momentOf(now.Add(-w.lag))), 1)
	}
	return []source.Finding{source.Judge(source.ByWatermark, fmt.Sprintf("%s of %s, with a lag of %v", strings.Join(names, " or "), w.table.Name, w.lag), err, "")}
}
