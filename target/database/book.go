//go:build !lite

package database

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spile-agent/spile/record"
)

// bookName is the table that has a row for each table of its schema that spile writes.
const bookName = "spile_tables"

// entry is the state in such a row.
type entry struct {
	// Identity is that of the table which all the rest is about.
	Identity string `json:"identity"`
	Created  bool   `json:"created"`
	Mode     Mode   `json:"mode"`
	// Writer names the state that wrote last.
	Writer string          `json:"writer"`
	Cursor record.Sequence `json:"cursor"`
	// Filled is set where the table must have rows, and LastID is the newest column that it must have.
	Filled bool   `json:"filled"`
	LastID uint32 `json:"last_id"`
	// Columns is from [columnsUpTo] that one.
	Columns string `json:"columns"`
	// Loaded is the __timestamp of the newest load, and Stamp the last of all, in microseconds.
	Loaded int64 `json:"loaded"`
	Stamp  int64 `json:"stamp"`
}

// columnsUpTo sums up an entity's older columns. Where one of them has gone or has
// another name, the journal may go on, but the table's unchanged rows are out of date.
func columnsUpTo(lastID uint32, entity *record.Schema) string {
	older := map[uint32]string{}
	for _, c := range entity.Visible() {
		if c.ID <= lastID {
			older[c.ID] = c.Name
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, older)))
}

// standing is what a table is, before anything is written.
type standing struct {
	// entry is zero for a table that spile has not written.
	entry
	// columns is empty for one that is missing.
	columns []declared
	hasRows bool
}

func (t *table) book() string { return t.Quote(t.schema, bookName) }

// openBook creates the book if it is missing. That is committed at once, or other entities would wait for this one's load.
func (t *table) openBook() error {
	if id, err := t.identify(bookName); err != nil || id != "" {
		return err
	}
	text := t.declare(record.Type{Kind: record.Char})
	failure := t.createTable(bookName, t.Quote("table_name")+" "+t.keyType+" NOT NULL PRIMARY KEY",
		t.Quote("loaded_at")+" "+t.declare(record.Type{Kind: record.Timestamp}), t.Quote("state")+" "+text)
	if err := t.end(failure == nil); failure == nil && err != nil {
		return err
	}
	if err := t.enter(); err != nil || failure == nil {
		return cmp.Or(failure, err)
	}
	// Another entity may have been first.
	if id, _ := t.identify(bookName); id == "" {
		return failure
	}
	return nil
}

// survey finds the table's standing, and refuses one whose rows are not spile's to go on from or to remove.
func (t *table) survey(hasBook bool) (s standing, err error) {
	identity, err := t.identify(t.name)
	if err != nil || identity == "" {
		return s, err
	}
	if hasBook {
		state, err := t.ask(sqlf("SELECT %s FROM %s WHERE %s = %s", t.Quote("state"), t.book(), t.Quote("table_name"), t.Placeholder(1)).with(t.name))
		if err != nil {
			return s, err
		}
		if json.Unmarshal([]byte(state), &s.entry) != nil || s.Identity != identity {
			s.entry = entry{}
		}
	}
	if s.columns, err = t.describe(); err != nil {
		return s, err
	}
	switch s.hasRows, err = t.hasRows(s.columns); {
	case err != nil || !s.hasRows:
		return s, err
	case s.Identity == "" && !t.o.Truncate:
		return s, errors.New("it has rows, and spile did not create it; " + handOver)
	case s.Identity != "" && s.Mode != t.o.Mode:
		return s, fmt.Errorf("it was written with `mode: %s`; go back to that, choose another `table`, or drop this one", s.Mode)
	}
	return s, nil
}

const handOver = "empty or drop it, choose another `table`, or set `truncate: true` to let spile empty and alter it"

func (t *table) save(e entry) error {
	state, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return t.exec(sqlf("UPDATE %s SET %s = %s, %s = %s WHERE %s = %s", t.book(), t.Quote("state"), t.Placeholder(1),
		t.Quote("loaded_at"), t.Placeholder(2), t.Quote("table_name"), t.Placeholder(3)).with(string(state), time.UnixMicro(e.Loaded).UTC(), t.name))
}

// check takes no lock, and commits nothing.
func (t *table) check() error {
	book, err := t.identify(bookName)
	if err != nil {
		return err
	}
	s, err := t.survey(book != "")
	if err == nil && (book == "" || s.columns == nil) {
		err = t.createTable("spile_check_"+rand.Text(), t.Quote("probe")+" "+t.keyType)
	}
	return err
}
