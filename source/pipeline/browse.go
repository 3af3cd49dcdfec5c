package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// maxFolderDepth is past the depth of SAP's tree of components.
const maxFolderDepth = 12

// Search implements [source.System]. It walks the folders that SAP says lead to
// a match, and matches again, since SAP may ignore the pattern.
func (c *Connection) Search(ctx context.Context, pattern source.Pattern, limit int) (found []source.Object, err error) {
	matches, seen := pattern.Matcher(), map[string]bool{cdsFolder: true}
	var walk func(s session, folder string) error
	walk = func(s session, folder string) error {
		result, err := s.browser("DSET_BROWSE", folder, "$search", pattern.Like())
		if err != nil {
			return fmt.Errorf("browse %s: %w", folder, err)
		}
		for _, n := range nodes(result) {
			name, path := n.text("OBJECTNAME"), n.text("OBJECTPATH")
			switch isEntity := strings.EqualFold(n.text("OBJECTTYPE"), "CDS"); {
			case len(found) == limit:
				return nil
			case isEntity && matches(name) && !seen[name]:
				seen[name] = true
				found = append(found, source.Object{Name: name, Text: n.text("OBJECTDESCR")})
				if isPublished(n) {
					found[len(found)-1].Note = "released"
				}
			case !isEntity && strings.HasPrefix(path, cdsFolder+"/") && !seen[path] && strings.Count(path, "/") <= maxFolderDepth:
				seen[path] = true
				if err := walk(s, path); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err = c.visit(ctx, func(s session) error { return walk(s, cdsFolder) })
	return found, err
}

// columns returns an object's definition, and the columns that it makes.
func (s session) columns(settings source.Settings) (definition, *record.Schema, error) {
	d, err := s.definition(strings.ToUpper(settings.Object))
	if err != nil {
		return d, nil, err
	}
	settings.NoKey = true
	schema, err := envelope.Decoder{Settings: settings}.Schema(d.dictionary())
	return d, schema, err
}

// Describe implements [source.System].
func (c *Connection) Describe(ctx context.Context, settings source.Settings) (fields []source.Field, err error) {
	err = c.visit(ctx, func(s session) error {
		d, schema, err := s.columns(settings)
		for i := 0; err == nil && i < len(d.columns); i++ {
			c := d.columns[i]
			if at := schema.Find(c.Name); at >= 0 {
				fields = append(fields, source.Field{Column: schema.Columns[at], Key: c.InKey(), SourceType: c.TypeName(), Text: c.Text, Unit: c.Unit})
			}
		}
		return err
	})
	return fields, err
}

// Preview implements [source.System].
func (c *Connection) Preview(ctx context.Context, settings source.Settings, limit int) (rows *record.Batch, err error) {
	err = c.visit(ctx, func(s session) error {
		d, schema, err := s.columns(settings)
		if err != nil {
			return err
		}
		result, err := s.browser("DSET_PREVIEW", cdsFolder+"/"+strings.ToUpper(settings.Object), "$top", strconv.Itoa(limit))
		if err != nil {
			return fmt.Errorf("preview %s: %w", settings.Object, err)
		}
		rows, err = d.previewRows(result, schema, limit)
		return err
	})
	return rows, err
}

// previewRows finds rows in a result whose shape is not known: objects that have
// every column, or arrays that are as long as the definition.
func (d definition) previewRows(result []byte, schema *record.Schema, limit int) (*record.Batch, error) {
	var names []string
	for _, c := range d.columns {
		names = append(names, strings.ToUpper(c.Name))
	}
	for i, c := range schema.Columns {
		if c.Amount != "" {
			schema.Columns[i].Amount = record.AsSent // a preview has no wire format
		}
	}
	all := nodes(result)
	builder, rows := record.NewRowBuilder(schema, min(limit, len(all)), len(result)), 0
	for _, n := range all {
		if len(n.items) == len(names) && !strings.EqualFold(string(n.items[0]), names[0]) {
			n.fields = map[string]envelope.Scalar{}
			for i, name := range names {
				n.fields[name] = n.items[i]
			}
		}
		whole := rows < limit
		for i := 0; whole && i < len(schema.Columns); i++ {
			var cell envelope.Scalar
			cell, whole = n.fields[strings.ToUpper(schema.Columns[i].Name)]
			builder.Set(i, []byte(cell))
		}
		if !whole {
			builder.Skip()
			continue
		}
		rows++
		if err := builder.End(record.Load); err != nil {
			return nil, err
		}
	}
	// Beside an empty list, only the wrapper has a place.
	const wrapperNodes = 4
	if rows == 0 && (len(all) > wrapperNodes || !slices.ContainsFunc(all, func(n node) bool { return n.fields == nil && n.items == nil })) {
		return nil, fmt.Errorf("SAP's preview has a shape that spile does not know; `spile copy` reads the rows another way: %.300s", result)
	}
	return builder.Batch()
}
