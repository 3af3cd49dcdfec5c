package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

func (r *round) change(op record.Op, rows Rows) error {
	if len(rows) == 0 {
		return nil
	}
	return r.send(source.Header{Phase: source.Changes, Rereads: true, ReadFollows: r.owed}, r.layout(op), rows)
}

// namesKeys tells whether a link leads to single rows, so that finding none shows a delete.
func (o *object) namesKeys(l link) bool { return includes(l.own, o.schema.KeyNames()) }

// reread sends the rows that some cells of a link's other table lead to, as they are now.
func (r *round) reread(ctx context.Context, l link, lists [][]string) error {
	q := r.query(r.schema)
	if q.Match = l.match(r.table, lists); !r.namesKeys(l) {
		return r.each(ctx, q, func(p Page) error { return r.change(record.Update, p.Rows) })
	}
	keys := make([][]string, len(q.Match.Values))
	for i, cells := range q.Match.Values {
		for _, name := range q.Key {
			keys[i] = append(keys[i], cells[slices.Index(l.own, name)])
		}
	}
	q.Match = &Match{q.Key, distinct(keys)}
	// Keys are compared as they are stored, since a log may spell a value otherwise than its table.
	found, cells := map[string]string{}, make([]*string, len(q.Key))
	err := r.each(ctx, q, func(p Page) error {
		for row := range p.Rows.All() {
			for i, k := range r.schema.Key {
				cells[i] = row[k]
			}
			key, err := r.schema.EncodeKey(texts(cells))
			if err != nil {
				return err
			}
			content := ""
			if len(r.table.Key) == 0 || !includes(q.Key, r.table.Key) {
				content = digest(texts(row)...)
			}
			if other, twice := found[string(key)]; twice && other != content {
				return fmt.Errorf("two different rows have one key, so (%s) is not unique; name a unique one in `key:`", strings.Join(q.Key, ", "))
			}
			found[string(key)] = content
		}
		return r.change(record.Update, p.Rows)
	})
	if err != nil {
		return err
	}
	var gone Rows
	for _, cells := range q.Match.Values {
		key, err := r.schema.EncodeKey(cells)
		if err != nil {
			return err
		}
		if _, there := found[string(key)]; !there {
			gone = r.addKey(gone, cells)
		}
	}
	return r.change(record.Delete, gone)
}

// addKey appends a row that is null but for its key.
func (r *round) addKey(rows Rows, key []string) Rows {
	for column := range r.schema.Columns {
		var cell []byte
		if at := slices.Index(r.schema.Key, column); at >= 0 {
			cell = append([]byte{}, key[at]...)
		}
		rows = rows.Add(cell)
	}
	return rows.End()
}
