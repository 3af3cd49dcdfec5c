package rfctable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

// Describe names a CDS view by its SQL view, where it has one.
func (r *reader) Describe(ctx context.Context, name string, options table.Options) (*table.Table, error) {
	name = strings.ToUpper(name)
	o, err := r.lookUp(ctx, name)
	if err != nil && raised(err) == "" {
		return nil, err
	}
	var cds cdsNames
	if err != nil || o.isView() {
		var cdsErr error
		if cds, cdsErr = r.cdsNames(ctx, name); cdsErr != nil {
			return nil, cdsErr
		}
		if cds.view != "" && cds.view != name {
			o, err = r.lookUp(ctx, cds.view)
		}
	}
	if err != nil {
		return nil, err
	}
	if o.class == "INTTAB" {
		return nil, fmt.Errorf("%s is a structure, and holds no rows", o.name)
	}
	t, err := o.table(options)
	if err == nil && cds.entity != "" {
		t.Annotations, err = r.annotations(ctx, cds.entity)
	}
	return t, err
}

func (o *object) table(options table.Options) (*table.Table, error) {
	t := &table.Table{Name: o.name, Client: o.client, Lengths: map[string]int{}}
	for _, c := range o.columns {
		typ, err := c.Type(options.TimeOfDay)
		if err != nil {
			return nil, fmt.Errorf("%s, column %s: %w", o.name, c.name, err)
		}
		f := source.Field{Column: record.Column{Name: c.name, Type: typ}, Key: c.key, SourceType: c.sourceType(), Text: c.label}
		if unit := o.referenced(c); unit != nil {
			f.Unit = unit.name
		}
		if c.DataType == "CURR" {
			if f.Amount, f.Currency = record.Shifted, f.Unit; options.StoredAmounts {
				f.Amount = record.Stored
			}
		}
		if t.Fields = append(t.Fields, f); c.key {
			t.Key, t.Lengths[c.name] = append(t.Key, c.name), c.Length
			if c.kind == raw {
				t.Lengths[c.name] *= 2
			}
		}
	}
	return t, nil
}

func (c *column) sourceType() string {
	switch {
	case c.Decimals > 0 && c.kind != float:
		return fmt.Sprintf("%s(%d,%d)", c.DataType, c.Length, c.Decimals)
	case c.Length > 0:
		return fmt.Sprintf("%s(%d)", c.DataType, c.Length)
	}
	return c.DataType
}

// referenced returns the currency or the unit of c, where that is in the row.
func (o *object) referenced(c *column) *column {
	if c.refTable != o.name && c.refTable != "" {
		return nil
	}
	return o.find(c.refField)
}

// cdsNames are those of one CDS view. A view entity has no SQL view.
type cdsNames struct{ entity, view string }

// cdsNames finds both names from either. Where the catalogue is closed to the
// user, the name is taken for the entity's.
func (r *reader) cdsNames(ctx context.Context, name string) (names cdsNames, err error) {
	active := func(column, value string) (rows []row, err error) {
		return r.catalogue(ctx, "DDLDEPENDENCY", []string{"DDLNAME", "OBJECTTYPE", "OBJECTNAME"}, equal(column, value), equal("STATE", "A"))
	}
	rows, err := active("OBJECTNAME", name)
	if len(rows) > 0 {
		rows, err = active("DDLNAME", rows[0][0])
	}
	if raised(err) != "" {
		return cdsNames{entity: name}, nil
	}
	for _, row := range rows {
		switch row[1] {
		case "STOB":
			names.entity = row[2]
		case "VIEW":
			names.view = row[2]
		}
	}
	return names, err
}

// annotations returns those on extraction, or none where they cannot be read.
func (r *reader) annotations(ctx context.Context, entity string) (map[string]string, error) {
	rows, err := r.catalogue(ctx, "DDHEADANNO", []string{"NAME", "VALUE"}, equal("STRUCOBJN", entity), like("NAME", "ANALYTICS.DATAEXTRACTION%"))
	if _, tooWide := errors.AsType[*columnError](err); tooWide || raised(err) != "" {
		return nil, nil
	}
	annotations := map[string]string{}
	for _, row := range rows {
		value := row[1]
		if last := len(value) - 1; last > 0 && value[0] == '\'' && value[last] == '\'' {
			value = strings.ReplaceAll(value[1:last], "''", "'")
		}
		annotations[strings.ToUpper(row[0])] = value
	}
	return annotations, err
}

// Search lists what DD02V has a text for, and then the CDS entities.
func (r *reader) Search(ctx context.Context, pattern source.Pattern, limit int) ([]source.Object, error) {
	found, matches, enough := map[string]source.Object{}, pattern.Matcher(), errors.New("enough")
	add := func(o source.Object, preferred bool) error {
		_, known := found[o.Name]
		if !known && len(found) >= limit {
			return enough
		}
		if matches(o.Name) && (preferred || !known) {
			found[o.Name] = o
		}
		return nil
	}
	notes := map[string]string{"TRANSP": "table", "POOL": "pooled table", "CLUSTER": "cluster table", "VIEW": "view"}
	holdsData := &filter.Expr{Op: filter.Or}
	for _, class := range slices.Sorted(maps.Keys(notes)) {
		holdsData.Terms = append(holdsData.Terms, equal("TABCLASS", class))
	}
	err := r.eachInCatalogue(ctx, "DD02V", []string{"TABNAME", "DDTEXT", "TABCLASS", "DDLANGUAGE"}, func(row row) error {
		return add(source.Object{Name: row[0], Text: row[1], Note: notes[row[2]]}, row[3] == "E")
	}, like("TABNAME", pattern.Like()), holdsData)
	if err == nil {
		err = r.eachInCatalogue(ctx, "DDLDEPENDENCY", []string{"OBJECTNAME"}, func(row row) error {
			return add(source.Object{Name: row[0], Note: "CDS view"}, false)
		}, like("OBJECTNAME", pattern.Like()), equal("OBJECTTYPE", "STOB"), equal("STATE", "A"))
		if raised(err) != "" {
			err = nil
		}
	}
	if err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(found), func(a, b source.Object) int { return strings.Compare(a.Name, b.Name) }), nil
}

func equal(column, value string) *filter.Expr {
	return &filter.Expr{Op: filter.Eq, Column: column, Value: value}
}

func like(column, pattern string) *filter.Expr {
	return &filter.Expr{Op: filter.Like, Column: column, Value: pattern}
}

// catalogue returns the few rows of one of SAP's own tables that pass all tests.
func (r *reader) catalogue(ctx context.Context, name string, columns []string, tests ...*filter.Expr) (rows []row, err error) {
	err = r.eachInCatalogue(ctx, name, columns, func(row row) error {
		rows = append(rows, row)
		return nil
	}, tests...)
	return rows, err
}

// eachInCatalogue may give more rows than pass the tests, where a value cannot be a literal.
func (r *reader) eachInCatalogue(ctx context.Context, name string, columns []string, each func(row) error, tests ...*filter.Expr) error {
	o, err := r.object(ctx, name)
	if err != nil {
		return err
	}
	s := selection{object: o, key: o.key, where: o.roughly(&filter.Expr{Op: filter.And, Terms: tests}), pageRows: 2000}
	if s.wanted, err = o.findAll(columns...); err != nil {
		return err
	}
	return r.eachRow(ctx, s, each)
}
