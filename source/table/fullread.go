package table

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

// request is a digest of all that the rows of one full read must have in common.
func (r *round) request() string {
	q := r.query(r.schema)
	return digest(captureDigest(r.Settings), fmt.Sprint(r.Subscribes()), r.table.definitionDigest(), digest(q.Columns...), digest(q.Key...), r.Hint.String())
}

// resumes tells whether the store has a part of a full read that can go on.
func (r *round) resumes(standing source.Standing) bool {
	p := r.at.Load
	return p != nil && p.Read == standing.Staging && p.Request == r.request() && len(r.schema.Key) > 0 && r.Request().Task == source.Sync
}

// loader sends one full read.
type loader struct {
	*round
	header source.Header
	// repeats is set where a key may come twice, which among rows of a load would pass for a wrong key.
	repeats bool
}

// fullRead reads all rows, or those that an earlier try has left.
func (r *round) fullRead(ctx context.Context, standing source.Standing) error {
	first, joined := standing.Read == "", r.Table.InitialJoin != nil
	if !r.resumes(standing) {
		r.at.Load = &progress{Read: rand.Text(), Request: r.request(), Joining: joined && first}
		r.at.Compared = r.now
	}
	l := loader{round: r, header: source.Header{Phase: source.Load, Read: r.at.Load.Read}, repeats: r.at.Load.Beyond}
	if !r.DeltaOnly || !first {
		if err := l.readAll(ctx); err != nil {
			return err
		}
	}
	r.at.Load, l.header.Last = nil, true
	return r.send(l.header, r.layout(record.Load), nil)
}

func (l *loader) readAll(ctx context.Context) error {
	j, err := l.initialJoin(ctx)
	if err != nil {
		return err
	}
	if err := l.StartFullRead(); err != nil {
		return err
	}
	if j == nil {
		return l.readTable(ctx, l.op())
	}
	// Rows outside the join are kept in step where changes have brought them, and stay out otherwise.
	if !l.at.Load.Joining {
		if err := l.readTable(ctx, record.Optional); err != nil {
			return err
		}
		l.at.Load.Joining, l.at.Load.After, l.at.Load.Beyond = true, nil, false
	}
	l.repeats = l.repeats || len(j.table.Key) == 0 || !includes(j.other, j.table.Key)
	return l.readJoin(ctx, j)
}

func (l *loader) op() record.Op {
	if l.repeats {
		return record.Update
	}
	return record.Load
}

func (l *loader) hinted() Query {
	q := l.query(l.schema)
	q.Hint = l.Hint.Pushable(l.schema)
	return q
}

func (l *loader) readTable(ctx context.Context, op record.Op) error {
	q := l.hinted()
	q.After = l.at.Load.after()
	return l.each(ctx, q, func(p Page) error {
		l.pass(p)
		return l.send(l.header, l.layout(op), p.Rows)
	})
}

func (l *loader) pass(p Page) {
	l.at.Load.pass(p.Through)
	// The rows that an earlier try staged may lie beyond this page too.
	l.at.Load.Beyond = l.at.Load.Beyond || l.repeats
}

// join is an initial join: the rows of a query that pass a filter lead to the entity's.
type join struct {
	link
	query  Query
	schema *record.Schema
	filter *filter.Expr
}

// initialJoin returns nil where the entity has none.
func (o *object) initialJoin(ctx context.Context) (j *join, err error) {
	s := o.Table.InitialJoin
	if s == nil {
		return nil, nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("initial_join: %w", err)
		}
	}()
	j = &join{schema: &record.Schema{}, filter: s.Filter}
	if j.link, err = o.link(ctx, s.Join); err != nil {
		return nil, err
	}
	tested, err := j.table.names(s.Filter.Columns()...)
	if err != nil {
		return nil, err
	}
	slices.Sort(tested)
	tested = slices.DeleteFunc(slices.Compact(tested), func(name string) bool { return slices.Contains(j.other, name) })
	j.query = o.lookup(j.table, slices.Concat(j.other, tested)...)
	for _, name := range j.query.Columns {
		f, err := j.table.field(name)
		if err != nil {
			return nil, err
		}
		j.schema.Columns = append(j.schema.Columns, f.Column)
	}
	j.query.Hint = s.Filter.Pushable(j.schema)
	return j, s.Filter.Check(j.schema)
}

// partners returns the joined cells of the rows that pass the filter.
func (j *join) partners(rows Rows) (lists [][]string, err error) {
	b, err := rows.batch(j.schema, record.Load)
	if err != nil {
		return nil, err
	}
	passed, err := j.filter.Match(b)
	if err != nil {
		return nil, err
	}
	for i, cells := range slices.Collect(rows.All()) {
		if on := cells[:len(j.other)]; passed[i] && !slices.Contains(on, nil) {
			lists = append(lists, texts(on))
		}
	}
	return distinct(lists), nil
}

// readJoin goes through the other table, whose key is then what it resumes from.
func (l *loader) readJoin(ctx context.Context, j *join) error {
	j.query.After = l.at.Load.after()
	return l.each(ctx, j.query, func(p Page) error {
		partners, err := j.partners(p.Rows)
		if err != nil {
			return err
		}
		q := l.hinted()
		q.Match, l.at.Load.Beyond = j.match(l.table, partners), true
		if err := l.each(ctx, q, func(rows Page) error { return l.send(l.header, l.layout(l.op()), rows.Rows) }); err != nil {
			return err
		}
		l.pass(p)
		return l.send(l.header, nil, nil)
	})
}
