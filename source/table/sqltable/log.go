package sqltable

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// logDialect is all in which change logs differ between servers.
type logDialect struct {
	// longestName counts bytes, which is never too many where the server counts characters.
	longestName int
	terminator  string
	// scripts gives what makes and what removes a log.
	scripts func(l *changeLog) (create, remove source.Script)
	// ago is the time in UTC some seconds ago.
	ago string

	// family, if set, takes a schema and a name, and lists the tables that hold some of that
	// table's rows: schema, name, and 1 where it takes its row triggers from its parent.
	family string
	// triggers takes a schema and a name, and lists what enabled triggers fire on, in lower case, with their code.
	triggers string
	// seesWriters gives a row where writers lists all that it should. On PostgreSQL, writers takes the log's schema and name.
	seesWriters, writers string
}

// changeLog is a log and the table that it is of.
type changeLog struct {
	*dialect
	schema, name string
	base         member
	// heirs hold rows of base, as partitions do.
	heirs  []member
	key    []*column
	reader string // the user
}

type member struct {
	schema, name     string
	inheritsTriggers bool
}

// in quotes a name with its schema, if it has one.
func (l *changeLog) in(schema, name string) string {
	if schema == "" {
		return l.Quote(name)
	}
	return l.Quote(schema, name)
}

func (l *changeLog) table() string { return l.in(l.schema, l.name) }

// derived names something that belongs to the log. A name that is cut stays unique by a checksum.
func (l *changeLog) derived(suffix string) string {
	if len(l.name+suffix) <= l.logs.longestName {
		return l.name + suffix
	}
	suffix = fmt.Sprintf("_%08x%s", crc32.ChecksumIEEE([]byte(l.name)), suffix)
	return strings.ToValidUTF8(l.name[:l.logs.longestName-len(suffix)], "") + suffix
}

// each spells something for each key column.
func (l *changeLog) each(separator string, spell func(c *column) string) string {
	parts := make([]string, len(l.key))
	for i, c := range l.key {
		parts[i] = spell(c)
	}
	return strings.Join(parts, separator)
}

// keyOf lists the key's columns, each after a prefix.
func (l *changeLog) keyOf(prefix string) string {
	return l.each(", ", func(c *column) string { return prefix + l.Quote(c.name) })
}

func (l *changeLog) logged(c *column) string { return l.Quote(table.LogKeyPrefix + c.name) }

// insert starts the statement that writes some of the log's own columns, and then the key.
func (l *changeLog) insert(own ...string) string {
	for i, name := range own {
		own[i] = l.Quote(name)
	}
	return fmt.Sprintf("INSERT INTO %s (%s, %s)", l.table(), strings.Join(own, ", "), l.each(", ", l.logged))
}

// definition is the columns of the log, given the types of its own three.
func (l *changeLog) definition(sequence, operation, written string) string {
	return fmt.Sprintf("%s (\n  %s %s PRIMARY KEY,\n  %s %s NOT NULL,\n  %s %s NOT NULL,\n  %s\n)", l.table(),
		l.Quote(table.LogSequence), sequence, l.Quote(table.LogOperation), operation, l.Quote(table.LogTime), written,
		l.each(",\n  ", func(c *column) string {
			if plainName().MatchString(c.collation) {
				return l.logged(c) + " " + c.spelt + " COLLATE " + c.collation
			}
			return l.logged(c) + " " + c.spelt
		}))
}

// fits refuses the names that a reader looks for, and that cannot be cut.
func (l *changeLog) fits(longestTable, longestColumn int) error {
	if len(l.name) > longestTable {
		return fmt.Errorf("the log's name %s is longer than %d characters; name a shorter one, as in `change_log: ZLOG_1`", l.name, longestTable)
	}
	for _, c := range l.key {
		if name := table.LogKeyPrefix + c.name; len(name) > longestColumn {
			return fmt.Errorf("the log's column %s would be longer than %d characters; choose another capture method", name, longestColumn)
		}
	}
	return nil
}

// prune deletes only from the start, and leaves the last of the old entries, so that a quiet log is never empty.
func (l *changeLog) prune(before string) source.Script {
	return source.Script{
		Notes: []string{"Run this regularly. An entity that has not read the entries by then reads its table again."},
		Statements: []string{fmt.Sprintf("DELETE FROM %s WHERE %s < (SELECT MAX(%[2]s) FROM %[1]s WHERE %[3]s < %[4]s)",
			l.table(), l.Quote(table.LogSequence), l.Quote(table.LogTime), before)},
	}
}

func (r *reader) changeLog(ctx context.Context, log table.Log) (*changeLog, error) {
	base, err := r.relationOf(ctx, log.Base)
	if err != nil {
		return nil, err
	}
	l := &changeLog{dialect: r.dialect, schema: base.schema, name: log.Name, base: member{schema: base.schema, name: base.name}, reader: r.user}
	if l.key, err = base.find(log.Key...); err != nil {
		return nil, err
	}
	if base.client != nil {
		l.key = slices.Insert(l.key, 0, base.client)
	}
	existing, err := r.locate(ctx, log.Name)
	switch own := len(base.schema) + 1; {
	case err == nil:
		l.schema, l.name = existing.schema, existing.name
	case !errors.Is(err, errNoObject):
		return nil, err
	case len(log.Name) > own && strings.EqualFold(log.Name[:own], base.schema+"."):
		l.name = log.Name[own:]
	case strings.Contains(log.Name, "."):
		l.schema, l.name, _ = strings.Cut(log.Name, ".")
	}
	if r.logs.family == "" {
		return l, nil
	}
	return l, r.ask(ctx, func(cells []string) {
		l.heirs = append(l.heirs, member{cells[0], cells[1], cells[2] == "1"})
	}, r.logs.family, base.schema, base.name)
}

// Scripts gives what makes, removes and prunes each log, which need not exist.
func (s *Server) Scripts(ctx context.Context, logs []table.Log, keep time.Duration) ([]source.LogScripts, error) {
	r, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	all := make([]source.LogScripts, len(logs))
	for i := 0; err == nil && i < len(logs); i++ {
		all[i], err = r.scripts(ctx, logs[i], keep)
	}
	return all, err
}

func (r *reader) scripts(ctx context.Context, log table.Log, keep time.Duration) (source.LogScripts, error) {
	l, err := r.changeLog(ctx, log)
	if err == nil {
		err = l.fits(r.logs.longestName, r.logs.longestName)
	}
	if err != nil {
		return source.LogScripts{}, err
	}
	s := source.LogScripts{
		Table: log.Base.Name, Log: l.schema + "." + l.name, Server: string(r.Product), Terminator: r.logs.terminator,
		Prune: l.prune(fmt.Sprintf(r.logs.ago, int64(keep.Seconds()))),
	}
	s.Make, s.Remove = r.logs.scripts(l)
	return s, nil
}

// MissingTriggers implements [table.TriggerReader]. A trigger counts where its code
// names the log. One that is written for TRUNCATE must fire on that too.
func (r *reader) MissingTriggers(ctx context.Context, log table.Log) (missing []string, err error) {
	l, err := r.changeLog(ctx, log)
	if err != nil {
		return nil, err
	}
	names := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(l.Quote(l.name)) + `|(^|[^\w"\[])` + regexp.QuoteMeta(l.name) + `(\W|$)`)
	for _, m := range append([]member{l.base}, l.heirs...) {
		needed, fired, hidden := []string{"insert", "update", "delete"}, []string{}, false
		err := r.ask(ctx, func(cells []string) {
			if hidden = hidden || cells[1] == ""; names.MatchString(cells[1]) {
				if fired = append(fired, cells[0]); r.dialect == postgres && strings.Contains(cells[1], onTruncate) {
					needed = append(needed, "truncate")
				}
			}
		}, r.logs.triggers, m.schema, m.name)
		if err != nil {
			return nil, err
		}
		for _, operation := range needed {
			if !slices.Contains(fired, operation) && !slices.Contains(missing, operation) {
				missing = append(missing, operation)
			}
		}
		if hidden && len(missing) > 0 {
			return nil, fmt.Errorf("this user may not read the code of the triggers on %s", log.Base.Name)
		}
	}
	return missing, nil
}

// OpenWriters implements [table.TransactionReader].
func (r *reader) OpenWriters(ctx context.Context, log table.Log) (open []string, err error) {
	sees := false
	if err := r.ask(ctx, func([]string) { sees = true }, r.logs.seesWriters); err != nil {
		return nil, err
	}
	if !sees {
		return nil, fmt.Errorf("%s is a standby, or does not show this user its open transactions: %w", r.Product, errors.ErrUnsupported)
	}
	var params []string
	if r.dialect == postgres {
		t, err := r.relationOf(ctx, &table.Table{Name: log.Name})
		if err != nil {
			return nil, err
		}
		params = []string{t.schema, t.name}
	}
	err = r.ask(ctx, func(cells []string) { open = append(open, cells[0]) }, r.logs.writers, params...)
	return open, err
}

var (
	_ table.TriggerReader     = (*reader)(nil)
	_ table.TransactionReader = (*reader)(nil)
)
