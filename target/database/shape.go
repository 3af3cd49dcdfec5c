//go:build !lite

package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// shape is the columns that a table needs, and the places of its primary key among them.
type shape struct {
	columns []record.Column
	key     []int
}

func (t *table) shapeOf(rows *target.Rows) (shape, error) {
	s := shape{columns: slices.Clone(rows.Schema.Columns)}
	if t.o.Mode == Upsert {
		if s.key = rows.Schema.Key; rows.SpellsKey {
			s.key = []int{rows.Schema.Find(target.KeyColumn)}
		}
	}
	for _, c := range s.columns {
		if err := t.checkName(c.Name, "`rename` the column"); err != nil {
			return s, err
		}
	}
	return s, nil
}

func pick[T any](all []T, places []int) (some []T) {
	for _, at := range places {
		some = append(some, all[at])
	}
	return some
}

// find returns the place of a column, in another case if need be, or -1.
func find(columns []declared, name string) int {
	if at := slices.IndexFunc(columns, func(c declared) bool { return c.name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(columns, func(c declared) bool { return strings.EqualFold(c.name, name) })
}

func (t *table) createFor(s shape) error {
	var definitions []string
	for i, c := range s.columns {
		spelt := t.declare(c.Type)
		if slices.Contains(s.key, i) {
			spelt = t.keyType + " NOT NULL"
		}
		definitions = append(definitions, t.Quote(c.Name)+" "+spelt)
	}
	if s.key != nil {
		definitions = append(definitions, "PRIMARY KEY ("+list(quoted(t.Product, pick(s.columns, s.key)))+")")
	}
	return t.createTable(t.name, definitions...)
}

// keyFits tells whether the table's primary key is the one that is needed, and keeps all texts apart.
func (s shape) keyFits(have []declared) bool {
	return len(primaryKey(have)) == len(s.key) && !slices.ContainsFunc(pick(s.columns, s.key), func(c record.Column) bool {
		at := find(have, c.Name)
		return at < 0 || have[at].keyPlace == 0 || have[at].folds || have[at].holds.Kind != record.Text
	})
}

// alteration makes one column fit.
type alteration struct {
	why        string
	statements []statement
	// loses is set where the column then lacks values that it should have.
	loses bool
}

// alterations returns what a table needs in order to hold each value as it is.
func (t *table) alterations(s shape, now standing, entity *record.Schema) (all []alteration) {
	for _, c := range s.columns {
		at, want := find(now.columns, c.Name), t.stored(c.Type)
		add := sqlf(t.add, t.quoted(), t.Quote(c.Name), t.declare(c.Type))
		if at < 0 {
			isNew := c.ID > now.LastID && c.ID <= entity.LastID
			all = append(all, alteration{fmt.Sprintf("lacks the column %s %s", t.Quote(c.Name), t.declare(c.Type)), []statement{add}, !isNew})
			continue
		}
		have := now.columns[at]
		// A union may have more digits than an entity's column can, and then the table's column is that already.
		union, widens := want.Union(have.holds)
		if union == have.holds && (want.Kind == union.Kind || widens) {
			continue
		}
		a := alteration{why: fmt.Sprintf("has %s as %s, where %s is needed", t.Quote(have.name), have.spelt, t.declare(c.Type)), loses: !widens}
		switch {
		case widens:
			a.statements = []statement{sqlf(t.widen, t.quoted(), t.Quote(have.name), t.declare(union))}
		case t.o.Mode == History:
			a.statements = []statement{t.rename(t.quoted(), have.name, t.retired(have.name, now.columns)), add}
		default:
			a.statements = []statement{sqlf(t.drop, t.quoted(), t.Quote(have.name)), add}
		}
		all = append(all, a)
	}
	return all
}

// retired returns a free name for a column of history whose type has become another.
func (t *table) retired(name string, columns []declared) string {
	for n := 1; ; n++ {
		suffix := fmt.Sprint("__", n)
		if free := strings.ToValidUTF8(name[:min(len(name), t.longestName-len(suffix))], "") + suffix; find(columns, free) < 0 {
			return free
		}
	}
}

// prepare makes the table fit the shape, and empties it where a load must. It tells whether a load is needed.
func (t *table) prepare(s shape, now *standing, entity *record.Schema, load bool) (bool, error) {
	if now.Created && t.o.Mode == Upsert && !s.keyFits(now.columns) || now.Created && now.Mode != t.o.Mode {
		if err := t.exec(sqlf("DROP TABLE %s", t.quoted())); err != nil {
			return false, fmt.Errorf("drop it, to give it another key: %w; drop what depends on it", err)
		}
		now.columns = nil
	}
	if now.columns == nil {
		now.Created = true
		return true, t.createFor(s)
	}
	if s.key != nil && !s.keyFits(now.columns) {
		return false, fmt.Errorf("its primary key must be (%s), of the type %s; change that, or drop the table and let spile create it",
			list(quoted(t.Product, pick(s.columns, s.key))), t.keyType)
	}
	needed := t.alterations(s, *now, entity)
	load = load || slices.ContainsFunc(needed, func(a alteration) bool { return a.loses })
	empty := load && now.hasRows && (t.o.Mode == Upsert || now.Identity == "")
	switch mine := now.Created || t.o.Truncate; {
	case !mine && len(needed) > 0:
		return false, fmt.Errorf("it %s, and spile did not create it; change the column, or set `truncate: true` to let spile empty and alter it", needed[0].why)
	case !mine && empty:
		return false, fmt.Errorf("all its rows must be replaced, and spile did not create it; %s", handOver)
	case empty:
		// TRUNCATE would lock readers out, and show one who began earlier an empty table.
		if err := t.exec(sqlf("DELETE FROM %s", t.quoted())); err != nil {
			return false, err
		}
	}
	for _, a := range needed {
		for _, st := range a.statements {
			if err := t.exec(st); err != nil {
				return false, fmt.Errorf("it %s: %w; drop the views that use the column, or change it yourself", a.why, err)
			}
		}
	}
	return load, nil
}
