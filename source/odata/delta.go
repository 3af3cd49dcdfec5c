package odata

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spile-agent/spile/source"
)

func (r *reader) saveNotes() error { return source.WriteNotes(r.Round, r.notes) }

// mayLoad holds an entity whose load would cancel another reader's subscription.
// It returns SAP's tokens.
func (s *session) mayLoad(ctx context.Context, set *entitySet, n notes, object string, adopt bool) (tokens, error) {
	list, err := s.tokensIfAny(ctx, set)
	taken := strings.EqualFold(n.Object, object) && n.takenOver(list)
	if err == nil && !n.owns(object) {
		taken, err = s.subscribed(ctx, set)
	}
	if err != nil || !taken || adopt {
		return list, err
	}
	return nil, fmt.Errorf("%w: this user has a subscription to %s which this state did not make, and a load would cancel it; "+
		"if nothing else reads it, take it over with `spile sync --adopt`, and else give each reader its own user", source.ErrHeld, object)
}

// subscribe makes the initial load that starts a subscription, or starts it again.
func (r *reader) subscribe(ctx context.Context) error {
	before, err := r.mayLoad(ctx, r.set, r.notes, r.Object, r.Request().Adopt)
	if err == nil {
		err = r.StartFullRead()
	}
	if err != nil {
		return err
	}
	owned := r.notes.Objects
	if !r.notes.owns(r.Object) {
		r.notes.Objects = append(r.notes.Objects, r.Object)
	}
	r.notes.subscription = subscription{Object: r.Object, Load: rand.Text(), Shape: r.shape()}
	if err := r.saveNotes(); err != nil {
		return err
	}
	t, token, err := r.take(ctx, r.jsonAddress(r.set.path("")), true, source.Header{Phase: source.Load, Read: r.notes.Load})
	if _, refused := errors.AsType[*statusError](err); refused && !errors.Is(err, source.ErrLogonRefused) {
		// A subscription that is made later must not pass for this one.
		if subscribed, askErr := r.subscribed(ctx, r.set); askErr == nil && !subscribed {
			r.notes.Objects = owned
			return errors.Join(err, r.saveNotes())
		}
	}
	if err != nil {
		return err
	}
	after, err := r.tokensIfAny(ctx, r.set)
	if token == "" {
		token = after.ofLoad(before)
	}
	if token == "" {
		// The rows are whole all the same.
		r.notes.NoToken = err == nil
		return errors.Join(cmp.Or(err, r.noToken()), r.saveNotes(), t.end(""))
	}
	if after == nil {
		after = before
	}
	r.notes.First, r.notes.Loads, r.notes.Lists = token, after.initial().names(), slices.Contains(after.names(), token)
	if err := r.saveNotes(); err != nil {
		return err
	}
	return errors.Join(t.end(r.position(token)), err)
}

func (r *reader) noToken() error {
	return fmt.Errorf("%w: SAP gave no delta token for %s, so its changes cannot be taken; %s, or run `spile reload` to try again", source.ErrHeld, r.Object, untrackedRemedy)
}

// lostToken says why no more changes can be had after the stored token.
type lostToken string

func (e lostToken) Error() string { return string(e) }

const newShape = "the service's $metadata has changed"

var errRewound = fmt.Errorf("%w: SAP's delta tokens have gone back in time, as after a refresh of the client from an older copy; "+
	"if the rows are to follow it, run `spile reload`", source.ErrHeld)

// changes takes what has happened since a token.
func (r *reader) changes(ctx context.Context, token string, readFollows bool) error {
	before, err := r.tokensIfAny(ctx, r.set)
	// What SAP answers to a token that it has forgotten is not known, and may be a success.
	forgotten := r.notes.Lists && before != nil && !slices.Contains(before.names(), token)
	switch {
	case err != nil:
		return err
	case r.notes.Rewound, forgotten && len(before) > 0 && before.allOlder(token):
		return errRewound
	case r.notes.takenOver(before):
		return lostToken("something else has loaded " + r.Object + " as the same user, which cancels this subscription")
	case forgotten:
		return lostToken("SAP no longer lists delta token " + token)
	case r.notes.Shape != r.shape() && !r.DeltaOnly:
		return lostToken(newShape)
	case r.notes.Shape != r.shape():
		// A new load would not bring in the rows that wait under the token.
		r.notes.Shape = r.shape()
		if err := cmp.Or(r.Owe(newShape), r.saveNotes()); err != nil {
			return err
		}
	}
	repeated := r.notes.Asked == token
	if !repeated {
		r.notes.Asked, r.notes.Listed = token, before.names()
		if err := r.saveNotes(); err != nil {
			return err
		}
	}
	header := source.Header{Phase: source.Changes, Position: r.position(token), ReadFollows: readFollows}
	t, next, err := r.take(ctx, r.jsonAddress(r.set.path(""), tokenOption(token)), true, header)
	if err != nil {
		return r.explainRefusal(ctx, token, before, err)
	}
	if next == "" {
		if next, err = r.unlinkedToken(ctx, before, t.rows, repeated); err != nil {
			return err
		}
	}
	if next == "" || next == token {
		return nil
	}
	r.notes.Given, r.notes.Rewound = next, older(next, token)
	if err := r.saveNotes(); err != nil {
		return err
	}
	if r.notes.Rewound {
		return errRewound
	}
	if err := t.end(r.position(next)); err != nil || !repeated {
		return err
	}
	// SAP may answer a repeated token with only the rows of its first answer.
	return r.changes(ctx, next, readFollows)
}

// unlinkedToken finds the token of a delta whose last page has no link. An older
// token only repeats changes and a newer one loses them, so it returns none in doubt.
func (r *reader) unlinkedToken(ctx context.Context, before tokens, rows int, repeated bool) (string, error) {
	after, err := r.tokens(ctx, r.set)
	switch fresh := after.without(before.names()); {
	case err != nil:
		return "", fmt.Errorf("the delta has no link to the next, and the list of tokens cannot be read: %w", err)
	case len(fresh) == 1 && before != nil:
		return fresh[0].Name, nil
	case rows == 0 && len(after.without(r.notes.Listed)) == 0:
		return "", nil // nothing has happened, and the token stays
	case repeated:
		return "", lostToken("SAP has twice not said which delta token comes next")
	}
	r.Warn("SAP has not said which delta token comes next; the next round asks for the same changes again")
	return "", nil
}

// explainRefusal tells an expired token from any other failure. What SAP answers
// to one is not known, so its own lists decide.
func (r *reader) explainRefusal(ctx context.Context, token string, listed tokens, err error) error {
	if !hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusInternalServerError) {
		return err
	}
	gone := hasStatus(err, http.StatusGone) || listed != nil && !slices.Contains(listed.names(), token)
	if !gone {
		subscribed, askErr := r.subscribed(ctx, r.set)
		if subscribed || askErr != nil {
			return errors.Join(fmt.Errorf("%w; if this lasts, `spile reload` starts the subscription again", err), askErr)
		}
	}
	return lostToken(fmt.Sprintf("SAP no longer has delta token %s (%v)", token, err))
}
