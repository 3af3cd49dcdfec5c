package odata

import (
	"errors"
	"net/url"
	"slices"
	"strconv"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source/odata/feed"
)

// maxOverlap is how many rows may go between two requests before a read fails.
const maxOverlap = 64

var offsetInLink = lazy.Regexp(`(?i)((?:^|&)(?:\$|%24)skip(?:token)?=)(\d+)(&|$)`)

// overlap guards a read whose pages a service cuts by counting rows. A row that
// is deleted or inserted meanwhile shifts all after it, so that one is missed or
// comes twice. So each page starts a few rows early, and must meet the one before.
type overlap struct {
	// key holds the names of the key's properties. Without any, nothing is guarded.
	key []string
	// before and now hold the keys of the last page and of this one.
	before, now  map[string]bool
	offset, rows int
	early, met   bool
	scratch      []byte
}

// repeats tells whether a row was on the page before.
func (o *overlap) repeats(row []byte) bool {
	// A service that does not page sends all rows at once, and they must not be remembered.
	const maxPage = 100_000
	if o.rows++; o.rows > maxPage {
		o.key = nil
	}
	if o.key == nil {
		return false
	}
	if o.now == nil {
		o.now = map[string]bool{}
	}
	o.scratch = feed.AppendValues(o.scratch[:0], row, o.key)
	o.now[string(o.scratch)] = true
	known := o.early && o.before[string(o.scratch)]
	o.met = o.met || known
	return known
}

// end fails where a page has left a hole.
func (o *overlap) end() error {
	if o.early && !o.met {
		return errors.New("so many rows came or went between two pages that some may have been missed; the next round reads again")
	}
	return nil
}

// next returns where to ask for the page that a link leads to.
func (o *overlap) next(link *url.URL) *url.URL {
	end, back := o.offset+o.rows, min(o.rows/2, maxOverlap)
	match := offsetInLink().FindStringSubmatch(link.RawQuery)
	if match == nil || match[2] != strconv.Itoa(end) {
		o.key = nil // the link does not count rows
	}
	o.before, o.now, o.offset, o.rows, o.met = o.now, nil, end, 0, false
	if o.early = o.key != nil && back > 0; !o.early {
		return link
	}
	o.offset -= back
	early := *link
	early.RawQuery = offsetInLink().ReplaceAllString(link.RawQuery, "${1}"+strconv.Itoa(o.offset)+"${3}")
	return &early
}

// pagingKey returns the key for an overlap. ODP pages from its queue, and needs none.
func (e *entitySet) pagingKey(schema *record.Schema) (key []string) {
	for _, p := range e.Properties {
		if e.Tracked || p.Role != "" {
			return nil
		}
		if slices.Contains(schema.KeyNames(), p.Path) {
			key = append(key, p.Path)
		}
	}
	if len(key) < len(schema.Key) {
		return nil
	}
	return key
}
