package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Standing says whether an amount has had SAP's currency shift.
type Standing string

// The standings of an amount column.
const (
	Shifted Standing = "shifted" // a business amount: 1500 JPY
	Stored  Standing = "stored"  // as in SAP's tables: 15.00 JPY
	AsSent  Standing = "as sent" // the source does not say
)

// Column is one column of an entity.
type Column struct {
	// ID names the column in stored rows. It survives reordering and widening,
	// and is never given to another column.
	ID     uint32   `json:"id"`
	Name   string   `json:"name"`
	Type   Type     `json:"type"`
	Amount Standing `json:"amount,omitempty"`
	// Currency names the column with an amount's currency, where that is known.
	Currency string `json:"currency,omitempty"`
	// Source is the column's name in the source, where that is another.
	Source string `json:"source,omitempty"`
	// Pseudonym is set where the values stand for the source's.
	Pseudonym bool `json:"pseudonym,omitempty"`
	// Stamp is set on the time of a row's last change, which the store gives.
	Stamp bool `json:"stamp,omitempty"`
	// Hidden columns are stored with each row and are in no output.
	Hidden bool `json:"hidden,omitempty"`
}

// Origin returns the name by which a column is known again, whatever it is called.
func (c Column) Origin() string { return cmp.Or(c.Source, c.Name) }

// Schema is the columns and the key of an entity. It is not changed once made.
type Schema struct {
	// Version is given by the store; 0 means that the schema is not stored.
	Version uint32   `json:"version"`
	Columns []Column `json:"columns"`
	// Key holds positions in Columns.
	Key    []int  `json:"key"`
	LastID uint32 `json:"last_id"`
}

// ErrIncompatible marks rows that cannot join the stored ones.
var ErrIncompatible = errors.New("the columns no longer fit the stored rows")

// NewSchema checks that the names are unique and that the key is among them.
func NewSchema(columns []Column, key []string) (*Schema, error) {
	s := &Schema{Columns: columns}
	seen := make(map[string]bool, len(columns))
	for _, c := range columns {
		name := strings.ToUpper(c.Name)
		if name == "" || seen[name] {
			return nil, fmt.Errorf("the column name %q is blank or used twice", c.Name)
		}
		seen[name] = true
	}
	for _, name := range key {
		i := s.Find(name)
		if i < 0 || slices.Contains(s.Key, i) {
			return nil, fmt.Errorf("key column %q is named twice or is not among the columns", name)
		}
		s.Key = append(s.Key, i)
	}
	return s, nil
}

// Find returns the position of a column, named in any case, or -1.
func (s *Schema) Find(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Twin returns the position of the column that has c's origin, or -1.
func (s *Schema) Twin(c Column) int {
	return slices.IndexFunc(s.Columns, func(o Column) bool { return strings.EqualFold(o.Origin(), c.Origin()) })
}

// KeyOnly returns a schema of only the key's columns.
func (s *Schema) KeyOnly() *Schema {
	out := &Schema{}
	for i, k := range s.Key {
		out.Columns, out.Key = append(out.Columns, s.Columns[k]), append(out.Key, i)
	}
	return out
}

// Widest returns c's type, as wide as s has it where that is a decimal. A batch
// that starts so makes a reject of a cell that could not join the stored rows.
func (s *Schema) Widest(c Column) Type {
	if at := s.Find(c.Name); at >= 0 && c.Type.Kind == Decimal {
		if wide, ok := s.Columns[at].Type.Union(c.Type); ok {
			return wide
		}
	}
	return c.Type
}

// KeyNames returns the names of the key columns, in key order.
func (s *Schema) KeyNames() []string {
	names := make([]string, len(s.Key))
	for i, k := range s.Key {
		names[i] = s.Columns[k].Name
	}
	return names
}

// Visible returns the columns that outputs hold.
func (s *Schema) Visible() []Column {
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c Column) bool { return c.Hidden })
}

// Stored returns the columns that a stored row holds: all, then its rejects.
func (s *Schema) Stored() []Column {
	return append(slices.Clip(s.Columns), RejectsColumn())
}

// Renew returns next with the ids of the columns that s also has, matched by
// origin, and new ids for the others.
func (s *Schema) Renew(next *Schema) *Schema {
	out := &Schema{Columns: slices.Clone(next.Columns), Key: next.Key, LastID: s.LastID}
	for i := range out.Columns {
		if j := s.Twin(out.Columns[i]); j >= 0 {
			out.Columns[i].ID = s.Columns[j].ID
		} else {
			out.LastID++
			out.Columns[i].ID = out.LastID
		}
	}
	return out
}

// Widen returns next with each type wide enough for the values that s has in
// that column too. It fails with [ErrIncompatible] where that cannot be.
func (s *Schema) Widen(next *Schema) (*Schema, error) {
	if !slices.EqualFunc(s.Key, next.Key, func(was, is int) bool { return s.Twin(next.Columns[is]) == was }) {
		return nil, fmt.Errorf("%w: the key was %v and is now %v", ErrIncompatible, s.KeyNames(), next.KeyNames())
	}
	out := &Schema{Columns: slices.Clone(next.Columns), Key: next.Key, LastID: max(s.LastID, next.LastID)}
	for i := range out.Columns {
		c := &out.Columns[i]
		j := s.Twin(*c)
		if j < 0 {
			continue
		}
		old := s.Columns[j]
		both, ok := old.Type.Union(c.Type)
		if !ok {
			return nil, fmt.Errorf("%w: %s was %v and is now %v", ErrIncompatible, c.Name, old.Type, c.Type)
		}
		if old.Pseudonym && !c.Pseudonym && slices.Contains(s.Key, j) {
			return nil, fmt.Errorf("%w: %s was a pseudonym", ErrIncompatible, c.Name)
		}
		if old.Amount != c.Amount && old.Amount != "" && c.Amount != "" {
			return nil, fmt.Errorf("%w: amounts in %s were %s and are now %s", ErrIncompatible, c.Name, old.Amount, c.Amount)
		}
		c.Type = both
	}
	return out, nil
}

// Evolve returns the schema for the rows of s together with rows of next. It is
// as from [Schema.Renew] and [Schema.Widen], but a column that next lacks stays,
// since only a full read can show that it is gone.
func (s *Schema) Evolve(next *Schema) (*Schema, error) {
	out, err := s.Widen(s.Renew(next))
	if err != nil {
		return nil, err
	}
	kept := slices.Clone(s.Columns)
	for _, c := range out.Columns {
		if j := s.Twin(c); j >= 0 {
			kept[j] = c
		} else {
			kept = append(kept, c)
		}
	}
	if len(kept) > len(out.Columns) {
		out.Columns, out.Key = kept, s.Key
	}
	return out, nil
}

// Holds tells whether rows of an earlier schema can be read as rows of s, by a key of the same names.
func (s *Schema) Holds(earlier *Schema) bool {
	wide, err := earlier.Widen(s)
	return err == nil && wide.Same(s) && slices.Equal(s.KeyNames(), earlier.KeyNames())
}

// Names tells whether s has each column of an earlier schema, by the same name.
func (s *Schema) Names(earlier *Schema) bool {
	return !slices.ContainsFunc(earlier.Columns, func(c Column) bool {
		at := s.Twin(c)
		return at < 0 || s.Columns[at].Name != c.Name
	})
}

// Same tells whether two schemas differ in nothing but their version.
func (s *Schema) Same(o *Schema) bool {
	return slices.Equal(s.Columns, o.Columns) && slices.Equal(s.Key, o.Key)
}
