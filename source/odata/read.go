package odata

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// readTries lets a round outlast about a quarter of a minute without the server.
const readTries = 7

// reader is one round of one entity.
type reader struct {
	source.Settings
	source.Round
	*session
	put   func(source.Package) error
	set   *entitySet
	notes notes
}

func (e *entity) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		r := &reader{Settings: e.Settings, Round: round, put: put}
		standing, err := round.Wait()
		if err != nil || !r.Subscribes() && !standing.Owed {
			return err
		}
		if err := source.ReadNotes(round, &r.notes); err != nil {
			return err
		}
		if system := e.connection.Name(); r.notes.System != system {
			r.notes = notes{System: system}
		}
		err = e.connection.visit(ctx, r.PrepareTimeout, func(s *session) error {
			r.session, s.tries, s.waiting = s, readTries, round.Waiting
			return r.read(ctx, standing)
		})
		if errors.Is(err, errSilent) {
			return fmt.Errorf("%w; look at the request in ODQMON, or raise prepare_timeout", err)
		}
		return err
	})
}

const (
	untracked       = "%s does not track changes"
	untrackedRemedy = "set `capture: compare` to read it in full in each round"
)

func (r *reader) read(ctx context.Context, standing source.Standing) (err error) {
	if r.set, err = r.entitySet(ctx, r.Object); err != nil {
		return err
	}
	if r.Subscribes() && !r.set.Tracked {
		return fmt.Errorf(untracked+"; "+untrackedRemedy, r.Object)
	}
	if _, err := r.set.schema(r.Settings); err != nil {
		return err
	}
	for _, object := range r.notes.Objects {
		if !r.Subscribes() || !strings.EqualFold(object, r.Object) {
			r.Warn(fmt.Sprintf("SAP may still queue changes of %s that nothing reads; `spile drop --id %[1]s` ends that", object))
		}
	}
	if !r.Subscribes() {
		return r.fullRead(ctx, "")
	}

	token, subscribed := strings.CutPrefix(standing.Position, r.position(""))
	if !subscribed || !strings.EqualFold(r.notes.Object, r.Object) {
		return r.subscribe(ctx)
	}
	var lost lostToken
	if err := r.changes(ctx, token, standing.Owed); errors.As(err, &lost) {
		r.Warn(string(lost) + "; loading again, and the rows stay served meanwhile")
		if err := r.Owe(string(lost)); err != nil {
			return err
		}
		return r.subscribe(ctx)
	} else if err != nil {
		return err
	}
	if standing, err = r.Wait(); err != nil || !standing.Owed {
		return err
	}
	return r.fullRead(ctx, standing.Position)
}

// position ties a token to the load that it follows, since the next load cancels it.
func (r *reader) position(token string) string { return r.notes.Load + " " + token }

// shape changes when the set's properties or key do.
func (r *reader) shape() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.set.Properties, r.set.Key)))
}

// transfer is the packages of one request and its further pages.
type transfer struct {
	*reader
	header source.Header
	cutter feed.Cutter
	rows   int
}

// take spills the rows at u, and returns the token that the last page gives, if any.
func (r *reader) take(ctx context.Context, u *url.URL, tracked bool, header source.Header) (t *transfer, token string, err error) {
	context := r.set.Context
	context.Delta, header.Format = header.Phase == source.Changes, feed.Format
	if header.Context, err = json.Marshal(context); err != nil {
		return nil, "", err
	}
	prefer := fmt.Sprintf("odata.maxpagesize=%d", r.RowsPerPackage(r.set.rowBytes()))
	if tracked {
		prefer = "odata.track-changes," + prefer
	}
	t = &transfer{reader: r, header: header}
	token, err = r.pages(ctx, query{url: u, prefer: prefer, pageEnd: func() error { return t.flush(1) }, row: func(row []byte) error {
		t.rows++
		t.cutter.Add(row)
		// A page of the size that was asked for is mostly one package.
		return t.flush(r.PackageBytes * 3 / 4)
	}})
	return t, token, err
}

// flush spills the rows in hand, once they have so many bytes.
func (t *transfer) flush(size int) error {
	if t.cutter.Size() < size {
		return nil
	}
	return t.put(source.Package{Header: t.header, Data: t.cutter.Cut()})
}

// end spills a package with no rows, which ends a load and moves the position.
func (t *transfer) end(position string) error {
	t.header.Position, t.header.Last = position, t.header.Phase == source.Load
	return t.flush(0)
}

// fullRead reads everything, and leaves any subscription as it is.
func (r *reader) fullRead(ctx context.Context, position string) error {
	t, _, err := r.take(ctx, r.jsonAddress(r.set.path("")), false, source.Header{Phase: source.Load, Read: rand.Text(), Position: position})
	if err != nil {
		return err
	}
	return t.end(position)
}

const (
	taken       = "this user already has a subscription to %s, which this state did not make, and a load would cancel it"
	takenRemedy = "if nothing else reads it, take it over with `spile sync --adopt`, and else log on as another user"
)

// subscribe makes the initial load that starts a subscription, or starts it again.
func (r *reader) subscribe(ctx context.Context) error {
	if !r.notes.owns(r.Object) {
		subscribed, err := r.subscribed(ctx, r.set)
		if err != nil {
			return err
		}
		if subscribed && !r.Adopt() {
			return fmt.Errorf("%w: "+taken+"; "+takenRemedy, source.ErrHeld, r.Object)
		}
		r.notes.Objects = append(r.notes.Objects, r.Object)
	}
	before, err := r.tokensIfAny(ctx)
	if err != nil {
		return err
	}
	r.notes.subscription = subscription{Object: r.Object, Load: rand.Text(), Shape: r.shape(), Earlier: before.initial().names()}
	if err := source.WriteNotes(r.Round, r.notes); err != nil {
		return err
	}
	t, token, err := r.take(ctx, r.jsonAddress(r.set.path("")), true, source.Header{Phase: source.Load, Read: r.notes.Load})
	if err != nil {
		return err
	}
	if token == "" {
		var after tokens
		after, err = r.tokens(ctx, r.set)
		token = after.ofLoad(before)
	}
	if token == "" {
		// The rows are whole all the same.
		return errors.Join(fmt.Errorf("SAP gave no delta token for %s, so its changes cannot be taken; %s", r.Object, untrackedRemedy), err, t.end(""))
	}
	r.notes.First = token
	if err := source.WriteNotes(r.Round, r.notes); err != nil {
		return err
	}
	return t.end(r.position(token))
}

// lostToken says why no more changes can be had after the stored token.
type lostToken string

func (e lostToken) Error() string { return string(e) }

// changes takes what has happened since a token.
func (r *reader) changes(ctx context.Context, token string, readFollows bool) error {
	before, err := r.tokensIfAny(ctx)
	switch {
	case err != nil:
		return err
	case r.notes.Shape != r.shape():
		return lostToken("the service's $metadata has changed")
	case r.notes.takenOver(before):
		return lostToken("something else has loaded " + r.Object + " as the same user, which cancels this subscription; give each reader a user of its own")
	}
	repeated := r.notes.Asked == token
	if !repeated {
		r.notes.Asked, r.notes.Listed = token, before.names()
		if err := source.WriteNotes(r.Round, r.notes); err != nil {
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
			return errors.Join(err, askErr)
		}
	}
	return lostToken(fmt.Sprintf("SAP no longer has delta token %s (%v)", token, err))
}

// tokensIfAny lists the tokens, and returns nil where SAP declines to.
func (r *reader) tokensIfAny(ctx context.Context) (tokens, error) {
	list, err := r.tokens(ctx, r.set)
	if _, declined := errors.AsType[*statusError](err); declined && !errors.Is(err, source.ErrLogonRefused) {
		return nil, nil
	}
	return list, err
}
