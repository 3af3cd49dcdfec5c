package agent

import (
	"errors"
	"slices"
	"strings"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record/filter"
)

// shapeKeys are the settings of an entity's form.
func shapeKeys(e *Entity) Keys {
	r := &e.Shape
	treatments := map[string]kv.Treatment{"apply": kv.Remove, "stage": kv.Stage, "ignore": kv.Ignore}
	return Keys{
		"filter":       Parsed(&r.Filter, filter.Parse),
		"columns":      List(&r.Columns),
		"exclude":      List(&r.Exclude),
		"pseudonymize": List(&r.Pseudonymize),
		"safe_names":   Switch(&r.SafeNames),
		"deletes":      Choice(&e.Deletes, treatments),
		"archived":     Choice(&e.Archived, treatments),
		"rename": func(s Section) error {
			r.Rename = map[string]string{}
			if err := Table(r.Rename)(s); err != nil {
				return err
			}
			for old, name := range r.Rename {
				if strings.TrimSpace(name) == "" {
					return s.Errorf("rename gives %s no name", old)
				}
			}
			return nil
		},
		"constants": func(s Section) error {
			entries, err := s.entries()
			r.Constants = make([][2]string, len(entries))
			for i := 0; err == nil && i < len(entries); i++ {
				r.Constants[i][0] = entries[i].name
				r.Constants[i][1], err = entries[i].value.text()
			}
			return err
		},
	}
}

// unsetTreatment is that of archived rows until an entity's settings have all been read.
const unsetTreatment kv.Treatment = -1

// settleShape derives what follows from the settings of an entity's form.
func (e *Entity) settleShape(c *Config) error {
	r, s := &e.Shape, &e.Settings
	if e.Archived == unsetTreatment {
		e.Archived = e.Deletes
	}
	if len(r.Exclude) == 0 {
		r.Exclude = nil
	}
	// Where a deleted row stays, it must be told from one that has left the filter.
	r.Stamp, r.MarkUnwanted = e.stages(), e.Deletes != kv.Remove || e.Archived != kv.Remove
	if s.Hint, s.Wants = r.Filter, nil; r.MarkUnwanted {
		s.Hint = nil
	}
	if r.Columns != nil || r.Exclude != nil {
		s.Wants = r.Wants
	}
	switch {
	case r.Columns != nil && len(r.Columns) == 0:
		return errors.New("`columns` is empty")
	case s.Table.IgnoreDeletesAfterDays > 0 && s.Table.Watermark != nil && slices.ContainsFunc(s.Table.Watermark.Columns, func(column string) bool {
		return !r.Shows(column)
	}):
		return errors.New("`ignore_deletes_after_days` cannot tell a row's age from a column that is left out or is a pseudonym")
	case r.MarkUnwanted && s.NoKey:
		return errors.New("a row with no key cannot be told to be deleted, so `deletes` and `archived` must be apply")
	case len(r.Pseudonymize) > 0 && c.secret.Reader() == nil:
		return errors.New("`pseudonymize` needs a top-level secret_env or secret_file")
	case slices.ContainsFunc(c.Entities, func(o Entity) bool {
		return o.stages() && strings.EqualFold(o.Name+stagedSuffix, e.Name) || e.stages() && strings.EqualFold(e.Name+stagedSuffix, o.Name)
	}):
		return errors.New("one entity has the name of another's staged deletes")
	}
	return nil
}
