// Package source is the contract between the agent and the places that rows
// come from. A source knows no store and no target.
package source

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/spile-agent/spile/record"
)

// MaxPackageSize is the most bytes that a package may have.
const MaxPackageSize = 256 << 20

// ErrHeld marks a failure that waits for a person's decision, or for SAP.
var ErrHeld = errors.New("held")

// Connection makes the sources of one system.
type Connection interface {
	// Source checks the settings. It does not touch the system.
	Source(Settings) (Source, error)
}

// Defaulter is a [Connection] whose capture method may be one with a name, where the settings name none.
type Defaulter interface {
	// DefaultCapture returns that name, or nothing.
	DefaultCapture(Settings) string
}

// Polling is a [Source] that finds changes with no subscription. It is live once it has a position.
type Polling interface{ Polls() }

// Source is one entity in its system.
type Source interface {
	// Origin names where the rows come from. State is not used with another
	// origin, and notes are not handed to a source of another "kind".
	Origin() map[string]string

	// Subscription names what the entity must have to itself in its system, where
	// the settings decide that. No two entities may give the same name.
	Subscription() string

	// Kept tells from notes, offline, whether the source has a subscription to
	// resume, and names those that its system keeps for nothing.
	Kept(notes []byte) (live bool, unneeded []string)

	// Read takes one round's packages. Each is in the spill by the time that
	// yield returns, and Read asks for no more before that. An error is the
	// last thing that it yields.
	//
	// When ctx ends, Read goes on only as far as it must to lose nothing.
	Read(ctx context.Context, round Round) iter.Seq2[Package, error]

	// Decode turns a package into rows. It is pure and offline. known is the
	// schema of the rows before, for what the package itself does not say.
	Decode(p Package, known *record.Schema) (Decoded, error)
}

// Round is the agent's side of a Read.
type Round interface {
	// Wait returns once all packages so far are applied. It fails when one could not be.
	Wait() (Standing, error)
	// Notes returns what SaveNotes last stored, if anything.
	Notes() ([]byte, error)
	// SaveNotes durably stores what the source must remember.
	SaveNotes([]byte) error
	// SetOpen durably records whether changes are lost if the round breaks off
	// now. The round after one that did owes a full read.
	SetOpen(bool) error
	// Owe durably records why the rows need a full read.
	Owe(reason string) error
	// StartFullRead comes before all that makes the system read everything. It
	// fails where that must not happen now.
	StartFullRead() error
	// Spare reserves a second connection to the system, unless none is left.
	Spare() (release func(), err error)
	// Request says what the round is for.
	Request() Request
	// Waiting shows the user what the source waits for. It may be called often.
	Waiting(what string)
	// Warn tells the user of something that does not stop the round.
	Warn(message string)
}

// Task is what a Read is to do.
type Task int

// The tasks.
const (
	// Sync takes the changes, subscribing where need be, and then any full read that is owed.
	Sync Task = iota
	// Snapshot only reads everything, as one Load, and leaves any subscription as it is.
	Snapshot
	// Drain only takes the changes, and fails with [ErrNotLive] where that takes a full read.
	Drain
)

// ErrNotLive means that there is no subscription to take changes from.
var ErrNotLive = errors.New("there is no subscription that can be resumed")

// Request is what a round is for.
type Request struct {
	Task Task
	// Adopt is set where the user allows taking over a subscription.
	Adopt bool
}

// ReadNotes decodes the JSON that [WriteNotes] stored, if there is any.
func ReadNotes[T any](round Round, notes *T) error {
	data, err := round.Notes()
	if err != nil || len(data) == 0 {
		return err
	}
	return json.Unmarshal(data, notes)
}

// WriteNotes stores a source's notes as JSON.
func WriteNotes[T any](round Round, notes T) error {
	data, err := json.Marshal(notes)
	if err != nil {
		return err
	}
	return round.SaveNotes(data)
}

// Standing is how the entity stands after the packages applied so far.
type Standing struct {
	// Position is that of the last package, or empty at the start and after a reload.
	Position string
	// Read names the last full read that ended.
	Read string
	// Staging names a full read that has not ended, and is staged up to Position.
	// Further packages of that name go on with it.
	Staging string
	// Owed tells whether the rows need a full read. Wanted is also set where one
	// is due, as in each round of [Compare].
	Owed, Wanted bool
	// Reload is set while the user wants the rows from wherever the source now leads.
	Reload bool
	// Rows counts the stored rows.
	Rows int64
	// Staged counts the rows of a full read that this round has begun and not
	// ended, and Loading tells whether any of them is no change.
	Staged  int64
	Loading bool
	// LoadAmongChanges tells whether this round's changes held rows of a load.
	LoadAmongChanges bool
}

// Phase says what a package's rows are.
type Phase string

// The phases. Packages that name a full read which has ended hold changes.
const (
	// Changes apply to the stored rows.
	Changes Phase = "changes"
	// Load is a full read that ends at its last package.
	Load Phase = "load"
	// Stream is a full read that ends where a change follows its rows, and that
	// no package's word can end.
	Stream Phase = "stream"
	// Keys is a read of only the key's columns, which ends as a Load does. It
	// deletes the stored rows that it lacks, and is no full read.
	Keys Phase = "keys"
)

// Header is all but the data that it takes to apply a package offline.
type Header struct {
	Phase Phase `json:"phase"`
	// Read names the full read. A new name drops what an earlier read has staged.
	Read string `json:"read,omitempty"`
	// Last is set where the source, and not the data, says that a Load ends here.
	Last bool `json:"last,omitempty"`
	// GoesOn is set where a Load goes on even if the data says that it ends here.
	GoesOn bool `json:"goes_on,omitempty"`
	// ReadFollows is set on changes that a later full read will cover, so that
	// they may be dropped where they do not fit the stored rows.
	ReadFollows bool `json:"read_follows,omitempty"`
	// Rereads is set on changes that may equal the stored rows, and are then dropped.
	Rereads bool `json:"rereads,omitempty"`
	// Scope is a filter, on a package of Keys. Only stored rows that pass it are deleted.
	Scope string `json:"scope,omitempty"`
	// Position is where the source stands after this package. It and the data
	// may hold rows' values, and the rest of the header and the notes must not.
	Position string `json:"position,omitempty"`
	// Name tells people which package this is.
	Name     string    `json:"name,omitempty"`
	Received time.Time `json:"received"`
	Size     int       `json:"size"`
	// Sealed is set where the data and the position are encrypted.
	Sealed bool `json:"sealed,omitempty"`
	// Format names the decoder, and Context is for it.
	Format  string          `json:"format"`
	Context json.RawMessage `json:"context,omitempty"`
}

// Package is one reply of a source, as received.
type Package struct {
	Header
	Data []byte
	// Spent, if set, is sent Data once that has been decoded, where it has room.
	Spent chan<- []byte
}

// Decoded is the content of a package.
type Decoded struct {
	// Rows is nil, or has no rows, where the package holds none.
	Rows *record.Batch
	// Omitted names the object's columns that were not asked for.
	Omitted []string
	// Last is set where the package says that it is the last of its read.
	Last bool
}

// errStopped tells a reader that its consumer has stopped.
var errStopped = errors.New("the round has stopped taking packages")

// Packages makes the iterator of [Source.Read] from a function that hands each
// package to put, and returns when that fails.
func Packages(read func(put func(Package) error) error) iter.Seq2[Package, error] {
	return func(yield func(Package, error) bool) {
		stopped := false
		err := read(func(p Package) error {
			p.Received, p.Size = time.Now().UTC(), len(p.Data)
			if stopped = stopped || !yield(p, nil); stopped {
				return errStopped
			}
			return nil
		})
		if err != nil && !stopped {
			yield(Package{}, err)
		}
	}
}
