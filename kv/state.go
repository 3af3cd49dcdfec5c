package kv

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/spile-agent/spile/record"
)

var (
	metaBucket          = []byte("meta")
	schemasBucket       = []byte("schemas")
	spillBucket         = []byte("spill")
	asideBucket         = []byte("aside")
	rowsBucket          = []byte("rows")
	journalBucket       = []byte("journal")
	historyBucket       = []byte("history")
	stagedJournalBucket = []byte("staged journal")

	aloneKey  = []byte{0}
	formatKey = []byte("format")
	stateKey  = []byte("state")
	notesKey  = []byte("notes")
)

// Table is a set of rows that is served.
type Table struct {
	Sequence record.Sequence `json:"sequence"`
	// Generation holds the rows. It is 0 until there are any to serve.
	Generation uint64  `json:"generation"`
	Schema     uint32  `json:"schema"`
	Rows       int64   `json:"rows"`
	Rejected   int64   `json:"rejected"`
	Journal    Journal `json:"journal"`
}

// tableOf picks one of a state's tables.
type tableOf func(*State) *Table

func served(s *State) *Table { return &s.Table }
func staged(s *State) *Table { return &s.Staged }

// State is what the store knows of an entity, beside its rows.
type State struct {
	Table
	// Staged holds the key and the time of each staged delete.
	Staged Table `json:"staged,omitzero"`
	// Clock is the moment of the last change, in microseconds. It never falls.
	Clock int64 `json:"clock,omitempty"`
	// Read names the last read that ended.
	Read string `json:"read"`
	// Load is the full read that is being staged, if any.
	Load *LoadState `json:"load,omitempty"`
	// Copied is set in a backup, and Home is where its original lay.
	Copied bool `json:"copied,omitempty"`
	Home   Home `json:"home,omitzero"`
	Control
}

// Control is the part of the state that the store's user sets.
type Control struct {
	// Position is the source's position after the last package that was applied.
	Position string `json:"position"`
	// Origin binds the rows to where they came from.
	Origin map[string]string `json:"origin,omitempty"`
	// ReadOpen is set while the source could lose changes if the process died.
	ReadOpen bool `json:"read_open,omitempty"`
	// Owed says why the rows need a full read. The end of one clears it.
	Owed string `json:"owed,omitempty"`
	// Deliveries holds how far each target has come, by its place.
	Deliveries  map[string]Delivery `json:"deliveries,omitempty"`
	LastSuccess time.Time           `json:"last_success,omitzero"`
	// LastContact is when the source last answered a round to its end, and LastChange when one changed a row.
	LastContact time.Time `json:"last_contact,omitzero"`
	LastChange  time.Time `json:"last_change,omitzero"`
	// SourceFailed is set where Error is not only of targets.
	SourceFailed bool `json:"source_failed,omitempty"`
	// Changes counts those of all rounds that have ended.
	Changes Counts `json:"changes,omitzero"`
	Error   string `json:"error,omitempty"`
	Held    bool   `json:"held,omitempty"`
	// Dropped is set while the source is not to be read.
	Dropped bool `json:"dropped,omitempty"`
	// HandedOver is set once another host has taken the entity over.
	HandedOver bool `json:"handed_over,omitempty"`
	// Restored is set while rows from a backup have not been reconciled.
	Restored bool `json:"restored,omitempty"`
	// Reload lets the next full read have other keys and types. Its end clears it.
	Reload bool `json:"reload,omitempty"`
	// Shape is the form that the rows are to have. Reshaping is set until they have
	// it, and Refiltering where that includes another filter.
	Shape       Shape `json:"shape,omitzero"`
	Reshaping   bool  `json:"reshaping,omitempty"`
	Refiltering bool  `json:"refiltering,omitempty"`
	// Secret tells the secret of the pseudonyms from any other.
	Secret string `json:"secret,omitempty"`
	// ReadEnded and ReadTook are of the last full read.
	ReadEnded time.Time     `json:"read_ended,omitzero"`
	ReadTook  time.Duration `json:"read_took,omitempty"`
	Failures  Failures      `json:"failures,omitzero"`
}

// Delivery is how one table stands with one target.
type Delivery struct {
	// Cursor is the sequence up to which it has arrived, and At is when.
	Cursor record.Sequence `json:"cursor"`
	At     time.Time       `json:"at,omitzero"`
	// Notes belong to the target.
	Notes string `json:"notes,omitempty"`
	// Error is why the last try failed, and Failing since when they have.
	Error   string    `json:"error,omitempty"`
	Failing time.Time `json:"failing,omitzero"`
}

// Shape holds digests of the settings that form the rows.
type Shape struct {
	Filter string `json:"filter,omitempty"`
	Form   string `json:"form,omitempty"`
}

// Failures counts the reconciles in a row that the source has failed.
type Failures struct {
	Count   int       `json:"count"`
	RetryAt time.Time `json:"retry_at"`
}

// Loaded tells whether a full read has ever ended.
func (s *State) Loaded() bool { return s.Generation != 0 }

// txn is a transaction on the state file. What it changes in state is stored
// when it commits.
type txn struct {
	*bolt.Tx
	state   State
	schemas map[uint32]*record.Schema
}

func (s *Store) view(do func(*txn) error) error {
	return s.file.view(func(tx *bolt.Tx) error {
		t, _, err := begin(tx)
		if err != nil {
			return err
		}
		return do(t)
	})
}

func (s *Store) update(do func(*txn) error) error {
	return s.file.update(func(tx *bolt.Tx) error {
		t, before, err := begin(tx)
		if err != nil {
			return err
		}
		if err := do(t); err != nil {
			return err
		}
		after, err := json.Marshal(t.state)
		if err != nil || bytes.Equal(before, after) {
			return err
		}
		return tx.Bucket(metaBucket).Put(stateKey, seal(after))
	})
}

func begin(tx *bolt.Tx) (t *txn, stored []byte, err error) {
	t = &txn{Tx: tx, schemas: map[uint32]*record.Schema{}}
	t.state, stored, err = readState(mapped{tx})
	return t, stored, err
}

// schema is [readSchema], once for each version.
func (t *txn) schema(version uint32) (s *record.Schema, err error) {
	if s = t.schemas[version]; s == nil {
		s, err = readSchema(mapped{t.Tx}, version)
		t.schemas[version] = s
	}
	return s, err
}

// adopt gives a batch's columns their ids, and returns the stored schema for
// its rows together with those of the given version, if there are any. owed is
// set when some rows then lack a column.
func (t *txn) adopt(b *record.Batch, version uint32, anyRows bool, owed *string) (*record.Schema, error) {
	current, err := t.schema(version)
	if err != nil {
		return nil, err
	}
	b.Schema = current.Renew(b.Schema)
	next := new(*b.Schema)
	if anyRows {
		if next, err = current.Evolve(b.Schema); err != nil {
			return nil, err
		}
		if next.LastID != current.LastID {
			*owed = "the source has a new column, which earlier rows lack"
		} else if len(next.Columns) > len(b.Schema.Columns) && slices.ContainsFunc(b.Ops, func(op record.Op) bool { return !op.Removes() }) {
			*owed = "the source no longer sends a column, which later rows lack"
		}
	}
	if next.Same(current) {
		return current, nil
	}
	return t.addSchema(next)
}

func (t *txn) addSchema(schema *record.Schema) (*record.Schema, error) {
	schemas := t.Bucket(schemasBucket)
	n, err := schemas.NextSequence()
	if err != nil {
		return nil, err
	}
	stored := *schema
	stored.Version = uint32(n)
	data, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return &stored, schemas.Put(number(n), seal(data))
}

// serve gives a table another schema, which counts as a change.
func (t *txn) serve(table *Table, schema *record.Schema) error {
	current, err := t.schema(table.Schema)
	if err != nil || current.Same(schema) {
		return err
	}
	if current, err = t.addSchema(schema); err != nil {
		return err
	}
	return t.changeSchema(table, current)
}

// changeSchema counts as a change. Readers of the journal start anew where its
// rows would not fit, and get all rows again where a column is gone or has another name.
func (t *txn) changeSchema(table *Table, stored *record.Schema) error {
	earlier, err := t.schema(table.Schema)
	if err != nil || table.Schema == stored.Version {
		return err
	}
	table.Schema = stored.Version
	if table.Sequence.Counter++; !stored.Holds(earlier) {
		table.Journal.From = table.Sequence
	} else if !stored.Names(earlier) {
		table.Journal.Thinned = table.Sequence.Counter
	}
	return nil
}

// State returns the entity's state.
func (s *Store) State() (state State, err error) {
	err = s.read(func(t tree) error {
		state, _, err = readState(t)
		return err
	})
	// A read that is still going on is no gap.
	state.ReadOpen = state.ReadOpen && (s.remote == nil || !s.remote.writing)
	return state, err
}

// Schema returns the schema of the newest rows, staged ones included. It has no
// columns where there have been none.
func (s *Store) Schema() (schema *record.Schema, err error) {
	err = s.read(func(t tree) error {
		state, _, err := readState(t)
		if state.Load != nil && state.Load.Schema != 0 {
			state.Schema = state.Load.Schema
		}
		if err == nil {
			schema, err = readSchema(t, state.Schema)
		}
		return err
	})
	return schema, err
}

// Control changes the state durably.
func (s *Store) Control(change func(*Control)) error {
	return s.update(func(t *txn) error {
		change(&t.state.Control)
		return nil
	})
}

// Notes returns what SaveNotes stored, or nil.
func (s *Store) Notes() (notes []byte, err error) {
	err = s.read(func(t tree) error {
		sealed, err := t.value(metaBucket, notesKey)
		if sealed != nil {
			notes, err = unseal(bytes.Clone(sealed))
		}
		return err
	})
	return notes, err
}

// SaveNotes stores bytes for the source, durably.
func (s *Store) SaveNotes(notes []byte) error {
	return s.update(func(t *txn) error { return t.Bucket(metaBucket).Put(notesKey, seal(notes)) })
}
