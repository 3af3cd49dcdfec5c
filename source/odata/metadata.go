package odata

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

const (
	maxMetadataSize = 64 << 20
	maxProperties   = 10_000
	// maxNesting ends types that hold or extend themselves.
	maxNesting = 16
)

// metadata is a service's $metadata.
type metadata struct {
	XMLName xml.Name `xml:"Edmx"`
	Version string   `xml:",attr"`
	Schemas []struct {
		Namespace    string        `xml:",attr"`
		Alias        string        `xml:",attr"`
		EntityTypes  []structure   `xml:"EntityType"`
		ComplexTypes []structure   `xml:"ComplexType"`
		Sets         []declaredSet `xml:"EntityContainer>EntitySet"`
	} `xml:"DataServices>Schema"`
}

type declaredSet struct {
	Name       string `xml:",attr"`
	EntityType string `xml:",attr"`
	Label      string `xml:"label,attr"`
	Tracked    bool   `xml:"change-tracking,attr"`
}

// structure is an entity type or a complex type.
type structure struct {
	Name     string `xml:",attr"`
	BaseType string `xml:",attr"`
	Label    string `xml:"label,attr"`
	Key      []struct {
		Name string `xml:",attr"`
	} `xml:"Key>PropertyRef"`
	Properties []property `xml:"Property"`
}

type property struct {
	Name       string `xml:",attr"`
	Type       string `xml:",attr"`
	Precision  string `xml:",attr"`
	Scale      string `xml:",attr"`
	MaxLength  string `xml:",attr"`
	Label      string `xml:"label,attr"`
	Hint       string `xml:"quickinfo,attr"`
	Unit       string `xml:"unit,attr"`
	Semantics  string `xml:"semantics,attr"`
	Display    string `xml:"display-format,attr"`
	Filterable string `xml:"filterable,attr"`
	Aggregate  string `xml:"aggregation-role,attr"`

	inKey bool
}

// entitySet is all that reading a set needs.
type entitySet struct {
	feed.Context
	declaredSet
	// service is the path of its service.
	service string
	// declared is beside Properties.
	declared []property
}

func (e *entitySet) path(prefix string) string { return path.Join(e.service, prefix+e.Name) }

func (s *session) metadata(ctx context.Context, service string) (m *metadata, err error) {
	err = s.get(ctx, s.address(path.Join(service, "$metadata")), http.Header{"Accept": {"application/xml"}}, func(body *bufio.Reader) error {
		m, err = parseMetadata(body)
		return err
	})
	return m, err
}

func parseMetadata(body *bufio.Reader) (*metadata, error) {
	start, _ := body.Peek(failureSize)
	start = bytes.Clone(start)
	m, limited := &metadata{}, &io.LimitedReader{R: body, N: maxMetadataSize}
	switch err := xml.NewDecoder(limited).Decode(m); {
	case limited.N == 0:
		return nil, fmt.Errorf("the reply has over %d MiB", maxMetadataSize>>20)
	case err != nil && m.XMLName.Local == "" && passwordField().Match(start):
		return nil, fmt.Errorf("%w: it answers with %s, which asks for a password", source.ErrLogonRefused, describeBody(start))
	case err != nil && m.XMLName.Local == "":
		return nil, fmt.Errorf("the reply is not $metadata but %s; check `url` and `object`, and whether a logon page stands before the service", cmp.Or(describeBody(start), "empty"))
	case err != nil:
		return nil, fmt.Errorf("the reply is cut off or cannot be read: %w", err)
	case strings.HasPrefix(m.Version, "4"):
		return nil, errors.New("the service is OData v4, and only v2 can be read")
	}
	return m, nil
}

func (m *metadata) sets() (all []declaredSet) {
	for _, schema := range m.Schemas {
		all = append(all, schema.Sets...)
	}
	return all
}

func (m *metadata) structure(name string) *structure {
	for _, schema := range m.Schemas {
		for _, types := range [][]structure{schema.EntityTypes, schema.ComplexTypes} {
			for i, s := range types {
				if name == schema.Namespace+"."+s.Name || name == schema.Alias+"."+s.Name {
					return &types[i]
				}
			}
		}
	}
	return nil
}

// flatten appends a type's properties, named by their paths. seen counts the
// complex ones too, since types that end in nothing can multiply without adding any.
func (m *metadata) flatten(all []property, typeName, prefix string, depth int, seen *int) (_ []property, err error) {
	s := m.structure(typeName)
	if s == nil {
		return nil, fmt.Errorf("$metadata lacks the type %s", typeName)
	}
	switch *seen += len(s.Properties); {
	case depth > maxNesting || *seen > maxProperties:
		return nil, fmt.Errorf("the type %s holds itself, or has over %d properties", typeName, maxProperties)
	case s.BaseType != "":
		all, err = m.flatten(all, s.BaseType, prefix, depth+1, seen)
	}
	for i := 0; err == nil && i < len(s.Properties); i++ {
		p := s.Properties[i]
		if p.Name = prefix + p.Name; !strings.HasPrefix(p.Type, "Edm.") {
			all, err = m.flatten(all, p.Type, p.Name+"/", depth+1, seen)
			continue
		}
		if p.Unit != "" {
			p.Unit = prefix + p.Unit
		}
		all = append(all, p)
	}
	for _, key := range s.Key {
		for i := range all {
			all[i].inKey = all[i].inKey || all[i].Name == prefix+key.Name
		}
	}
	return all, err
}

// entitySet finds a set by its name, which may be in another case.
func (m *metadata) entitySet(name string) (e *entitySet, err error) {
	var names []string
	for _, set := range m.sets() {
		if names = append(names, set.Name); set.Name == name || e == nil && strings.EqualFold(set.Name, name) {
			e = &entitySet{declaredSet: set}
		}
	}
	if e == nil {
		return nil, fmt.Errorf("the service has no entity set %q; it has %.500s", name, strings.Join(names, ", "))
	}
	if e.declared, err = m.flatten(nil, e.EntityType, "", 0, new(int)); err != nil {
		return nil, err
	}
	measuresInKey := false
	for _, p := range e.declared {
		typed := p.typed(e.declared)
		if e.Properties = append(e.Properties, typed); p.inKey && typed.Role == "" {
			e.Key = append(e.Key, typed.Name())
			measuresInKey = measuresInKey || p.Unit != "" || p.Aggregate == "measure"
		}
	}
	// With a measure in the key, a changed row would come as a second one.
	// A cube's key lists every property, and does not always mark its measures.
	isCube := len(e.Key) > 1 && len(e.Key) < len(e.declared) && !slices.ContainsFunc(e.declared, func(p property) bool { return !p.inKey })
	if measuresInKey || isCube {
		e.Key = nil
	}
	return e, nil
}

func (p property) typed(all []property) feed.Property {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // "Max" is as good as none
		return max(n, 0)
	}
	typed := feed.Property{
		Path: p.Name, Type: p.Type, Precision: number(p.Precision), Scale: number(p.Scale), MaxLength: number(p.MaxLength),
		DateOnly: strings.EqualFold(p.Display, "Date"),
	}
	if p.Unit != "" && slices.ContainsFunc(all, func(u property) bool { return u.Name == p.Unit && u.Semantics == "currency-code" }) {
		typed.Currency = p.Unit
	}
	switch {
	case p.Name == "ODQ_CHANGEMODE" || p.Semantics == string(feed.ChangeMode):
		typed.Role = feed.ChangeMode
	case p.Name == "ODQ_ENTITYCNTR" || p.Semantics == string(feed.Counter):
		typed.Role = feed.Counter
	}
	return typed
}

// entitySet reads the $metadata of an object.
func (s *session) entitySet(ctx context.Context, object string) (*entitySet, error) {
	named, err := s.locate(object)
	if err != nil {
		return nil, err
	}
	m, err := s.metadata(ctx, named.service)
	if err != nil {
		return nil, err
	}
	e, err := m.entitySet(named.Name)
	if err != nil {
		return nil, err
	}
	e.service = named.service
	return e, nil
}
