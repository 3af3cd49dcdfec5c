package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

const (
	documentHeaders, documentItems, longKeys = "CDHDR", "CDPOS", "CDPOS_UID"
	documentDate, documentTime               = "UDATE", "UTIME"
	// tabkeyWidth is that of CDPOS-TABKEY, and clientWidth that of the client at its start.
	tabkeyWidth, clientWidth = 70, 3
)

var (
	guid     = lazy.Regexp(`^[0-9A-F]{32}$`)
	hexBytes = lazy.Regexp(`^([0-9A-F]{2})+$`)
)

// holdsDocuments tells whether an object is one of the tables of change documents.
func holdsDocuments(object string) bool {
	_, name := splitName(object)
	return strings.EqualFold(name, documentHeaders) || strings.EqualFold(name, documentItems)
}

// documents finds changed keys in CDHDR and CDPOS. The link leads to the table that they name.
type documents struct {
	link
	class   string
	lag     time.Duration
	written stamp
	// headers gives a document's key, items a TABKEY, and long a GUID and its TABKEY. long is set where keys need it.
	headers, items Query
	long           *Query
	// document names the key of a document in CDPOS.
	document []string
	key      []source.Field
}

func (o *object) changeDocuments(ctx context.Context) (d *documents, err error) {
	s := o.Table.ChangeDocuments
	d = &documents{class: strings.ToUpper(s.Class), lag: cmp.Or(s.Lag, defaultLag)}
	if d.link, err = o.link(ctx, s.Join); err != nil {
		return nil, err
	}
	if len(d.table.Key) == 0 || !includes(d.table.Key, d.other) {
		return nil, fmt.Errorf("they name only the declared key of %s, which does not lead to the entity's rows", d.table.Name)
	}
	width := d.clientWidth()
	for _, name := range d.table.Key {
		f, err := d.table.field(name)
		if err != nil {
			return nil, err
		}
		if k := f.Type.Kind; d.table.Lengths[name] == 0 || slices.Contains([]record.Kind{record.Int32, record.Int64, record.Decimal, record.Float, record.DecFloat, record.Timestamp}, k) {
			return nil, fmt.Errorf("how they spell %s of %s, a %s, is not known; choose another `capture`", name, d.table.Name, f.SourceType)
		}
		d.key, width = append(d.key, f), width+d.table.Lengths[name]
	}
	if d.headers, err = o.siblingQuery(ctx, documentHeaders, "OBJECTCLAS", "OBJECTID", "CHANGENR"); err != nil {
		return nil, err
	}
	if d.written, err = d.headers.Table.stamp(documentDate, documentTime); err != nil {
		return nil, err
	}
	if d.items, err = o.siblingQuery(ctx, documentItems, "TABKEY", "TABNAME", "OBJECTCLAS", "OBJECTID", "CHANGENR"); err != nil {
		return nil, err
	}
	_, name := splitName(d.table.Name)
	d.items.Where, d.document = equals(d.items.Columns[1], strings.ToUpper(name)), d.items.Columns[2:5]
	if width > tabkeyWidth {
		d.long = new(Query)
		*d.long, err = o.siblingQuery(ctx, longKeys, "KEYGUID", "TABKEY")
	}
	return d, err
}

func (o *object) siblingQuery(ctx context.Context, name string, columns ...string) (Query, error) {
	t, err := o.sibling(ctx, name)
	if err == nil {
		columns, err = t.names(columns...)
	}
	if err != nil {
		return Query{}, err
	}
	return o.lookup(t, columns...), nil
}

func equals(column, value string) *filter.Expr {
	return &filter.Expr{Op: filter.Eq, Column: column, Value: value, Quoted: true}
}

func (d *documents) clientWidth() int {
	if d.table.Client == "" {
		return 0
	}
	return clientWidth
}

func (d *documents) start(context.Context, *round) error { return nil }

func (d *documents) since(from moment) Query {
	q := d.headers
	q.Where = allOf(equals(q.Columns[0], d.class), d.written.since(from))
	return q
}

// changes asks CDPOS by its header's whole key, since it may be a cluster table.
func (d *documents) changes(ctx context.Context, r *round) error {
	unknown := 0
	err := r.each(ctx, d.since(r.window(d.lag)), func(headers Page) error {
		q := d.items
		q.Match = &Match{d.document, headers.Rows.leading(len(d.document))}
		return r.each(ctx, q, func(items Page) error {
			tabkeys, err := d.expand(ctx, r, distinct(items.Rows.leading(1)))
			if err != nil {
				return err
			}
			var keys [][]string
			for _, tabkey := range tabkeys {
				if cells, ok := d.cut(tabkey[0]); ok {
					keys = append(keys, cells)
				} else {
					unknown++
				}
			}
			return r.reread(ctx, d.link, keys)
		})
	})
	if unknown > 0 {
		r.Warn(fmt.Sprintf("%d change documents name a key of %s that cannot be made out; only a reconcile finds their changes", unknown, d.table.Name))
	}
	return err
}

// expand replaces each GUID by the key that it stands for, or by nothing where that is not found.
func (d *documents) expand(ctx context.Context, r *round, tabkeys [][]string) ([][]string, error) {
	if d.long == nil {
		return tabkeys, nil
	}
	q, long := *d.long, map[string]string{}
	q.Match = &Match{q.Columns[:1], slices.DeleteFunc(slices.Clone(tabkeys), func(cells []string) bool { return !guid().MatchString(cells[0]) })}
	err := r.each(ctx, q, func(p Page) error {
		for _, cells := range p.Rows.leading(2) {
			long[cells[0]] = cells[1]
		}
		return nil
	})
	for _, cells := range tabkeys {
		if guid().MatchString(cells[0]) {
			cells[0] = long[cells[0]]
		}
	}
	return tabkeys, err
}

// cut returns the cells of a TABKEY that the link leads from. The client is passed over, since it may be blank.
func (d *documents) cut(tabkey string) (cells []string, ok bool) {
	rest := utf16.Encode([]rune(tabkey))
	take := func(n int) string {
		cell := rest[:min(n, len(rest))]
		rest = rest[len(cell):]
		return strings.TrimRight(string(utf16.Decode(cell)), " ")
	}
	take(d.clientWidth())
	cells, ok = make([]string, len(d.other)), tabkey != ""
	for _, f := range d.key {
		cell := take(d.table.Lengths[f.Name])
		if at := slices.Index(d.other, f.Name); at >= 0 {
			cells[at], ok = cell, ok && (f.Type.Kind != record.Binary || hexBytes().MatchString(cell))
		}
	}
	return cells, ok && take(len(rest)) == ""
}

func (d *documents) check(ctx context.Context, o *object) []source.Finding {
	const check = source.ByChangeDocuments
	q := d.items
	q.Where = allOf(equals(d.document[0], d.class), q.Where)
	some, err := o.head(ctx, q, 1)
	var now time.Time
	if err == nil {
		now, err = o.reader.Now(ctx)
	}
	if err == nil {
		_, err = o.head(ctx, d.since(momentOf(now.Add(-d.lag))), 1)
	}
	if err == nil && len(some) == 0 {
		return []source.Finding{source.Unsure(check, fmt.Sprintf("no change document of class %s names %s yet; see that the class is right", d.class, d.table.Name))}
	}
	return []source.Finding{source.Judge(check, fmt.Sprintf("class %s has some for %s; what SAP does not document comes with a watermark or a reconcile", d.class, d.table.Name), err, "")}
}
