//go:build !lite

package database

import (
	"fmt"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// dialect is all in which the statements for one kind of server differ.
type dialect struct {
	sqlconn.Product
	// longestName counts bytes.
	longestName int
	// types declares each kind of column. One that it lacks is text.
	types map[record.Kind]string
	// kinds has the catalogue's types that hold such a kind without rounding or padding it.
	kinds map[string]record.Kind
	// keyType declares a column of the primary key. joinKey is set where that is always __key.
	keyType string
	joinKey func(cells []string) string

	setUp func(timeout time.Duration) []string
	// ownSchema gives the session's schema.
	ownSchema string
	// identity takes a schema and a name, and gives what no later table of that name has.
	identity string
	// claim takes a table's name, and locks its row in the book, which it adds if need be.
	claim string
	// create takes a table, its columns and a new name. firstRow takes a table and an ORDER BY.
	create, firstRow string
	// add and widen take a table, a column and a type, and drop the first two.
	add, widen, drop string
	// rename takes a table, and a column's two names, which are not yet quoted.
	rename func(table, from, to string) statement
	// routes takes a table, its columns and those of its key.
	routes func(table string, columns, key []string) routes
}

// route is how rows reach a table: they are sent into something, and then statements run.
type route struct {
	into string
	then []string
}

// routes are all of those for one table. The statements of stage come before the first upsert or remove.
type routes struct {
	stage                  []string
	insert, upsert, remove route
}

func dialectOf(p sqlconn.Product) *dialect {
	return map[sqlconn.Product]func() *dialect{sqlconn.Postgres: postgres, sqlconn.HANA: hana, sqlconn.SQLServer: sqlServer}[p]()
}

// checkName refuses a name that the server would cut.
func (d *dialect) checkName(name, wayOut string) error {
	if len(name) > d.longestName || strings.Contains(name, "\x00") {
		return fmt.Errorf("%q is no name for %s, which takes up to %d bytes, none of them zero; %s", name, d.Product, d.longestName, wayOut)
	}
	return nil
}

// stored returns the type in which values are kept, as [dialect.kinds] has it.
func (d *dialect) stored(t record.Type) record.Type {
	switch {
	case t.IsText() || d.types[t.Kind] == "":
		return record.Type{Kind: record.Text}
	case t.Kind == record.TimeMillis:
		return record.Type{Kind: record.TimeMicros}
	}
	return record.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
}

func (d *dialect) declare(t record.Type) string {
	switch spelt := d.types[t.Kind]; {
	case spelt == "":
		return d.types[record.Char]
	case t.Kind == record.Decimal:
		return fmt.Sprintf("%s(%d,%d)", spelt, t.Precision, t.Scale)
	default:
		return spelt
	}
}

// joinUnpadded is [target.JoinKey] for a server that may overlook blanks at the end of a text.
func joinUnpadded(cells []string) string {
	key := target.JoinKey(cells)
	if rest, padded := strings.CutSuffix(key, " "); padded {
		return rest + "%20"
	}
	return key
}

// each joins a pattern for each name, which stands in it as {}.
func each(names []string, pattern, between string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strings.ReplaceAll(pattern, "{}", name)
	}
	return strings.Join(parts, between)
}

func list(names []string) string { return strings.Join(names, ", ") }
