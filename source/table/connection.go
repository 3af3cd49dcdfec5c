package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// Connection is a system whose tables are read. It is a [source.System] that keeps no subscriptions.
type Connection struct {
	open  Open
	logon source.Logon
	kind  string
}

var _ source.System = (*Connection)(nil)

// NewConnection reads through open. kind becomes part of each entity's origin.
func NewConnection(open Open, logon source.Logon, kind string) *Connection {
	return &Connection{open, logon, kind}
}

// Name implements [source.System].
func (c *Connection) Name() string {
	return source.Logon{System: c.logon.System, Client: c.logon.Client}.String()
}

// Logon implements [source.System].
func (c *Connection) Logon() source.Logon { return c.logon }

// Source implements [source.Connection].
func (c *Connection) Source(s source.Settings) (source.Source, error) {
	return &entity{Decoder{s}, c}, checkSettings(s)
}

// DefaultCapture implements [source.Defaulter].
func (c *Connection) DefaultCapture(source.Settings) string { return source.Compare }

func checkSettings(s source.Settings) error {
	t := s.Table
	switch methods := []string{source.Compare, source.ByWatermark, source.ByChangeDocuments, source.ByChangeLog}; {
	case s.Capture != "" && !slices.Contains(methods, s.Capture):
		return fmt.Errorf("tables have no capture method %q; known are compare, watermark, change_documents and change_log", s.Capture)
	case t.Reader == source.PipelineReader:
		return errors.New("only an rfc connection has `reader: pipeline`")
	case s.Subscriber != "":
		return errors.New("a table has no subscription; leave `subscriber` out")
	case t.InitialJoin != nil && (s.NoKey || s.DeltaOnly):
		return errors.New("`initial_join` cannot go with `key: none` or `load: delta`")
	case t.Watermark != nil && len(t.Watermark.Times) > len(t.Watermark.Columns):
		return errors.New("`watermark` has a `time` without a `column` for its date")
	case t.Watermark != nil && t.Watermark.On != nil && t.Watermark.Table == "":
		return errors.New("`watermark` has `on`, and no `table` for it to lead to")
	case t.ChangeLog != nil && t.ChangeLog.On != nil && t.ChangeLog.Table == "":
		return errors.New("`change_log` has `on`, and no `of` for it to lead to")
	case s.Capture == source.ByChangeDocuments && s.Subscribes() && t.ChangeDocuments == nil && !holdsDocuments(s.Object):
		return errors.New("`capture: change_documents` needs the object class, as in `change_documents: {class: VERKBELEG}`")
	case t.ChangeDocuments != nil && holdsDocuments(s.Object):
		return errors.New("change documents have none of their own; keep `capture: change_documents`, and choose a class with `filter`")
	case s.Capture == "" && s.Subscribes():
		return errors.New("a table has no capture method of its own; set `capture`")
	}
	s.Table = source.TableSettings{}
	if s.Capture == source.Compare {
		return s.CheckCapture("")
	}
	return s.CheckCapture(s.Capture)
}

// visit runs do in a session of its own.
func (c *Connection) visit(ctx context.Context, do func(Reader) error) error {
	reader, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	return do(reader)
}

// Search implements [source.System].
func (c *Connection) Search(ctx context.Context, pattern source.Pattern, limit int) (found []source.Object, err error) {
	err = c.visit(ctx, func(r Reader) error {
		found, err = r.Search(ctx, pattern, limit)
		return err
	})
	return found, err
}

// Describe implements [source.System].
func (c *Connection) Describe(ctx context.Context, s source.Settings) (fields []source.Field, err error) {
	err = c.visit(ctx, func(r Reader) error {
		o, err := c.describe(ctx, r, s)
		if err == nil {
			fields = o.table.Fields
		}
		return err
	})
	return fields, err
}

// Preview implements [source.System].
func (c *Connection) Preview(ctx context.Context, s source.Settings, limit int) (rows *record.Batch, err error) {
	err = c.visit(ctx, func(r Reader) error {
		o, err := c.describe(ctx, r, s)
		if err != nil {
			return err
		}
		o.NoKey = o.NoKey || len(o.Key)+len(o.table.Key) == 0
		if err = o.choose(); err == nil {
			rows, err = o.firstRows(ctx, limit)
		}
		return err
	})
	return rows, err
}

// Logs returns the change logs that an entity needs, whether or not they exist.
func (c *Connection) Logs(ctx context.Context, s source.Settings) (logs []Log, err error) {
	err = c.visit(ctx, func(r Reader) error {
		o, err := c.describe(ctx, r, s)
		if err == nil {
			err = o.choose()
		}
		if err != nil {
			return err
		}
		all, err := o.changeLogs(ctx)
		for _, l := range all {
			if !slices.ContainsFunc(logs, func(other Log) bool { return other.Name == l.Name }) {
				logs = append(logs, l.Log)
			}
		}
		return err
	})
	return logs, err
}

// Subscriptions implements [source.System].
func (c *Connection) Subscriptions(context.Context, []source.Subject) ([]source.Subscription, error) {
	return []source.Subscription{}, nil
}

// Erase implements [source.System].
func (c *Connection) Erase(context.Context, source.Subscription) error {
	return errors.New("tables have no subscriptions")
}

// Forget implements [source.System].
func (c *Connection) Forget(notes []byte, _ source.Subscription) ([]byte, error) { return notes, nil }

// entity implements [source.Source] and [source.Polling].
type entity struct {
	Decoder
	connection *Connection
}

func (e *entity) Origin() map[string]string {
	c, amounts := e.connection, record.Shifted
	if e.Table.StoredAmounts {
		amounts = record.Stored
	}
	return map[string]string{"kind": c.kind, "system": c.logon.System, "client": c.logon.Client, "amounts": string(amounts)}
}

func (e *entity) Subscription() string { return "" }

func (e *entity) Polls() {}

// Kept tells whether there is a position for these settings. The notes start with their digest.
func (e *entity) Kept(notes []byte) (live bool, unneeded []string) {
	return strings.HasPrefix(string(notes), captureDigest(e.Settings)), nil
}
