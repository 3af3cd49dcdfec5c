package odata

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// narrow leaves out of a set the properties that are not needed, and returns the
// options that spare the service sending them, and rows that fail the filter. A
// subscription's selection is fixed, so it is only for sets that have none.
func (e *entitySet) narrow(settings source.Settings, schema *record.Schema) (options []string) {
	if condition := e.condition(settings.Hint.Pushable(schema), schema); condition != "" {
		options = append(options, "$filter="+strings.ReplaceAll(url.QueryEscape(condition), "+", "%20"))
	}
	if settings.Wants == nil {
		return options
	}
	var selected []string
	e.Properties = slices.DeleteFunc(slices.Clone(e.Properties), func(p feed.Property) bool {
		if p.Role == "" && !settings.Wants(p.Name()) && !slices.Contains(schema.KeyNames(), p.Name()) {
			e.Omitted = append(e.Omitted, p.Name())
			return true
		}
		name, _, _ := strings.Cut(p.Path, "/")
		selected = append(selected, url.QueryEscape(name))
		return false
	})
	// Servers refuse long addresses.
	const longest = 3000
	if list := strings.Join(slices.Compact(selected), ","); e.Omitted != nil && len(list) < longest {
		options = append(options, "$select="+list)
	}
	return options
}

// condition spells what Gateway's select-options can hold: terms that are joined
// by and, each on one property.
func (e *entitySet) condition(hint *filter.Expr, schema *record.Schema) string {
	if hint == nil {
		return ""
	}
	var terms []string
	for _, term := range hint.Terms {
		if text := e.condition(term, schema); text != "" {
			terms = append(terms, text)
		}
	}
	const longest = 2000
	switch text := strings.Join(terms, " "+string(hint.Op)+" "); {
	case len(text) > longest:
		return ""
	case hint.Op == filter.And:
		return text
	case hint.Op != filter.Or:
		return e.test(hint, schema.Columns[schema.Find(hint.Column)])
	case len(terms) == len(hint.Terms) && len(slices.Compact(hint.Columns())) == 1:
		return "(" + text + ")"
	}
	return ""
}

func (e *entitySet) test(t *filter.Expr, c record.Column) string {
	i := slices.IndexFunc(e.declared, func(p property) bool { return p.Name == c.Name })
	if i < 0 || e.declared[i].Filterable == "false" || c.Amount != "" {
		return ""
	}
	p, literal := e.declared[i].typed(e.declared), t.Value
	switch {
	case p.Type == "Edm.String" && (p.MaxLength == 0 || utf8.RuneCountInString(literal) <= p.MaxLength):
		literal = "'" + strings.ReplaceAll(literal, "'", "''") + "'"
	case c.Type.Kind == record.Date:
		literal = "datetime'" + literal + "T00:00:00'"
	case p.Type == "Edm.Decimal":
		literal += "M"
	case p.Type == "Edm.Int64":
		literal += "L"
	case p.Type != "Edm.Int32":
		return "" // a narrower number may not hold the value, and a time's zone is not known
	}
	return p.Path + " " + string(t.Op) + " " + literal
}
