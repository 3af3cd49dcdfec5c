package pipeline

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/source"
)

const (
	maxNameLength = 30
	maxUnerased   = 2
)

// subscription is one of ours. It is in the notes before it is in SAP.
type subscription struct {
	Name   string `json:"name"`
	Object string `json:"object"`
	// ID is SAP's, once known. It tells ours from a later one of the same name.
	ID string `json:"id,omitempty"`
	// Subscriber is the setting that it was made for.
	Subscriber string `json:"subscriber,omitempty"`
	// DeltaOnly is set where it was made with no load.
	DeltaOnly bool `json:"delta_only,omitempty"`
	// Live is set once its first stream has ended well. What resuming does
	// before that is not known, so it is never tried.
	Live bool `json:"live,omitempty"`
	// Unconfirmed is set while its own load may have stopped short. SAP may
	// then start that again, and not report what was deleted meanwhile.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// serves tells whether the subscription can be resumed under some settings.
func (s subscription) serves(settings source.Settings) bool {
	return s.Live && settings.Subscribes() && s.Object == settings.Object && s.Subscriber == settings.Subscriber
}

// action returns what the subscription was made to do.
func (s subscription) action() string {
	if s.DeltaOnly {
		return deltaLoad
	}
	return replication
}

// notes is what the source remembers between rounds.
type notes struct {
	System string `json:"system"`
	// SystemID is what SAP calls itself. Nameless is set where it does not tell.
	SystemID string `json:"system_id,omitempty"`
	Nameless bool   `json:"nameless,omitempty"`
	// Columns is a digest of the entity's definition.
	Columns string `json:"columns,omitempty"`
	// Allowed is the object whose release state has been looked at.
	Allowed string        `json:"allowed,omitempty"`
	Current *subscription `json:"current,omitempty"`
	// Retired subscriptions may still be in SAP, and are to be erased.
	Retired []subscription `json:"retired,omitempty"`
}

func (r *reader) loadNotes() error {
	err := source.ReadNotes(r.Round, &r.notes)
	if r.notes.System != r.connection.Name() {
		// In another system, a name that the user chose may be somebody else's.
		chosen := func(s subscription) bool { return s.Name == s.Subscriber }
		if c := r.notes.Current; c != nil && chosen(*c) {
			r.notes.Current = nil
		}
		r.notes.System, r.notes.Retired = r.connection.Name(), slices.DeleteFunc(r.notes.Retired, chosen)
	}
	return err
}

func (r *reader) saveNotes() error { return source.WriteNotes(r.Round, r.notes) }

// uniqueName returns a name that starts with stem.
func uniqueName(stem string) string {
	const random = 8
	return stem[:min(len(stem), maxNameLength-random-1)] + "_" + rand.Text()[:random]
}

// retire gives the current subscription up.
func (r *reader) retire() error {
	r.notes.Retired, r.notes.Current = append(r.notes.Retired, *r.notes.Current), nil
	return r.saveNotes()
}

// tidy erases the retired subscriptions that SAP lets go of, and returns the
// subscriptions that SAP has then.
func (r *reader) tidy(on session) (listing, error) {
	list, err := on.list()
	if r.unerased = nil; err != nil || list == nil {
		return nil, err
	}
	asked, erased := false, map[string]bool{}
	for _, s := range r.notes.Retired {
		if found := list.find(s); found != nil {
			asked = true
			switch err := on.erase(found.ID); {
			case is[*engineError](err):
				r.Warn(fmt.Sprintf("subscription %s is no longer needed, but cannot be erased yet (%v); each round tries again", s.Name, err))
			case err != nil:
				return nil, err
			default:
				erased[found.ID] = true
			}
		}
	}
	after := slices.DeleteFunc(slices.Clone(list), func(e listed) bool { return erased[e.ID] })
	if asked {
		// SAP's own list is the proof, where it gives one.
		if list, err = on.list(); err != nil {
			return nil, err
		} else if list != nil {
			after = list
		}
	}
	r.notes.Retired = slices.DeleteFunc(r.notes.Retired, func(s subscription) bool { return after.find(s) == nil })
	for _, s := range r.notes.Retired {
		r.unerased = append(r.unerased, s.Name)
	}
	return after, r.saveNotes()
}

// mayCreate holds the entity while SAP keeps too many subscriptions that are no
// longer needed. Each one costs it work.
func (r *reader) mayCreate() error {
	if len(r.unerased) < maxUnerased {
		return nil
	}
	return fmt.Errorf("%w: SAP has not let go of subscriptions %s, so no further one is made; "+
		"each sync tries to erase them, which works once their graphs are stopped in SAP", source.ErrHeld, strings.Join(r.unerased, " and "))
}
