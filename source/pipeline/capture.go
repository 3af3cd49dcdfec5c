package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/source"
)

// loadGoesOn is why a subscription that is resumed within its own load owes a full read.
const loadGoesOn = "the subscription may not have finished its own load"

// capture takes the changes of the entity's subscription. Where there is none
// that can be resumed, it makes one.
func (r *reader) capture(ctx context.Context) error {
	if c := r.notes.Current; c != nil && !c.serves(r.Settings) {
		if err := r.retire(); err != nil {
			return err
		}
	}
	if !r.Subscribes() && len(r.notes.Retired) == 0 {
		return nil
	}
	list, err := r.tidy(r.session)
	if err != nil || !r.Subscribes() {
		return err
	}
	if c := r.notes.Current; c != nil && list.find(*c) == nil && list.find(subscription{Name: c.Name, Object: c.Object}) != nil {
		r.notes.Current = nil // ours has gone, and another has its name
	}
	if r.notes.Current == nil && r.Subscriber != "" {
		if err := r.adopt(list); err != nil {
			return err
		}
	}
	current := r.notes.Current
	if current == nil {
		return r.subscribe(ctx, r.newName())
	}
	found := list.find(*current)
	if found == nil {
		// A list proves no absence, but SAP refuses a name that it still has.
		return r.subscribe(ctx, current.Name)
	}
	blocked, err := r.resume(ctx, found.ID)
	if !blocked {
		return err
	}
	r.Warn(fmt.Sprintf("subscription %s cannot be resumed (%v); making a new one", current.Name, err))
	if err := r.retire(); err != nil {
		return err
	}
	if _, err := r.tidy(r.session); err != nil {
		return err
	}
	return r.subscribe(ctx, r.newName())
}

// drain takes the changes of the subscription, and makes none.
func (r *reader) drain(ctx context.Context) error {
	current := r.notes.Current
	if current == nil || !current.serves(r.Settings) {
		return source.ErrNotLive
	}
	list, err := r.session.list()
	if err != nil {
		return err
	}
	found := list.find(*current)
	if found == nil {
		return source.ErrNotLive
	}
	blocked, err := r.resume(ctx, found.ID)
	if blocked {
		return fmt.Errorf("%w: %w", source.ErrNotLive, err)
	}
	return err
}

const (
	nameTaken       = "SAP already has subscription %s, which this state did not make"
	nameTakenRemedy = "if nothing else reads it, take it over with `spile sync --adopt`, and else set another `subscriber`"
)

// adopt deals with a subscription that has the configured name and is not ours.
func (r *reader) adopt(list listing) error {
	s := subscription{Name: r.Subscriber, Object: r.Object, Subscriber: r.Subscriber, Live: true}
	found := list.find(s)
	if found == nil || slices.Contains(r.unerased, s.Name) {
		return nil
	}
	s.DeltaOnly = strings.EqualFold(found.Action, deltaLoad)
	if !r.Request().Adopt || !strings.EqualFold(found.Action, s.action()) {
		return fmt.Errorf("%w: "+nameTaken+"; "+nameTakenRemedy, source.ErrHeld, s.Name)
	}
	if err := r.Owe("subscription " + s.Name + " was adopted"); err != nil {
		return err
	}
	s.ID, r.notes.Current = found.ID, &s
	return r.saveNotes()
}

// newName returns the configured name, unless a subscription of ours still has it.
func (r *reader) newName() string {
	if r.Subscriber == "" || slices.Contains(r.unerased, r.Subscriber) {
		return uniqueName(cmp.Or(r.Subscriber, appID))
	}
	return r.Subscriber
}

// resume streams an existing subscription. blocked tells whether the error
// says that it cannot be resumed, as when a killed reader's graph still holds it.
func (r *reader) resume(ctx context.Context, id string) (blocked bool, err error) {
	if r.notes.Current.Unconfirmed {
		if err := r.Owe(loadGoesOn); err != nil {
			return false, err
		}
	}
	standing, err := r.Wait()
	if err != nil {
		return false, err
	}
	s := stream{reader: r, header: source.Header{Phase: source.Changes, ReadFollows: standing.Owed}}
	err = s.run(ctx, readerConfig{Type: "Existing", ID: id, Action: r.notes.Current.action()})
	// The engine's texts vary with its language. After a gap, any refusal is
	// likely to be this one, and the full read is owed anyway.
	return s.refused(err) && (standing.Owed || says(err, "in use", "used by")), err
}

// subscribe makes a subscription, and streams its load and first changes.
func (r *reader) subscribe(ctx context.Context, name string) error {
	before, err := r.Wait()
	if err != nil {
		return err
	}
	if err := r.mayCreate(); err != nil {
		return err
	}
	if !r.DeltaOnly {
		if err := r.StartFullRead(); err != nil {
			return err
		}
	}
	earlier, made := r.notes.Current, &subscription{Name: name, Object: r.Object, Subscriber: r.Subscriber, DeltaOnly: r.DeltaOnly}
	r.notes.Current = made
	r.notes.Retired = slices.DeleteFunc(r.notes.Retired, func(s subscription) bool { return s.Name == name })
	if err := r.saveNotes(); err != nil {
		return err
	}
	s := stream{reader: r, header: source.Header{Phase: source.Stream, Read: rand.Text()}, onAnswer: func() error {
		if earlier != nil {
			r.Warn(fmt.Sprintf("SAP no longer has subscription %s (it expires after 30 idle days); loading again, and the rows stay served meanwhile", name))
		}
		if r.DeltaOnly && before.Rows == 0 {
			return nil
		}
		return r.Owe("the subscription is new")
	}}
	if r.DeltaOnly {
		s.header = source.Header{Phase: source.Changes}
	}
	err = s.run(ctx, readerConfig{Type: "New", Name: name, Action: made.action()})
	if s.refused(err) && says(err, "already exists") {
		r.notes.Current = earlier
		return errors.Join(fmt.Errorf("subscription %s is not in SAP's list for %s, yet: %w", name, r.Object, err), r.saveNotes())
	}
	if err == nil {
		after, _ := r.Wait() // a package that is stuck does not make the subscription unusable
		made.Live, made.Unconfirmed, r.streamed = true, !r.DeltaOnly && after.Read != s.header.Read, &after.Staged
	}
	// SAP gives the id only in its list. Where that fails, the name has to do.
	list, _ := r.session.list()
	if found := list.find(*made); found != nil {
		made.ID = found.ID
	} else if s.refused(err) {
		r.notes.Current = earlier
	}
	return cmp.Or(err, r.saveNotes())
}
