// Package pipeline reads CDS entities from SAP's ABAP Pipeline Engine over RFC.
//
// The engine hands each package over once and takes no acknowledgement. A round
// therefore streams the entity's subscription up to an empty poll, and then, if
// anything is in doubt, reads the entity in full with a one-off subscription.
package pipeline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// Connection is one SAP system and client. It is a [source.System].
type Connection struct {
	dial  rfc.Dial
	logon source.Logon
}

// NewConnection returns a connection that logs on with dial.
func NewConnection(dial rfc.Dial, logon source.Logon) *Connection {
	logon.User = strings.ToUpper(logon.User)
	return &Connection{dial, logon}
}

// Name implements [source.System].
func (c *Connection) Name() string {
	return source.Logon{System: c.logon.System, Client: c.logon.Client}.String()
}

// Logon implements [source.System].
func (c *Connection) Logon() source.Logon { return c.logon }

// visit runs do in a session of its own.
func (c *Connection) visit(ctx context.Context, do func(session) error) error {
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(session{conn, ctx, helperWait})
}

var subscriberName = lazy.Regexp(fmt.Sprintf(`^[[:graph:]]{0,%d}$`, maxNameLength))

// Source implements [source.Connection].
func (c *Connection) Source(s source.Settings) (source.Source, error) {
	if !subscriberName().MatchString(s.Subscriber) {
		return nil, fmt.Errorf("subscriber %q must be at most %d ASCII characters, with no blank", s.Subscriber, maxNameLength)
	}
	s.Object, s.Subscriber = strings.ToUpper(s.Object), strings.ToUpper(s.Subscriber)
	return &entity{envelope.Decoder{Settings: s}, c}, s.CheckCapture("pipeline")
}

type entity struct {
	envelope.Decoder
	connection *Connection
}

func (e *entity) Origin() map[string]string {
	logon := e.connection.logon
	return map[string]string{"kind": "pipeline", "system": logon.System, "client": logon.Client, "subscriber": e.Settings.Subscriber}
}

func (e *entity) Subscription() string {
	if e.Settings.Subscriber == "" {
		return ""
	}
	return fmt.Sprintf("the subscriber %q in %s", e.Settings.Subscriber, e.connection.Name())
}

func (e *entity) Kept(data []byte) (live bool, unneeded []string) {
	var n notes
	if json.Unmarshal(data, &n) != nil || n.System != e.connection.Name() {
		return false, nil
	}
	if n.Current != nil && !n.Current.serves(e.Settings) {
		n.Retired, n.Current = append(n.Retired, *n.Current), nil
	}
	for _, s := range n.Retired {
		unneeded = append(unneeded, s.Name)
	}
	return n.Current != nil, unneeded
}

var _ source.System = (*Connection)(nil)

// stopGrace is how long a round goes on, once asked to stop, to reach an empty poll.
const stopGrace = 30 * time.Second

func (e *entity) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		r := &reader{Settings: e.Settings, Round: round, connection: e.connection, put: put}
		if err := r.loadNotes(); err != nil {
			return err
		}
		standing, err := round.Wait()
		if err != nil || round.Request().Task == source.Sync && !r.Subscribes() && !standing.Wanted && r.notes.Current == nil && len(r.notes.Retired) == 0 {
			return err
		}
		if (standing.Read == "" || standing.Reload && r.notes.Allowed != r.Object) && !r.AllowUnreleased {
			if err := e.connection.requireRelease(ctx, r.Object); err != nil {
				return err
			}
		}
		r.notes.Allowed = r.Object
		conn, err := r.logon(ctx, standing.Reload || standing.Read == "")
		if err != nil {
			return err
		}
		defer conn.Close()
		// Cutting a call short would lose its reply and leave its graph running,
		// so calls outlive ctx, within a bound.
		calls, cut := context.WithCancelCause(context.WithoutCancel(ctx))
		defer cut(nil)
		defer context.AfterFunc(ctx, func() { time.AfterFunc(2*stopGrace, func() { cut(context.Cause(ctx)) }) })()
		r.session = session{conn, calls, min(helperWait, r.QuietPeriod)}
		return r.read(ctx, standing)
	})
}

// reader is one round of one entity.
type reader struct {
	source.Settings
	source.Round
	connection *Connection
	put        func(source.Package) error
	session    session
	definition []envelope.Column
	notes      notes
	// unerased names the retired subscriptions that SAP still listed.
	unerased []string
	// streamed counts the rows that a subscription made in this round brought.
	streamed *int64
}

// logon makes sure that the connection still leads to the system that the rows
// are from, where SAP says which that is.
func (r *reader) logon(ctx context.Context, anySystem bool) (rfc.Conn, error) {
	conn, err := r.connection.dial(ctx)
	if err != nil || r.notes.Nameless && !anySystem {
		return conn, err
	}
	info, err := session{conn: conn, calls: ctx}.call("RFC_SYSTEM_INFO", rfc.Params{})
	was, is := r.notes.SystemID, info.Fields["RFCSI_EXPORT-RFCSYSID"].Text
	if was != "" && is != "" && was != is && !anySystem {
		conn.Close()
		return nil, fmt.Errorf("%w: the rows are from system %s, and the connection now leads to %s; change that back, or run `spile reload`", source.ErrHeld, was, is)
	}
	if err != nil {
		// A function that the user may not call ends the session.
		conn.Close()
		if conn, err = r.connection.dial(ctx); err != nil {
			return nil, err
		}
	}
	if is != was && is != "" || is == "" && (was == "" || anySystem) {
		r.notes.SystemID, r.notes.Nameless = is, is == ""
		if err := r.saveNotes(); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

func (r *reader) read(ctx context.Context, standing source.Standing) error {
	definition, err := r.session.definition(r.Object)
	if err != nil {
		return err
	}
	r.definition = definition.dictionary()
	// A wrong key shows before anything is made in SAP.
	if _, err := (envelope.Decoder{Settings: r.Settings}).Key(r.definition); err != nil {
		return err
	}
	switch r.Request().Task {
	case source.Snapshot:
		return r.snapshot(ctx)
	case source.Drain:
		return r.drain(ctx)
	}
	if err := r.noteColumns(); err != nil {
		return err
	}
	if r.DeltaOnly && standing.Read == "" {
		// The entity starts complete, with its columns and no rows.
		if err := r.hand(source.Header{Phase: source.Load, Read: rand.Text()}, []byte(portClosed)); err != nil {
			return err
		}
	}
	if err := r.capture(ctx); err != nil {
		return err
	}
	standing, err = r.Wait()
	if err != nil || !standing.Wanted {
		return err
	}
	if err := r.fullRead(ctx); err != nil {
		return err
	}
	standing, err = r.Wait()
	if err != nil || r.notes.Current == nil || r.streamed != nil && *r.streamed < standing.Rows {
		return err
	}
	r.notes.Current.Unconfirmed = false
	return r.saveNotes()
}
