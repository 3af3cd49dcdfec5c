package agent

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spile-agent/spile/kv"
)

// State is how an entity stands.
type State string

// The states.
const (
	Ready       State = "ready"       // nothing has been read yet
	Loading     State = "loading"     // a full read has begun and not ended
	Replicating State = "replicating" // loaded, and taking changes
	Completed   State = "completed"   // loaded, with `load: initial`
	Paused      State = "paused"      // not read until it is resumed
	Held        State = "held"        // waits for a decision
	Dropped     State = "dropped"     // not read until a reload
	Failed      State = "failed"      // the last round failed
)

// Status is what the state says of an entity.
type Status struct {
	Entity string `json:"entity"`
	State  State  `json:"state"`
	Rows   int64  `json:"rows"`
	// SpilledPackages wait to be applied; SetAsidePackages never will be.
	SpilledPackages  int   `json:"spilled_packages"`
	SetAsidePackages int   `json:"set_aside_packages"`
	RejectedValues   int64 `json:"rejected_values"`
	// StagedDeletes wait to be cleared.
	StagedDeletes int64 `json:"staged_deletes"`
	// Position is the sequence of the last change, as in a snapshot's footer.
	Position *string `json:"position"`
	// FullReadOwed says why the rows may differ from the source's until one has ended.
	FullReadOwed *string `json:"full_read_owed"`
	// LastFullRead is when one last ended, and ReconcileDue tells whether it is time for the next.
	LastFullRead *time.Time `json:"last_full_read"`
	ReconcileDue bool       `json:"reconcile_due"`
	// UnneededSubscriptions are still in SAP, and cost it work.
	UnneededSubscriptions []string       `json:"unneeded_subscriptions"`
	Targets               []TargetStatus `json:"targets"`
	// JournalBytes are kept for targets that lag.
	JournalBytes int64      `json:"journal_bytes"`
	LastSuccess  *time.Time `json:"last_success"`
	Error        *string    `json:"error"`
	// LastContact is when the source last answered a round to its end, and LastChange when one changed a row.
	LastContact *time.Time `json:"last_contact"`
	LastChange  *time.Time `json:"last_change"`
	// Changes counts those of all rounds.
	Changes kv.Counts `json:"changes"`
	// StateBytes is the size of the state file.
	StateBytes int64 `json:"state_bytes"`

	readFailed bool
}

// TargetStatus is how far a target has come with an entity.
type TargetStatus struct {
	Target string `json:"target"`
	// Backlog counts the changes that it lacks, or all rows where it is to be sent them.
	Backlog       int64      `json:"backlog"`
	LastPublished *time.Time `json:"last_published"`
	FailingSince  *time.Time `json:"failing_since"`
	Error         *string    `json:"error"`
}

func (e *Entity) targetStatus(state kv.State, name string) TargetStatus {
	d := e.delivery(state, name, "")
	s := TargetStatus{name, state.Rows, unlessZero(d.At), unlessZero(cmp.Or(e.delivery(state, name, stagedSuffix).Failing, d.Failing)), unlessZero(cmp.Or(e.delivery(state, name, stagedSuffix).Error, d.Error))}
	if d.Cursor.Epoch == state.Sequence.Epoch && (state.Reaches(d.Cursor) || !e.Targets[name].ReadsChanges()) {
		s.Backlog = int64(state.Sequence.Counter - d.Cursor.Counter)
	}
	return s
}

func newStatus(e *Entity, state State) Status {
	return Status{Entity: e.Name, State: state, UnneededSubscriptions: []string{}, Targets: []TargetStatus{}}
}

// Status reports on entities without touching their sources. One whose state
// cannot be read is reported as failed, unless another process holds it; that
// is an error, and the others are still returned.
func (a *Agent) Status(s Selection) ([]Status, error) {
	entities, err := a.selected(s)
	if err != nil {
		return nil, err
	}
	all := []Status{}
	var locked []error
	for _, e := range entities {
		if status, err := a.statusOf(e); err != nil {
			locked = append(locked, err)
		} else {
			all = append(all, status)
		}
	}
	return all, errors.Join(locked...)
}

// statusOf fails only where the state is locked.
func (a *Agent) statusOf(e *Entity) (Status, error) {
	status := newStatus(e, Ready)
	if e.paused() {
		status.State = Paused
	}
	err := a.reading(e, func(store *kv.Store) (err error) {
		status, err = a.status(e, store)
		return err
	})
	if err != nil && !errors.Is(err, ErrLocked) {
		status = newStatus(e, Failed)
		status.Error, err = new(errors.Unwrap(err).Error()), nil
	}
	return status, err
}

// rests tells whether the entity has nothing more to read.
func (s Status) rests() bool { return s.State == Completed || s.State == Dropped }

// Overdue tells whether an entity that is to be kept in step has had no success since a moment.
func (s Status) Overdue(since time.Time) bool {
	return !s.rests() && (s.LastSuccess == nil || s.LastSuccess.Before(since))
}

func (a *Agent) status(e *Entity, store *kv.Store) (Status, error) {
	state, stateErr := store.State()
	spilled, err := store.Spilled()
	notes, notesErr := ownNotes(store)
	_, unneeded := e.Source.Kept(notes)
	s := newStatus(e, "")
	s.Rows, s.RejectedValues, s.LastFullRead, s.ReconcileDue = state.Rows, state.Rejected, unlessZero(state.ReadEnded), a.due(e, state)
	s.StagedDeletes, s.JournalBytes = state.Staged.Rows, state.Journal.Bytes+state.Staged.Journal.Bytes
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		s.Targets = append(s.Targets, e.targetStatus(state, name))
	}
	s.UnneededSubscriptions = append(s.UnneededSubscriptions, unneeded...)
	for _, p := range spilled {
		if p.Aside {
			s.SetAsidePackages++
		} else {
			s.SpilledPackages++
		}
	}
	switch {
	case state.Dropped:
		s.State = Dropped
	case state.HandedOver:
		s.State, state.Error = Held, "the state was handed over to another host"
	case e.paused():
		s.State = Paused
	case state.Held:
		s.State = Held
	case state.Error != "":
		s.State = Failed
	case state.Load != nil:
		s.State = Loading
	case !state.Loaded():
		s.State = Ready
	case e.Settings.InitialOnly:
		s.State = Completed
	default:
		s.State = Replicating
	}
	if state.Loaded() {
		s.Position, s.FullReadOwed = new(state.Sequence.String()), unlessZero(owed(state))
	}
	s.LastSuccess, s.Error = unlessZero(state.LastSuccess), unlessZero(state.Error)
	s.LastContact, s.LastChange, s.Changes, s.readFailed = unlessZero(state.LastContact), unlessZero(state.LastChange), state.Changes, state.SourceFailed
	if info, err := os.Stat(e.state); err == nil {
		s.StateBytes = info.Size()
	}
	return s, cmp.Or(stateErr, err, notesErr)
}

func unlessZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
