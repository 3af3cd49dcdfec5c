// Package shape gives the rows of any source the form that the user wants: it
// filters them, chooses and names their columns, and pseudonymizes.
package shape

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

// ChangedAt is the column that holds when a row last changed.
const ChangedAt = "_CHANGED_AT"

// Rules name columns as the source does, in any case. The zero value changes nothing.
type Rules struct {
	Filter *filter.Expr
	// MarkUnwanted makes a full read expel the rows that fail the filter, where
	// it would leave them out, so that they can be told from deleted ones.
	MarkUnwanted bool

	// Columns chooses and orders. With none, all but Exclude are chosen.
	Columns, Exclude []string
	// Rename has its keys in lower case.
	Rename    map[string]string
	SafeNames bool
	// Constants are further columns of text, each a name and its value.
	Constants [][2]string
	// Stamp adds [ChangedAt], for the store to fill.
	Stamp        bool
	Pseudonymize []string
}

func has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func (r Rules) chooses(column string) bool {
	return (r.Columns == nil || has(r.Columns, column)) && !has(r.Exclude, column)
}

// Shows tells whether a column is stored as the source has it.
func (r Rules) Shows(column string) bool { return r.chooses(column) && !has(r.Pseudonymize, column) }

// Wants tells whether a column must be read.
func (r Rules) Wants(column string) bool { return r.chooses(column) || has(r.Filter.Columns(), column) }

// Form is the same for two rules that give the same columns, pseudonyms apart.
func (r Rules) Form() string {
	if r.Columns == nil && r.Exclude == nil && len(r.Rename) == 0 && r.Constants == nil && !r.SafeNames && !r.Stamp {
		return ""
	}
	exclude := slices.Sorted(slices.Values(strings.Split(strings.ToUpper(strings.Join(r.Exclude, "\x00")), "\x00")))
	return fmt.Sprintf("%q %q %q %q %v %v", strings.ToUpper(strings.Join(r.Columns, "\x00")), exclude, r.Rename, r.Constants, r.SafeNames, r.Stamp)
}

// check refuses a name that the source does not have: a mistyped one would let a column out.
func (r Rules) check(s *record.Schema, omitted []string) error {
	for _, setting := range []struct {
		key   string
		names []string
	}{{"columns", r.Columns}, {"exclude", r.Exclude}, {"rename", slices.Sorted(maps.Keys(r.Rename))}, {"pseudonymize", r.Pseudonymize}} {
		for _, name := range setting.names {
			if s.Find(name) < 0 && !has(omitted, name) {
				return fmt.Errorf("`%s` names %q, and the source has no such column", setting.key, name)
			}
		}
	}
	for _, name := range s.KeyNames() {
		if !r.chooses(name) {
			return fmt.Errorf("%s is part of the key, and cannot be left out", name)
		}
	}
	return nil
}

// Apply shapes a batch, whose memory it takes over. omitted names the source's
// columns that were not read. secret is needed for pseudonyms.
func (r Rules) Apply(b *record.Batch, omitted []string, secret Secret) (_ *record.Batch, err error) {
	if err := r.check(b.Schema, omitted); err != nil {
		// A package of deletes may have only the key.
		if b.Len() == 0 || slices.ContainsFunc(b.Ops, func(op record.Op) bool { return !op.Removes() }) {
			return nil, err
		}
		return r.Keys(b, secret)
	}
	if r.Filter != nil {
		if b, err = r.filter(b); err != nil {
			return nil, err
		}
	}
	if r.Form() != "" {
		if b, err = r.form(b); err != nil {
			return nil, err
		}
	}
	return Pseudonymize(b, r.Pseudonymize, secret)
}

// Keys shapes only the key's columns of a batch.
func (r Rules) Keys(b *record.Batch, secret Secret) (*record.Batch, error) {
	r.Columns, r.Constants, r.Stamp = b.Schema.KeyNames(), nil, false
	b, err := r.form(b)
	if err != nil {
		return nil, err
	}
	return Pseudonymize(b, r.Pseudonymize, secret)
}

// filter turns a change that fails into the row's removal, since it may have passed before.
func (r Rules) filter(b *record.Batch) (*record.Batch, error) {
	if b.Len() > 0 && !slices.ContainsFunc(b.Ops, func(op record.Op) bool { return !op.Removes() }) {
		return b, nil
	}
	passed, err := r.Filter.Match(b)
	if err != nil {
		return nil, err
	}
	for row, op := range b.Ops {
		if read := op == record.Load || op == record.Optional; !passed[row] && (op.Removes() || !read || r.MarkUnwanted) {
			if passed[row] = true; !op.Removes() {
				b.Ops[row] = record.Expel
			}
		}
	}
	b = b.Select(func(row int) bool { return passed[row] })
	b.BlankRemoved()
	return b, nil
}

var unsafeInName = lazy.Regexp(`[^A-Za-z0-9_]+`)

// name returns a column's name in the output.
func (r Rules) name(source string) string {
	name := cmp.Or(r.Rename[strings.ToLower(source)], source)
	if !r.SafeNames {
		return name
	}
	if name = unsafeInName().ReplaceAllString(strings.TrimLeft(name, "/"), "_"); name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// form chooses, orders, names and adds columns.
func (r Rules) form(b *record.Batch) (*record.Batch, error) {
	var order []int
	for _, name := range r.Columns {
		order = append(order, b.Schema.Find(name))
	}
	for i := 0; r.Columns == nil && i < len(b.Schema.Columns); i++ {
		order = append(order, i)
	}
	var columns []record.Column
	var vectors []record.Vector
	var key []string
	for _, i := range order {
		if i < 0 || !r.chooses(b.Schema.Columns[i].Name) {
			continue
		}
		c := b.Schema.Columns[i]
		if name := r.name(c.Name); name != c.Name {
			c.Name, c.Source = name, c.Name
		}
		if c.Currency != "" {
			c.Currency = r.name(c.Currency)
		}
		columns, vectors = append(columns, c), append(vectors, b.Vectors[i])
	}
	for _, name := range b.Schema.KeyNames() {
		key = append(key, r.name(name))
	}
	for _, constant := range r.Constants {
		v := record.Vector{Index: make([]int32, b.Len())}
		v.Blobs.Add([]byte(constant[1]))
		columns, vectors = append(columns, record.Column{Name: constant[0], Source: added + constant[0], Type: record.Type{Kind: record.Text}}), append(vectors, v)
	}
	if r.Stamp {
		var v record.Vector
		v.AppendNulls(b.Len())
		columns, vectors = append(columns, record.Column{Name: ChangedAt, Source: added + ChangedAt, Type: record.Type{Kind: record.Timestamp}, Stamp: true}), append(vectors, v)
	}
	schema, err := record.NewSchema(columns, key)
	if err != nil {
		return nil, errors.New(err.Error() + "; `rename` gives a column another")
	}
	vectors = append(vectors, b.Vectors[len(b.Vectors)-1])
	b.Schema, b.Vectors = schema, vectors
	b.KeepRejects(r.chooses)
	b.BlankRemoved()
	return b, nil
}

// added starts the origin of a column that is not the source's.
const added = "+"

// Unshaped returns what stored rows show of the source's own columns.
func Unshaped(s *record.Schema) *record.Schema {
	out := &record.Schema{Columns: slices.Clone(s.Columns), Key: s.Key}
	for i, c := range s.Columns {
		out.Columns[i].Name, out.Columns[i].Source = c.Origin(), ""
		if at := s.Find(c.Currency); at >= 0 {
			out.Columns[i].Currency = s.Columns[at].Origin()
		}
	}
	return out
}
