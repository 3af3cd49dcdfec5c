package kinds

import (
	"context"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/pipeline"
	"github.com/spile-agent/spile/source/table"
	"github.com/spile-agent/spile/source/table/rfctable"
)

// rfcSystem is one logon with two readers. Subscriptions are the engine's.
type rfcSystem struct {
	*pipeline.Connection
	tables *table.Connection
}

func newRFCSystem(dial rfc.Dial, logon source.Logon, readFunction string) rfcSystem {
	logon.User = strings.ToUpper(logon.User)
	return rfcSystem{pipeline.NewConnection(dial, logon), table.NewConnection(rfctable.Open(dial, readFunction), logon, "table")}
}

// For implements [source.Divided].
func (c rfcSystem) For(s source.Settings) source.System {
	if s.ReadsTable() {
		return c.tables
	}
	return c
}

// DefaultCapture implements [source.Defaulter].
func (c rfcSystem) DefaultCapture(s source.Settings) string {
	if s.ReadsTable() {
		return c.tables.DefaultCapture(s)
	}
	return ""
}

func (c rfcSystem) Source(s source.Settings) (source.Source, error) {
	if s.ReadsTable() {
		return c.tables.Source(s)
	}
	return c.Connection.Source(s)
}

func (c rfcSystem) Describe(ctx context.Context, s source.Settings) ([]source.Field, error) {
	if s.ReadsTable() {
		return c.tables.Describe(ctx, s)
	}
	return c.Connection.Describe(ctx, s)
}

func (c rfcSystem) Preview(ctx context.Context, s source.Settings, limit int) (*record.Batch, error) {
	if s.ReadsTable() {
		return c.tables.Preview(ctx, s, limit)
	}
	return c.Connection.Preview(ctx, s, limit)
}

// split returns the subjects of the engine, and those that are tables.
func split(subjects []source.Subject) (engine, tables []source.Subject) {
	for _, s := range subjects {
		if s.Settings.ReadsTable() {
			tables = append(tables, s)
		} else {
			engine = append(engine, s)
		}
	}
	return engine, tables
}

// Check leaves the engine out where only tables are read, since the system may have none.
func (c rfcSystem) Check(ctx context.Context, subjects []source.Subject, report func(source.Finding)) error {
	engine, tables := split(subjects)
	if tables == nil {
		return c.Connection.Check(ctx, engine, report)
	}
	if engine == nil {
		return c.tables.Check(ctx, tables, report)
	}
	if err := c.Connection.Check(ctx, engine, report); err != nil {
		return err
	}
	return c.tables.Check(ctx, tables, func(f source.Finding) {
		if f.Check != source.LogonCheck {
			report(f)
		}
	})
}

// Subscriptions gives no list, and no error, where only tables are read and SAP refuses the engine's functions.
func (c rfcSystem) Subscriptions(ctx context.Context, subjects []source.Subject) ([]source.Subscription, error) {
	engine, tables := split(subjects)
	list, err := c.Connection.Subscriptions(ctx, engine)
	if tables != nil && pipeline.Refused(err) && !slices.ContainsFunc(engine, func(s source.Subject) bool { return s.Settings.Object != "" }) {
		return nil, nil
	}
	return list, err
}
