package sapsim

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
)

// OtherClient holds a few rows of each ready table that no read may return.
const OtherClient = "200"

// The kinds of dictionary object.
const (
	ClassTable      = "TRANSP"
	ClassView       = "VIEW"
	ClassViewEntity = "STOB"
	ClassStructure  = "INTTAB"
)

// Row holds cells by column name, spelt as ABAP stores them: 20260314, 081500,
// -7.25, 0A00, and 20260314093000.1234567 for any timestamp.
type Row map[string]string

// TableSpec describes a table or a view.
type TableSpec struct {
	Name, Description string
	// Class is [ClassTable] if empty.
	Class string
	// Columns starts with a key of type CLNT if the table depends on the client.
	Columns []Column
	// References names the currency or unit of a column: WAERK, or BKPF-WAERS.
	References map[string]string
	Stamps     Stamps
	// ChangeClass, if set, makes each write leave a change document of that class.
	ChangeClass string
	// DDLName is the CDS name of a view whose Name is its SQL view's.
	DDLName string
	// Annotations are a CDS view's rows in DDHEADANNO, with values as stored there.
	Annotations map[string]string
	// Parameters marks a view that is described but cannot be read.
	Parameters bool

	// seeded is the number of generated rows; perOrder and edges are as in a view.
	seeded, perOrder int
	edges            []values
	// derive computes all rows. It runs again after a write to one of bases.
	derive func() []Row
	bases  []string
	// churned names the columns that Churn updates, if not all.
	churned []string
	// insert replaces Churn's way to add a row, and cascade follows its deletes.
	insert  func(*Tx)
	cascade func(*Tx, storedRow)
	// objectKeys is the number of key columns, the client included, that make a
	// change document's OBJECTID. If zero, it is the first after the client.
	objectKeys int
}

// Stamps names the columns that a write fills from the clock, unless it gives
// them values. Dates and times are in the system's zone.
type Stamps struct {
	// CreatedOn and CreatedAt are set by an insert.
	CreatedOn, CreatedAt string
	// ChangedOn is set by an update, and stays initial until then, as AEDAT does.
	ChangedOn string
	// WrittenOn, WrittenAt and the UTC Timestamp are set by both.
	WrittenOn, WrittenAt, Timestamp string
}

// database holds the tables. They have a lock apart from the entities'.
type database struct {
	server *Server
	seed   uint64

	mu           sync.Mutex // guards the rest, and all tables and transactions
	tables       map[string]*Table
	open         map[*Tx]bool
	switches     TableSwitches
	clockAhead   time.Duration
	changeNumber int
	dice         dice
	traffic
}

// Table is a table or view that RFC_READ_TABLE serves. Its methods panic when
// given a column that it lacks or a value that does not fit. A key is given as
// stored, without the client.
type Table struct {
	spec TableSpec
	db   *database
	// key holds the positions that order the rows: all, if no key is declared.
	key []int
	// first is the position of the first column after the client.
	first     int
	generator *row

	// rows is in key order. It is made at first use, so that a large simulator
	// pays only for the tables that are read.
	rows   []storedRow
	filled bool
	// generated counts the rows made up so far.
	generated int
	log       *Table
	triggers  bool
	sequence  int
}

// storedRow is cells, each ended by a byte that no text holds. The empty one is no row.
type storedRow string

const cellEnd = "\xff"

func joinCells(cells []string) storedRow { return storedRow(strings.Join(cells, cellEnd) + cellEnd) }

func (r storedRow) cells() []string { return strings.Split(string(r[:len(r)-1]), cellEnd) }

func (r storedRow) cell(position int) string {
	rest := string(r)
	for range position {
		rest = rest[strings.IndexByte(rest, cellEnd[0])+1:]
	}
	return rest[:strings.IndexByte(rest, cellEnd[0])]
}

// CreateTable adds an empty table, in place of any of that name.
func (s *Server) CreateTable(spec TableSpec) *Table {
	defer s.db.lock()()
	return s.db.create(spec)
}

// Table returns a table by its name in any case, or nil. [Options.Rows] lists
// the ready ones.
func (s *Server) Table(name string) *Table {
	defer s.db.lock()()
	return s.db.tables[strings.ToUpper(name)]
}

func (db *database) lock() (unlock func()) {
	db.mu.Lock()
	return db.mu.Unlock
}

func (db *database) create(spec TableSpec) *Table {
	spec.Name, spec.Class = strings.ToUpper(spec.Name), cmp.Or(spec.Class, ClassTable)
	spec.Columns = slices.Clone(spec.Columns)
	t := &Table{db: db, generated: spec.seeded}
	if c := spec.Columns[0]; c.Key && c.Type == "CLNT" {
		t.first = 1
	}
	keyless := !slices.ContainsFunc(spec.Columns[t.first:], func(c Column) bool { return c.Key })
	for i := range spec.Columns {
		c := &spec.Columns[i]
		c.kind = kindOf(c.Type)
		if c.generate == nil {
			c.generate = c.anyValue()
		}
		if c.Key || keyless {
			t.key = append(t.key, i)
		}
	}
	e := newEntity(db.server, view{name: spec.Name, original: spec.Columns, rows: spec.seeded, perOrder: spec.perOrder, edges: spec.edges}, db.seed)
	t.generator = e.newRow(e.columns())
	for i := range spec.Columns {
		c := &spec.Columns[i]
		c.reference = strings.ToUpper(cmp.Or(spec.References[c.Name], c.reference))
		if c.reference != "" && !strings.Contains(c.reference, "-") {
			c.reference = spec.Name + "-" + c.reference
		}
		c.Name = strings.ToUpper(c.Name)
	}
	t.spec = spec
	db.tables[spec.Name] = t
	db.outdate(dictionary)
	return t
}

// outdate has the tables that are derived from base made again at their next use.
func (db *database) outdate(base string) {
	for _, t := range db.tables {
		if slices.Contains(t.spec.bases, base) {
			t.filled = false
		}
	}
}

// all returns the rows of every client. They are valid while the lock is held.
func (t *Table) all() []storedRow {
	if t.filled {
		return t.rows
	}
	rows := make([]storedRow, 0, t.spec.seeded)
	for index := range t.spec.seeded {
		rows = append(rows, joinCells(t.generate(index, 0)))
	}
	// The other client has some of the same keys, with other values.
	for index := range min(t.spec.seeded, 3) * t.first {
		cells := t.generate(index, 1)
		cells[0] = OtherClient
		rows = append(rows, joinCells(cells))
	}
	if t.spec.derive != nil {
		for _, r := range t.spec.derive() {
			rows = append(rows, t.merge("", r))
		}
	}
	t.replace(rows)
	return rows
}

func (t *Table) replace(rows []storedRow) {
	slices.SortStableFunc(rows, t.compareKeys)
	t.rows, t.filled = rows, true
}

func (t *Table) generate(index, version int) []string {
	t.generator.fill(change{index: index, version: version})
	cells := make([]string, len(t.spec.Columns))
	for i, cell := range t.generator.cells {
		cells[i] = string(cell)
	}
	return cells
}

// position returns -1 for a column that the table lacks.
func (t *Table) position(name string) int {
	return slices.IndexFunc(t.spec.Columns, func(c Column) bool { return c.Name == name })
}

func (t *Table) compareKeys(a, b storedRow) int {
	for _, i := range t.key {
		if order := t.spec.Columns[i].compare(a.cell(i), b.cell(i)); order != 0 {
			return order
		}
	}
	return 0
}

// find returns the row with the key of another, if there is one.
func (t *Table) find(like storedRow) storedRow {
	if i, found := slices.BinarySearchFunc(t.all(), like, t.compareKeys); found {
		return t.rows[i]
	}
	return ""
}

// visible returns the rows of the logon client.
func (t *Table) visible() []storedRow {
	rows := t.all()
	if t.first == 0 {
		return rows
	}
	rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].cell(0) >= Client }):]
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i].cell(0) > Client })]
}

// merge lays cells over a row, or over initial values in the logon client.
func (t *Table) merge(base storedRow, over Row) storedRow {
	var cells []string
	if base != "" {
		cells = base.cells()
	} else {
		for i := range t.spec.Columns {
			cells = append(cells, t.spec.Columns[i].initial())
		}
		copy(cells[:t.first], []string{Client})
	}
	for name, value := range over {
		i := t.position(strings.ToUpper(name))
		if i < 0 {
			panic(fmt.Sprintf("%s has no column %s", t.spec.Name, name))
		}
		var fits bool
		if cells[i], fits = t.spec.Columns[i].store(value); !fits {
			panic(fmt.Sprintf("%q does not fit %s-%s", value, t.spec.Name, name))
		}
	}
	return joinCells(cells)
}

// named gives the cells of a row their names.
func (t *Table) named(cells []string) Row {
	r := Row{}
	for i, cell := range cells {
		r[t.spec.Columns[i].Name] = cell
	}
	return r
}

// withKey returns an initial row with a key in the logon client.
func (t *Table) withKey(key []string) storedRow {
	if len(key) != len(t.key)-t.first {
		panic(fmt.Sprintf("%q is no key of %s", key, t.spec.Name))
	}
	r := Row{}
	for n, i := range t.key[t.first:] {
		r[t.spec.Columns[i].Name] = key[n]
	}
	return t.merge("", r)
}

func (t *Table) keyOf(r storedRow) (key []string) {
	for _, i := range t.key[t.first:] {
		key = append(key, r.cell(i))
	}
	return key
}

// LoadCSV replaces all rows, logging nothing. The file has every column, the
// client too, and no header. Its rows of the given client become the logon
// client's. Rows that share a key are all kept, as in a view whose declared key
// is not unique.
func (t *Table) LoadCSV(file io.Reader, client string) error {
	lines := csv.NewReader(file)
	lines.FieldsPerRecord = len(t.spec.Columns)
	records, err := lines.ReadAll()
	if err != nil {
		return fmt.Errorf("load %s: %w", t.spec.Name, err)
	}
	rows := make([]storedRow, len(records))
	for n, cells := range records {
		if t.first == 1 && cells[0] == client {
			cells[0] = Client
		}
		for i, cell := range cells {
			var fits bool
			if cells[i], fits = t.spec.Columns[i].store(cell); !fits {
				return fmt.Errorf("load %s: row %d: %q does not fit %s", t.spec.Name, n+1, cell, t.spec.Columns[i].Name)
			}
		}
		rows[n] = joinCells(cells)
	}
	defer t.db.lock()()
	t.replace(rows)
	t.db.outdate(t.spec.Name)
	return nil
}
