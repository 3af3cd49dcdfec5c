package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

const (
	// defaultLogLag is long, since asking for a gap again costs next to nothing.
	defaultLogLag = day
	// gapsPerQuery keeps a condition within what every reader takes.
	gapsPerQuery = 40
	triggersHint = "`spile triggers` prints what makes it"
)

// changeLog finds changed keys in the log of one table. The link leads to that table.
type changeLog struct {
	Log
	link
	lag time.Duration
	// query gives an entry's sequence, its time, the link's cells, and its client where hasClient is set.
	query     Query
	hasClient bool
}

// changeLogs returns the main table's and those of the mapping. It does not look for the logs themselves.
func (o *object) changeLogs(ctx context.Context) (all []*changeLog, err error) {
	s := cmp.Or(o.Table.ChangeLog, &source.ChangeLog{})
	if len(o.schema.Key) == 0 {
		return nil, errors.New("it needs a key")
	}
	for _, logged := range append([]source.Logged{s.Logged}, s.Mapping...) {
		l := &changeLog{lag: cmp.Or(s.Lag, defaultLogLag)}
		if l.link, err = o.link(ctx, logged.Join); err != nil {
			return nil, err
		}
		if l.Log = (Log{Name: cmp.Or(logged.Log, logName(l.table.Name)), Base: l.table, Key: l.table.Key}); !includes(l.Key, l.other) {
			l.Key = l.other
		}
		if all = append(all, l); !o.namesKeys(all[0].link) {
			return nil, fmt.Errorf("the log of %s does not give the entity's whole key (%s); `of` must name the main table, and `mapping` the others",
				l.table.Name, strings.Join(o.schema.KeyNames(), ", "))
		}
	}
	return all, nil
}

// id tells apart two uses of one log, as by a view that joins a table twice.
func (l *changeLog) id() string { return digest(strings.ToUpper(l.Name), digest(l.own...)) }

// find looks for the log and its columns.
func (l *changeLog) find(ctx context.Context, o *object) error {
	t, err := o.other(ctx, l.Name)
	if err != nil {
		return fmt.Errorf("the change log of %s: %w; %s", l.Base.Name, err, triggersHint)
	}
	columns := []string{LogSequence, LogTime}
	for _, name := range l.other {
		columns = append(columns, LogKeyPrefix+name)
	}
	if _, err := t.field(LogKeyPrefix + l.Base.Client); err == nil && l.Base.Client != "" && o.client != "" {
		columns, l.hasClient = append(columns, LogKeyPrefix+l.Base.Client), true
	}
	if columns, err = t.names(columns...); err != nil {
		return fmt.Errorf("%w, and so is no change log of %s; %s", err, l.Base.Name, triggersHint)
	}
	t.Key = columns[:1]
	l.query = o.lookup(t, columns...)
	return nil
}

// entry is a row of the log.
type entry struct {
	mark
	cells []*string
}

// written tells when it was, if its time can be read.
func (e entry) written() (time.Time, bool) {
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, texts(e.cells[1:2])[0])
	at, err := time.Parse(packedDate+packedTime, digits[:min(len(digits), len(packedDate+packedTime))])
	return at, err == nil
}

func (l *changeLog) compare(op filter.Op, sequence int64) *filter.Expr {
	return &filter.Expr{Op: op, Column: l.query.Key[0], Value: strconv.FormatInt(sequence, 10)}
}

// read gives entries in order, each time up to a number below which no more will come.
func (l *changeLog) read(ctx context.Context, r *round, where *filter.Expr, pageRows int, take func([]entry) error) error {
	q := l.query
	q.Where, q.PageRows = where, min(q.PageRows, cmp.Or(pageRows, q.PageRows))
	var entries []entry
	flush := func() error {
		some := entries
		if entries = nil; some == nil {
			return nil
		}
		slices.SortFunc(some, func(a, b entry) int { return cmp.Compare(a.Sequence, b.Sequence) })
		return take(some)
	}
	err := r.each(ctx, q, func(p Page) error {
		for cells := range p.Rows.All() {
			all := texts(cells)
			sequence, err := strconv.ParseInt(strings.TrimSpace(all[0]), 10, 64)
			if err != nil {
				return fmt.Errorf("%s of %s is not a whole number", LogSequence, l.Name)
			}
			entries = append(entries, entry{mark{sequence, digest(all[1 : 2+len(l.other)]...)}, cells})
		}
		if p.Through == nil {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// first returns the oldest entry that passes, or the zero mark.
func (l *changeLog) first(ctx context.Context, r *round, where *filter.Expr) (m mark, err error) {
	// A reader with no order finds the first range in fewer steps from a larger sample.
	const sample = 32
	err = l.read(ctx, r, where, sample, func(entries []entry) error {
		m = entries[0].mark
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return m, err
}

// writers returns the open transactions, where they can be known.
func (l *changeLog) writers(ctx context.Context, o *object) (open []string, known bool, err error) {
	if reader, ok := o.reader.(TransactionReader); ok {
		if open, err = reader.OpenWriters(ctx, l.Log); !errors.Is(err, errors.ErrUnsupported) {
			return open, true, err
		}
	}
	return nil, false, nil
}

func (l *changeLog) start(ctx context.Context, r *round) error {
	if r.at.Logs[l.id()] != nil {
		return nil
	}
	return l.restart(ctx, r)
}

// restart puts the position at the log's end. The gaps before it stay open, since a full read misses their transactions too.
func (l *changeLog) restart(ctx context.Context, r *round) error {
	if err := l.find(ctx, r.object); err != nil {
		return err
	}
	open, _, writersErr := l.writers(ctx, r.object)
	now, err := r.reader.Now(ctx)
	if err = cmp.Or(writersErr, err); err != nil {
		return err
	}
	p := &logPosition{}
	err = l.read(ctx, r, nil, 0, func(entries []entry) error {
		p.Oldest = cmp.Or(p.Oldest, entries[0].mark)
		for _, e := range entries {
			// A gap is older than the entry after it.
			if at, ok := e.written(); ok && len(open) == 0 && now.Sub(at) > l.lag {
				p.High.Sequence = e.Sequence - 1
			}
			p.advance(e.mark, now)
		}
		return nil
	})
	p.bound()
	r.at.Logs[l.id()] = p
	return err
}

func (l *changeLog) changes(ctx context.Context, r *round) error {
	if l.query.Table == nil {
		if err := l.find(ctx, r.object); err != nil {
			return err
		}
	}
	// Where the table has a version, the triggers' return is noticed, and owes a full read.
	if reader, ok := r.reader.(TriggerReader); ok && l.Base.Version != "" {
		if missing, _ := reader.MissingTriggers(ctx, l.Log); len(missing) > 0 {
			return fmt.Errorf("%w; %s", l.unlogged(missing), triggersHint)
		}
	}
	if err := l.inspect(ctx, r); err != nil {
		return err
	}
	p := r.at.Logs[l.id()]
	if err := l.askAgain(ctx, r, p); err != nil {
		return err
	}
	defer p.bound()
	return l.read(ctx, r, l.compare(filter.Gt, p.High.Sequence), 0, func(entries []entry) error {
		if err := l.apply(ctx, r, entries); err != nil {
			return err
		}
		if p.Oldest.Digest == "" {
			p.Oldest = entries[0].mark
		}
		for _, e := range entries {
			p.advance(e.mark, r.now)
		}
		return nil
	})
}

// inspect owes a full read unless the log still has all that is after the position.
func (l *changeLog) inspect(ctx context.Context, r *round) error {
	p := r.at.Logs[l.id()]
	oldest, err := l.first(ctx, r, l.compare(filter.Le, p.Oldest.Sequence))
	if err == nil && oldest.Digest == "" {
		oldest, err = l.first(ctx, r, nil)
	}
	high := oldest
	if err == nil && oldest.Digest != "" && oldest.Sequence < p.High.Sequence {
		high, err = l.first(ctx, r, l.compare(filter.Eq, p.High.Sequence))
	}
	if err != nil {
		return err
	}
	pruned := "the change log " + l.Name + " has been pruned past what was read of it"
	if oldest.Digest == "" {
		if p.High.Digest == "" {
			return nil // the next entry shows whether any came and went
		}
		p.High.Digest, p.Oldest = "", mark{Sequence: p.High.Sequence + 1}
		return r.owe(pruned)
	}
	reused := oldest.Sequence < p.Oldest.Sequence && !p.inGap(oldest.Sequence) ||
		oldest.Sequence == p.Oldest.Sequence && p.Oldest.Digest != "" && oldest != p.Oldest
	switch {
	case reused && high == p.High:
		// No position could tell the entries to come from those that are there.
		return fmt.Errorf("%w: the sequence of %s has gone back, below entries that the log still has; restart it above them, or empty the log, and run `spile reload`", source.ErrHeld, l.Name)
	case reused || oldest.Sequence <= p.High.Sequence && p.High.Digest != "" && high != p.High:
		if err := r.owe("the sequence of " + l.Name + " has gone back"); err != nil {
			return err
		}
		return l.restart(ctx, r)
	}
	missed := oldest.Sequence > p.High.Sequence+1 ||
		oldest.Sequence > p.Oldest.Sequence && slices.ContainsFunc(p.Gaps, func(g gap) bool { return g.From < oldest.Sequence })
	if p.Oldest = oldest; missed {
		return r.owe(pruned)
	}
	return nil
}

// askAgain takes the entries that have committed late. A gap is given up only
// after it has been asked for at a time when nobody could fill it any more.
func (l *changeLog) askAgain(ctx context.Context, r *round, p *logPosition) error {
	if len(p.Gaps) == 0 {
		return nil
	}
	open, known, err := l.writers(ctx, r.object)
	if err != nil {
		return err
	}
	var left []gap
	for gaps := range slices.Chunk(p.Gaps, gapsPerQuery) {
		var terms []*filter.Expr
		for _, g := range gaps {
			terms = append(terms, allOf(l.compare(filter.Ge, g.From), l.compare(filter.Le, g.To)))
		}
		var found []int64
		err := l.read(ctx, r, anyOf(terms...), 0, func(entries []entry) error {
			for _, e := range entries {
				found = append(found, e.Sequence)
			}
			return l.apply(ctx, r, entries)
		})
		if err != nil {
			return err
		}
		for _, g := range gaps {
			if known && g.watch(open) || !known && r.now.Sub(g.Seen) <= l.lag {
				left = append(left, g.without(found)...)
			}
		}
	}
	p.Gaps = left
	return nil
}

// apply reads the rows that entries name. Their operation plays no part, since the order of commits is not known.
func (l *changeLog) apply(ctx context.Context, r *round, entries []entry) error {
	var keys [][]string
	nulls := false
	for _, e := range entries {
		key, client := e.cells[2:2+len(l.other)], e.cells[len(e.cells)-1]
		switch {
		case l.hasClient && client != nil && *client != r.client:
		case slices.Contains(key, nil):
			nulls = true
		default:
			keys = append(keys, texts(key))
		}
	}
	if nulls && !r.lost && r.namesKeys(l.link) {
		if err := r.owe("the change log " + l.Name + " names a key with a null, which cannot be asked for"); err != nil {
			return err
		}
	}
	return r.reread(ctx, l.link, keys)
}

func (l *changeLog) unlogged(operations []string) error {
	return fmt.Errorf("no enabled trigger of %s logs %s", l.Base.Name, strings.Join(operations, ", "))
}

func (l *changeLog) check(ctx context.Context, o *object) []source.Finding {
	err := l.find(ctx, o)
	if err == nil {
		_, err = o.head(ctx, l.query, 1)
	}
	found := source.Judge(source.ByChangeLog, l.Name+" can be read", err, "")
	if err != nil {
		return []source.Finding{found}
	}
	const check = "triggers"
	reader, ok := o.reader.(TriggerReader)
	if !ok {
		return []source.Finding{found, source.Unsure(check, "those of "+l.Base.Name+" cannot be seen from here; `spile verify` shows whether changes are missed")}
	}
	missing, err := reader.MissingTriggers(ctx, l.Log)
	if err != nil {
		return []source.Finding{found, source.Unsure(check, err.Error())}
	}
	if len(missing) > 0 {
		err = l.unlogged(missing)
	}
	return []source.Finding{found, source.Judge(check, l.Base.Name+" logs every write", err, triggersHint+"; then run `spile reload`")}
}
