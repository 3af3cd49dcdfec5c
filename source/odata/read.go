package odata

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/spile-agent/spile/record"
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
	put    func(source.Package) error
	set    *entitySet
	schema *record.Schema
	notes  notes
}

func (e *entity) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		r := &reader{Settings: e.Settings, Round: round, put: put}
		standing, err := round.Wait()
		if err != nil || !r.Subscribes() && !standing.Wanted && round.Request().Task != source.Snapshot {
			return err
		}
		if err := source.ReadNotes(round, &r.notes); err != nil {
			return err
		}
		if system := e.connection.Name(); r.notes.System != system {
			for _, object := range r.notes.Objects {
				r.Warn(fmt.Sprintf("the subscription to %s in %s is left behind, and never expires; end it in ODQMON", object, r.notes.System))
			}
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
	task := r.Request().Task
	if r.Subscribes() && !r.set.Tracked && task != source.Snapshot {
		return fmt.Errorf(untracked+"; "+untrackedRemedy, r.Object)
	}
	if r.schema, err = r.set.schema(r.Settings); err != nil {
		return err
	}
	if !r.Subscribes() || task == source.Snapshot {
		return r.fullRead(ctx, "")
	}

	var lost lostToken
	token, subscribed := strings.CutPrefix(standing.Position, r.position(""))
	switch {
	case r.notes.NoToken && !standing.Reload:
		return r.noToken()
	case r.DeltaOnly && !subscribed && r.notes.First != "" && !r.notes.Rewound && standing.Read != "":
		// A new load would not bring in the rows that wait under the token.
		token, subscribed = cmp.Or(r.notes.Given, r.notes.First), true
	}
	if subscribed = subscribed && strings.EqualFold(r.notes.Object, r.Object); subscribed {
		if err := r.changes(ctx, token, standing.Owed); err != nil && !errors.As(err, &lost) {
			return err
		}
	}
	if lost != "" {
		if err := r.Owe(string(lost)); err != nil {
			return err
		}
		r.Warn(string(lost) + "; it takes a new load, and the rows stay served meanwhile")
	}
	switch live := subscribed && lost == ""; {
	case !live && task == source.Drain:
		return source.ErrNotLive
	case !live:
		return r.subscribe(ctx)
	}
	if standing, err = r.Wait(); err != nil || !standing.Wanted || task == source.Drain {
		return err
	}
	return r.fullRead(ctx, cmp.Or(standing.Position, r.position(token)))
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
	token, err = r.pages(ctx, query{url: u, prefer: prefer, key: r.set.pagingKey(r.schema), pageEnd: func() error { return t.flush(1) }, row: func(row []byte) error {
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
	if err := r.StartFullRead(); err != nil {
		return err
	}
	var options []string
	if !r.Subscribes() {
		options = r.set.narrow(r.Settings, r.schema)
	}
	read := func(options ...string) (*transfer, error) {
		t, _, err := r.take(ctx, r.jsonAddress(r.set.path(""), options...), false, source.Header{Phase: source.Load, Read: rand.Text(), Position: position})
		return t, err
	}
	t, err := read(options...)
	if options != nil && hasStatus(err, http.StatusBadRequest, http.StatusNotImplemented, http.StatusRequestURITooLong) && t.rows == 0 {
		r.Warn(fmt.Sprintf("the service cannot choose rows or columns (%v), so all are read", err))
		t, err = read()
	}
	if err != nil {
		return err
	}
	return t.end(position)
}
