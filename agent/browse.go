package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// maxPreview bounds the memory of a preview.
const maxPreview = 10_000

// Place names something in a system.
type Place struct {
	// Connection may be empty where the configuration has only one.
	Connection string
	// Object is as `object:` takes it. With no connection, it may name an entity.
	Object string
}

func (a *Agent) connectionNames() []string { return slices.Sorted(maps.Keys(a.Config.Connections)) }

// connection returns the configuration's name for a connection.
func (a *Agent) connection(name string) (string, error) {
	names := a.connectionNames()
	switch {
	case name == "" && len(names) == 1:
		return names[0], nil
	case name == "":
		return "", usagef("--connection must say which one; %s", suggest("", names))
	case !slices.Contains(names, strings.ToLower(name)):
		return "", usagef("there is no connection %q; %s", name, suggest(name, names))
	}
	return strings.ToLower(name), nil
}

// locate returns an entity for a place, with the usual settings unless it names one.
func (a *Agent) locate(p Place) (e Entity, err error) {
	if named, err := a.entity(p.Object); err == nil && (p.Connection == "" || strings.EqualFold(p.Connection, named.Connection)) {
		return *named, nil
	}
	e = a.Config.Defaults
	e.Name, e.Settings.Object = p.Object, p.Object
	if err := e.settleShape(a.Config); err != nil {
		return e, usagef("%v", err)
	}
	e.Connection, err = a.connection(cmp.Or(p.Connection, e.Connection))
	return e, err
}

// browse runs do on the live system of a connection.
func (a *Agent) browse(ctx context.Context, connection string, do func(source.System) error) error {
	system, live := a.Config.Connections[connection].(source.System)
	if !live {
		return usagef("connection %q is no live system, and cannot be asked", connection)
	}
	return a.calling(ctx, connection, func() error { return do(system) })
}

// Search returns at most limit objects whose names match a pattern.
func (a *Agent) Search(ctx context.Context, connection, pattern string, limit int) (found []source.Object, err error) {
	if limit < 1 {
		return nil, usagef("the limit must be at least 1")
	}
	if connection, err = a.connection(cmp.Or(connection, a.Config.Defaults.Connection)); err != nil {
		return nil, err
	}
	err = a.browse(ctx, connection, func(system source.System) error {
		if divided, ok := system.(source.Divided); ok {
			system = divided.For(a.Config.Defaults.Settings)
		}
		found, err = system.Search(ctx, source.Pattern(pattern), limit)
		return err
	})
	return append([]source.Object{}, found...), err
}

// Column describes a column of an object.
type Column struct {
	Name string `json:"name"`
	Key  bool   `json:"key"`
	// SourceType is the ABAP type, or over OData the Edm type.
	SourceType  string `json:"source_type"`
	ParquetType string `json:"parquet_type"`
	// Amount is set on amounts, and Unit names the column with the currency or the unit.
	Amount record.Standing `json:"amount"`
	Unit   string          `json:"unit"`
	Text   string          `json:"text"`
}

// Describe returns an object's columns.
func (a *Agent) Describe(ctx context.Context, p Place) (columns []Column, err error) {
	e, err := a.locate(p)
	if err != nil {
		return nil, err
	}
	err = a.browse(ctx, e.Connection, func(system source.System) error {
		fields, err := system.Describe(ctx, e.Settings)
		for _, f := range fields {
			columns = append(columns, Column{f.Name, f.Key, f.SourceType, parquetw.TypeName(f.Type), f.Amount, f.Unit, f.Text})
		}
		return err
	})
	return columns, err
}

// Preview returns an object's columns and at most limit rows.
func (a *Agent) Preview(ctx context.Context, p Place, limit int) (columns []record.Column, rows [][]Cell, err error) {
	if limit < 1 || limit > maxPreview {
		return nil, nil, usagef("the limit must be from 1 to %d; `spile copy` reads all rows", maxPreview)
	}
	e, err := a.locate(p)
	if err != nil {
		return nil, nil, err
	}
	err = a.browse(ctx, e.Connection, func(system source.System) error {
		b, err := system.Preview(ctx, e.Settings, limit)
		if err != nil {
			return err
		}
		columns = b.Schema.Visible()
		for row := range b.Len() {
			rows = append(rows, cellsOf(b, row))
			for _, r := range b.Rejects(row) {
				a.log().Warn(fmt.Sprintf("row %d: %s is %q, which cannot be converted", row+1, r.Column, r.Raw))
			}
		}
		return nil
	})
	return columns, rows, err
}
