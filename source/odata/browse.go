package odata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// browsePatience is the longest wait of a command that a person waits for.
const browsePatience = 5 * time.Minute

// schema returns the set's columns and key.
func (e *entitySet) schema(settings source.Settings) (*record.Schema, error) {
	schema, err := feed.Decoder{Settings: settings}.Schema(e.Context)
	if errors.Is(err, source.ErrNoKey) && slices.ContainsFunc(e.declared, func(p property) bool { return p.inKey }) {
		return nil, fmt.Errorf("the service's key holds measures, which change, so %w", err)
	}
	return schema, err
}

// rowBytes returns about the most bytes that a row takes in JSON.
func (e *entitySet) rowBytes() int {
	const metadataBytes, valueBytes, longText = 256, 24, 256
	n := metadataBytes
	for _, p := range e.Properties {
		n += len(p.Path) + len(`"":"",`) + min(cmp.Or(p.MaxLength, valueBytes), longText)
	}
	return n
}

// service is one in Gateway's catalogue.
type service struct{ ServiceURL, Description string }

// catalogue returns the services below the configured folder, by their names there.
func (s *session) catalogue(ctx context.Context) (names []string, texts map[string]string, err error) {
	all, err := collect[service](ctx, s, s.catalogueAddress())
	texts = map[string]string{}
	for _, entry := range all {
		// Behind a proxy only the end of the path is the same.
		if u, err := url.Parse(entry.ServiceURL); err == nil {
			if folder, name := path.Split(path.Clean(u.Path)); strings.EqualFold(path.Base(folder), path.Base(s.root.Path)) {
				names, texts[name] = append(names, name), entry.Description
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), texts, err
}

func (c *Connection) catalogueAddress(options ...string) *url.URL {
	return c.jsonAddress(path.Join(c.root.Path, "../iwfnd/catalogservice;v=2/ServiceCollection"), options...)
}

// Search implements [source.System]. The pattern is for services, or is SERVICE/SET.
func (c *Connection) Search(ctx context.Context, pattern source.Pattern, limit int) (found []source.Object, err error) {
	servicePattern, setPattern, both := strings.Cut(string(pattern), "/")
	serviceMatches, setMatches := source.Pattern(servicePattern).Matcher(), source.Pattern(setPattern).Matcher()
	err = c.visit(ctx, browsePatience, func(s *session) (err error) {
		services, texts, named := []string{servicePattern}, map[string]string{}, both && !strings.ContainsAny(servicePattern, "*%")
		if !named {
			if services, texts, err = s.catalogue(ctx); err != nil {
				return fmt.Errorf("%w; without Gateway's catalogue, search one service, as in 'ZORDERS_SRV/*'", err)
			}
		}
		for _, service := range services {
			at, ok := s.servicePath(service)
			if !ok || len(found) >= limit || !serviceMatches(service) {
				continue
			}
			m, err := s.metadata(ctx, at)
			if !named && hasStatus(err, http.StatusForbidden, http.StatusNotFound, http.StatusInternalServerError) {
				found = append(found, source.Object{Name: service + "/", Text: texts[service], Note: "cannot be opened: " + errors.Unwrap(err).Error()})
				continue
			} else if err != nil {
				return err
			}
			for _, set := range m.sets() {
				if setMatches(set.Name) && !strings.HasPrefix(set.Name, "DeltaLinksOf") {
					found = append(found, m.object(service, set, texts[service]))
				}
			}
		}
		return nil
	})
	return found[:min(len(found), limit)], err
}

func (m *metadata) object(service string, set declaredSet, serviceText string) source.Object {
	o := source.Object{Name: service + "/" + set.Name, Note: "needs capture: compare"}
	o.Text = cmp.Or(set.Label, cmp.Or(m.structure(set.EntityType), &structure{}).Label, serviceText)
	if set.Tracked {
		o.Note = "tracks changes"
	}
	return o
}

// Describe implements [source.System].
func (c *Connection) Describe(ctx context.Context, settings source.Settings) (fields []source.Field, err error) {
	err = c.visit(ctx, browsePatience, func(s *session) error {
		set, err := s.entitySet(ctx, settings.Object)
		if err == nil {
			fields, err = set.fields(settings)
		}
		return err
	})
	return fields, err
}

func (e *entitySet) fields(settings source.Settings) (fields []source.Field, err error) {
	settings.NoKey = true
	schema, err := e.schema(settings)
	for i := 0; err == nil && i < len(e.Properties); i++ {
		if p, declared := e.Properties[i], e.declared[i]; p.Role == "" {
			fields = append(fields, source.Field{
				Column: schema.Columns[len(fields)], Key: slices.Contains(e.Key, p.Name()), SourceType: p.TypeName(),
				Text: cmp.Or(declared.Label, declared.Hint), Unit: feed.Property{Path: declared.Unit}.Name(),
			})
		}
	}
	return fields, err
}

// Preview implements [source.System].
func (c *Connection) Preview(ctx context.Context, settings source.Settings, limit int) (rows *record.Batch, err error) {
	err = c.visit(ctx, browsePatience, func(s *session) error {
		set, err := s.entitySet(ctx, settings.Object)
		if err == nil {
			rows, err = s.preview(ctx, set, settings, limit)
		}
		return err
	})
	return rows, err
}

// preview asks for no paging and no tracking, so that nothing stays in SAP's queue.
func (s *session) preview(ctx context.Context, set *entitySet, settings source.Settings, limit int) (*record.Batch, error) {
	var cutter feed.Cutter
	errEnough := errors.New("the service ignores $top")
	_, err := s.pages(ctx, query{url: s.jsonAddress(set.path(""), fmt.Sprint("$top=", limit)), row: func(row []byte) error {
		if limit--; limit < 0 {
			return errEnough
		}
		cutter.Add(row)
		return nil
	}})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	p := source.Package{Data: cutter.Cut()}
	if p.Context, err = json.Marshal(set.Context); err != nil {
		return nil, err
	}
	settings.NoKey = true
	decoded, err := feed.Decoder{Settings: settings}.Decode(p, &record.Schema{})
	return decoded.Rows, err
}
