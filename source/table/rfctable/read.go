package rfctable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source/table"
)

const (
	// mostRows and replyBytes bound one reply.
	mostRows, replyBytes = 10_000, 16 << 20
	// stringBytes is a guess at the size of a string.
	stringBytes = 256
	// hintLines is the most that a condition may have for a hint to be added.
	hintLines = 30
)

// selection is a query in the dictionary's terms.
type selection struct {
	object *object
	key    key
	wanted []*column
	// shifted are the amounts among wanted that need the currency shift.
	shifted []*column
	where   condition
	match   *match
	after   bound
	// pageRows is 0 for as many as a reply may have.
	pageRows int
}

// read is a selection under way.
type read struct {
	selection
	plan
	reader *reader
	// columns are the cells of its rows: the key, what is wanted, and what that takes.
	// Currencies from other tables follow them.
	columns []*column
	shifts  []shift
	headers []*header
	// out holds the position of each wanted column, and matched that of each of match.
	out, matched []int
	// deliver takes the wanted cells. through is set where all rows up to it have come.
	deliver func(rows []row, through bound) error
}

func (r *reader) Read(ctx context.Context, q table.Query, page func(table.Page) error) error {
	s, err := r.selectionOf(ctx, q)
	var pageErr error
	if err == nil {
		err = r.run(ctx, s, func(rows []row, through bound) error {
			pageErr = writePages(rows, through, q, page)
			return pageErr
		})
	}
	if err != nil && pageErr == nil {
		return fmt.Errorf("read %s: %w", q.Table.Name, err)
	}
	return err
}

func writePages(rows []row, through bound, q table.Query, page func(table.Page) error) error {
	var p table.Page
	scratch, count := []byte{}, 0
	for i, row := range rows {
		for _, cell := range row {
			scratch = append(scratch[:0], cell...)
			p.Rows = p.Rows.Add(scratch)
		}
		p.Rows, count = p.Rows.End(), count+1
		if last := i == len(rows)-1; last || count == q.PageRows || q.PageBytes > 0 && len(p.Rows) >= q.PageBytes {
			if last {
				p.Through = slices.Clone(through)
			}
			if err := page(p); err != nil {
				return err
			}
			p, count = table.Page{}, 0
		}
	}
	return nil
}

func (r *reader) selectionOf(ctx context.Context, q table.Query) (s selection, err error) {
	o, err := r.object(ctx, q.Table.Name)
	if err != nil {
		return s, err
	}
	s.object = o
	if s.wanted, err = o.findAll(q.Columns...); err != nil {
		return s, err
	} else if len(s.wanted) == 0 {
		return s, errors.New("no column is asked for")
	}
	if s.key, err = o.findAll(q.Key...); err != nil {
		return s, err
	}
	if len(q.After) > 0 {
		if s.after, err = s.key.parse(q.After); err != nil {
			return s, err
		}
	}
	tested := q.Where.Columns()
	if q.Match != nil {
		columns, err := o.findAll(q.Match.Columns...)
		if err == nil {
			s.match, err = newMatch(columns, q.Match.Values)
		}
		if err != nil {
			return s, err
		}
		tested = slices.Concat(tested, q.Match.Columns)
	}
	shifted := map[*column]bool{}
	for _, f := range q.Table.Fields {
		if f.Amount == record.Shifted {
			shifted[o.find(f.Name)] = true
		}
	}
	for _, name := range tested {
		if c := o.find(name); c != nil && shifted[c] {
			return s, fmt.Errorf("rows cannot be chosen by column %s, since SAP stores it without the currency shift; set `amounts: stored`", c.name)
		}
	}
	s.shifted = slices.DeleteFunc(slices.Clone(s.wanted), func(c *column) bool { return !shifted[c] })
	if s.where, err = o.exactly(q.Where); err != nil {
		return s, err
	}
	hint := q.Hint.Weaken(func(test filter.Expr) *filter.Expr {
		if shifted[o.find(test.Column)] {
			return nil
		}
		return &test
	})
	if hinted := and(s.where, o.roughly(hint)); len(hinted.lines()) <= hintLines {
		s.where = hinted
	}
	s.pageRows = q.PageRows
	if q.PageBytes > 0 {
		width := 0
		for _, c := range s.wanted {
			width += cmp.Or(c.Length, stringBytes) + 1
		}
		s.pageRows = min(cmp.Or(q.PageRows, mostRows), max(q.PageBytes/width, 1))
	}
	return s, nil
}

func (r *reader) eachRow(ctx context.Context, s selection, each func(row) error) error {
	err := r.run(ctx, s, func(rows []row, _ bound) error {
		for _, row := range rows {
			if err := each(row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", s.object.name, err)
	}
	return nil
}

func (r *reader) run(ctx context.Context, s selection, deliver func([]row, bound) error) error {
	rd := &read{selection: s, reader: r, deliver: deliver, columns: slices.Clone(s.key)}
	rd.out = rd.include(s.wanted...)
	if s.match != nil {
		rd.matched = rd.include(s.match.columns...)
	}
	if err := rd.planShifts(ctx); err != nil {
		return err
	}
	if i := slices.IndexFunc(rd.columns, func(c *column) bool { return c.kind == unknown }); i >= 0 {
		return &columnError{rd.columns[i], "is of a type that spile does not know"}
	}
	if err := rd.makePlan(ctx); err != nil {
		return err
	}
	parts := []part{{}}
	if s.match != nil {
		parts = slices.Collect(s.match.parts(s.where))
	}
	if len(s.key) == 0 && len(parts) > 1 {
		return errors.New("it has no key, and the rows cannot be asked for in one call; set `key`")
	}
	for _, p := range parts {
		sc := &scan{read: rd, scope: and(s.where, p.where), only: p.only, done: s.after}
		err := sc.run(ctx)
		for errors.Is(err, errReplan) {
			if err = rd.makePlan(ctx); err == nil {
				err = sc.run(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// include has columns read, and returns their positions.
func (rd *read) include(columns ...*column) (at []int) {
	for _, c := range columns {
		if c.size != nil {
			rd.include(c.size)
		}
		if !slices.Contains(rd.columns, c) {
			rd.columns = append(rd.columns, c)
		}
		at = append(at, slices.Index(rd.columns, c))
	}
	return at
}

func (r row) pick(at []int) row {
	cells := make(row, len(at))
	for i, from := range at {
		cells[i] = r[from]
	}
	return cells
}
