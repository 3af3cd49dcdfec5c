package sapsim

import (
	"slices"
	"strings"
)

// Tx is a database transaction. Its writes draw their stamps, change numbers
// and log sequence when they are made, and nobody reads them before Commit.
// [Table.Churn] leaves its rows alone; any other write to them is overwritten
// by the commit.
type Tx struct {
	db     *database
	writes []tableWrite
	direct bool
}

type tableWrite struct {
	table *Table
	row   storedRow
	gone  bool
}

// Begin starts a transaction.
func (s *Server) Begin() *Tx {
	defer s.db.lock()()
	tx := &Tx{db: s.db}
	s.db.open[tx] = true
	return tx
}

// Direct makes the later writes bypass the application, as archiving and direct
// updates do: they fire triggers, but set no stamp and leave no change document.
func (tx *Tx) Direct() *Tx {
	tx.direct = true
	return tx
}

// Commit makes all writes visible at once.
func (tx *Tx) Commit() {
	defer tx.db.lock()()
	tx.commit()
}

// Rollback drops the writes. The numbers that they drew stay unused.
func (tx *Tx) Rollback() {
	defer tx.db.lock()()
	tx.writes = nil
	tx.commit()
}

func (tx *Tx) commit() {
	for _, w := range tx.writes {
		t := w.table
		switch i, found := slices.BinarySearchFunc(t.all(), w.row, t.compareKeys); {
		case found && w.gone:
			t.rows = slices.Delete(t.rows, i, i+1)
		case found:
			t.rows[i] = w.row
		case !w.gone:
			t.rows = slices.Insert(t.rows, i, w.row)
		}
		tx.db.outdate(t.spec.Name)
	}
	tx.writes = nil
	delete(tx.db.open, tx)
}

// atOnce runs writes in a transaction of their own.
func (db *database) atOnce(writes func(*Tx)) {
	defer db.lock()()
	tx := &Tx{db: db}
	writes(tx)
	tx.commit()
}

// Put inserts a row, or updates the named columns of the row with its key. The
// row is the logon client's unless it names another.
func (t *Table) Put(r Row) { t.db.atOnce(func(tx *Tx) { tx.put(t, r) }) }

// Delete removes a row, and reports whether it existed.
func (t *Table) Delete(key ...string) (existed bool) {
	t.db.atOnce(func(tx *Tx) { existed = tx.remove(t, t.withKey(key)) })
	return existed
}

// Update changes the named columns of a row, even those of its key, and reports
// whether it exists.
func (t *Table) Update(key []string, r Row) (exists bool) {
	t.db.atOnce(func(tx *Tx) { exists = tx.update(t, t.withKey(key), r) })
	return exists
}

// Put is [Table.Put] within the transaction.
func (tx *Tx) Put(t *Table, r Row) {
	defer tx.db.lock()()
	tx.put(t, r)
}

// Delete is [Table.Delete] within the transaction.
func (tx *Tx) Delete(t *Table, key ...string) bool {
	defer tx.db.lock()()
	return tx.remove(t, t.withKey(key))
}

// Update is [Table.Update] within the transaction.
func (tx *Tx) Update(t *Table, key []string, r Row) bool {
	defer tx.db.lock()()
	return tx.update(t, t.withKey(key), r)
}

func (tx *Tx) put(t *Table, r Row) {
	if !tx.update(t, t.merge("", r), r) {
		tx.change(t, "", t.merge(t.merge("", tx.stamps(t, true)), r))
	}
}

func (tx *Tx) update(t *Table, like storedRow, r Row) bool {
	old := tx.find(t, like)
	if old != "" {
		tx.change(t, old, t.merge(t.merge(old, tx.stamps(t, false)), r))
	}
	return old != ""
}

func (tx *Tx) remove(t *Table, like storedRow) bool {
	old := tx.find(t, like)
	if old != "" {
		tx.change(t, old, "")
	}
	return old != ""
}

// written returns the transaction's last write to a key.
func (tx *Tx) written(t *Table, like storedRow) (tableWrite, bool) {
	for _, w := range slices.Backward(tx.writes) {
		if w.table == t && t.compareKeys(w.row, like) == 0 {
			return w, true
		}
	}
	return tableWrite{}, false
}

func (tx *Tx) find(t *Table, like storedRow) storedRow {
	switch w, ok := tx.written(t, like); {
	case !ok:
		return t.find(like)
	case w.gone:
		return ""
	default:
		return w.row
	}
}

// change notes a write with all that follows from it. An insert has no row
// before, and a delete none after.
func (tx *Tx) change(t *Table, before, after storedRow) {
	if len(t.spec.bases) > 0 {
		panic(t.spec.Name + " is derived from " + strings.Join(t.spec.bases, " and ") + ", and cannot be written")
	}
	switch {
	case before == "":
		tx.writes = append(tx.writes, tableWrite{table: t, row: after})
		tx.fireTrigger(t, "I", after)
		tx.document(t, "", after)
	case after == "":
		tx.writes = append(tx.writes, tableWrite{table: t, row: before, gone: true})
		tx.fireTrigger(t, "D", before)
		tx.document(t, before, "")
	default:
		if t.compareKeys(before, after) != 0 {
			tx.change(t, before, "")
			before = ""
		}
		tx.writes = append(tx.writes, tableWrite{table: t, row: after})
		tx.fireTrigger(t, "U", after)
		tx.document(t, before, after)
	}
}

func (tx *Tx) stamps(t *Table, inserting bool) Row {
	if tx.direct {
		return nil
	}
	s, now := t.spec.Stamps, tx.db.now()
	day, clock := now.Format(dateLayout), now.Format(timeLayout)
	r := Row{s.WrittenOn: day, s.WrittenAt: clock}
	if inserting {
		r[s.CreatedOn], r[s.CreatedAt] = day, clock
	} else {
		r[s.ChangedOn] = day
	}
	if i := t.position(s.Timestamp); i >= 0 {
		layout := dateLayout + timeLayout
		if c := t.spec.Columns[i]; c.Decimals > 0 || c.kind == kindUTCLong {
			layout += ".0000000"
		}
		r[s.Timestamp] = now.UTC().Format(layout)
	}
	delete(r, "")
	return r
}

// Insert adds a made-up row, and returns its key.
func (t *Table) Insert() (key []string) {
	t.db.atOnce(func(tx *Tx) { key = tx.insert(t) })
	return key
}

// Insert is [Table.Insert] within the transaction.
func (tx *Tx) Insert(t *Table) (key []string) {
	defer tx.db.lock()()
	return tx.insert(t)
}

func (tx *Tx) insert(t *Table) (key []string) {
	if t.spec.insert != nil {
		t.spec.insert(tx)
	} else {
		tx.put(t, t.nextRow())
	}
	for _, w := range slices.Backward(tx.writes) {
		if w.table == t {
			return t.keyOf(w.row)
		}
	}
	return nil
}

// nextRow makes up a row whose stamps are left to the write.
func (t *Table) nextRow() Row {
	t.generated++
	return t.unstamped(t.generate(t.generated-1, 0))
}

func (t *Table) unstamped(cells []string) Row {
	r, s := t.named(cells), t.spec.Stamps
	for _, name := range []string{s.CreatedOn, s.CreatedAt, s.ChangedOn, s.WrittenOn, s.WrittenAt, s.Timestamp} {
		delete(r, name)
	}
	return r
}

// Churn commits n seeded changes, one at a time: 70% updates, 20% inserts and
// 10% deletes. One key may change several times.
func (t *Table) Churn(n int) {
	for range n {
		t.db.atOnce(t.randomChange)
	}
}

func (t *Table) randomChange(tx *Tx) {
	choice, victim := t.db.dice.roll(10), t.randomRow()
	switch {
	case choice < 2 || victim == "":
		tx.insert(t)
	case choice == 2:
		tx.remove(t, victim)
		if t.spec.cascade != nil {
			t.spec.cascade(tx, victim)
		}
	default:
		r := t.unstamped(t.generate(len(t.spec.edges)+t.db.dice.roll(1<<20), 1+t.db.dice.roll(1000)))
		for _, c := range t.spec.Columns {
			if c.Key || t.spec.churned != nil && !slices.Contains(t.spec.churned, c.Name) {
				delete(r, c.Name)
			}
		}
		tx.update(t, victim, r)
	}
}

// randomRow picks a row, and returns none if an open transaction has written it.
func (t *Table) randomRow() storedRow {
	rows := t.visible()
	if len(rows) == 0 {
		return ""
	}
	r := rows[t.db.dice.roll(len(rows))]
	for tx := range t.db.open {
		if _, locked := tx.written(t, r); locked {
			return ""
		}
	}
	return r
}
