package sapsim

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sort"
	"sync/atomic"
)

// view is the fixed part of an entity. Its keys rise with the row index.
type view struct {
	name, description string
	// original holds the columns before any transport.
	original []Column
	// rows is the number of rows before any change.
	rows int
	// perOrder is the number of rows that belong to one sales order, if several.
	perOrder int
	// edges overrides stored values, by column name, in the first rows.
	edges        []values
	noExtraction bool
	// unreleased marks a view that has no release contract.
	unreleased bool
	// noChangeCapture marks a view that can only be read in full.
	noChangeCapture bool
	// noKey marks a view without key columns. Some of its rows are identical,
	// and only [Entity.Churn] and [Entity.Insert] change it.
	noKey bool
}

// Entity is a CDS view. A row is computed from the seed, its index and its
// version, so only the versions of changed rows take memory.
type Entity struct {
	view
	server *Server
	seed   uint64
	// layout is replaced whole, so that a package is spelt out without the lock.
	layout atomic.Pointer[[]Column]

	// Guarded by the server's lock.
	indexes  int // ever used, by rows that are gone too
	live     int
	versions map[int]int
	// lastVersions holds the version that a row had when it went.
	lastVersions map[int]int
	dice         dice
	// unseen is set while changes are not captured.
	unseen bool
	// origins counts the columns ever made.
	origins int
	// queue is the OData subscription, if there is one.
	queue       *deltaQueue
	extractions []*extraction
}

// gone is the version of a row that was deleted or archived.
const gone = -1

type operation byte

const (
	loaded operation = iota
	inserted
	updated
	deleted
	archived
	// superseded is the old image of an updated row, which only OData sends.
	superseded
)

// change is one row of a package.
type change struct {
	index, version int
	operation      operation
}

func newEntity(s *Server, v view, seed uint64) *Entity {
	name := fnv.New64a()
	name.Write([]byte(v.name))
	e := &Entity{
		view: v, server: s, seed: mix(seed),
		indexes: v.rows, live: v.rows, versions: map[int]int{}, lastVersions: map[int]int{},
		dice: dice(mix(seed) ^ name.Sum64()),
	}
	columns := slices.Clone(v.original)
	for i := range columns {
		columns[i] = e.adopt(columns[i])
	}
	e.layout.Store(&columns)
	return e
}

// adopt gives a column an origin that no other had.
func (e *Entity) adopt(c Column) Column {
	c.origin = e.origins
	e.origins++
	return c
}

// columns returns the present columns, which the caller must not change.
func (e *Entity) columns() []Column { return *e.layout.Load() }

// Columns returns the column names in CDS casing. The key comes first, unless a
// transport moved it.
func (e *Entity) Columns() []string { return columnNames(e.columns()) }

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Definition returns the columns with their dictionary types.
func (e *Entity) Definition() []Column { return slices.Clone(e.columns()) }

// Len returns the number of rows.
func (e *Entity) Len() int { return read(e.server, &e.live) }

// Insert adds a row with a key above all earlier ones.
func (e *Entity) Insert() (key []string) {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	return e.keyOf(e.commit(inserted, e.indexes).index)
}

// Update gives a row values that it never had, and reports whether it exists.
func (e *Entity) Update(key ...string) bool { return e.commitKey(updated, key) }

// Delete removes a row, and reports whether it existed.
func (e *Entity) Delete(key ...string) bool { return e.commitKey(deleted, key) }

// Archive is like Delete, but the engine's subscribers get the operation A.
func (e *Entity) Archive(key ...string) bool { return e.commitKey(archived, key) }

// Churn makes n seeded changes: 70% updates, 20% inserts and 10% deletes. One
// key may change several times.
func (e *Entity) Churn(n int) {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	e.churn(n)
}

// ChurnUnseen is like Churn, but no subscriber learns of the changes, as when a
// trigger is missing.
func (e *Entity) ChurnUnseen(n int) {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	e.unseen = true
	e.churn(n)
	e.unseen = false
}

func (e *Entity) churn(n int) {
	for range n {
		e.randomChange(0, nil)
	}
}

// randomChange inserts a row, or changes one that is at or above the index
// from and is not spared.
func (e *Entity) randomChange(from int, spared map[int]bool) change {
	op := updated
	switch e.dice.roll(10) {
	case 0, 1:
		return e.commit(inserted, e.indexes)
	case 2:
		op = deleted
	}
	span := e.indexes - from
	start := e.dice.roll(max(span, 1))
	for step := range span {
		if index := from + (start+step)%span; e.versions[index] != gone && !spared[index] {
			return e.commit(op, index)
		}
	}
	return e.commit(inserted, e.indexes)
}

func (e *Entity) commitKey(op operation, key []string) bool {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	index, found := sort.Find(e.indexes, func(i int) int { return slices.Compare(key, e.keyOf(i)) })
	if !found || e.noKey || e.versions[index] == gone {
		return false
	}
	e.commit(op, index)
	return true
}

func (e *Entity) commit(op operation, index int) change {
	switch op {
	case inserted:
		e.indexes++
		e.live++
	case updated:
		e.versions[index]++
	default:
		e.lastVersions[index], e.versions[index] = e.versions[index], gone
		e.live--
	}
	ch := change{index, e.versions[index], op}
	if e.unseen {
		return ch
	}
	for _, sub := range e.server.subscriptions {
		if sub.entity == e && sub.Action != actionLoad {
			sub.pending = append(sub.pending, ch)
		}
	}
	if e.queue != nil {
		e.queue.changes = append(e.queue.changes, ch)
	}
	return ch
}

// keyOf lists the key's cells in the order in which their columns were made,
// wherever they have moved since.
func (e *Entity) keyOf(index int) (key []string) {
	r := row{entity: e}
	r.seek(index, 0)
	columns := slices.DeleteFunc(e.Definition(), func(c Column) bool { return !c.Key })
	slices.SortFunc(columns, func(a, b Column) int { return cmp.Compare(a.origin, b.origin) })
	for _, c := range columns {
		key = append(key, string(c.generate(&r, nil)))
	}
	return key
}
