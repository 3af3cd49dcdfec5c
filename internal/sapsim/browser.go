package sapsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// previewLimit is the number of rows in a preview without $top.
const previewLimit = 1000

func (s *Server) entitiesByName() []*Entity {
	return slices.SortedFunc(maps.Values(s.entities), func(a, b *Entity) int { return strings.Compare(a.name, b.name) })
}

// objectPath is the view's place in the tree of components.
func (v view) objectPath() string {
	if strings.HasPrefix(v.name, "Z") {
		return "/CDS/TMP/" + v.name
	}
	return "/CDS/SD/SLS/" + v.name
}

// browseRow describes what is at a path. The OBJECTTYPE of a folder is a guess.
func browseRow(at string) values {
	row := values{"OBJECTNAME": path.Base(at), "OBJECTTYPE": "FOLDER", "OBJECTPATH": at, "OBJECTPARENT": path.Dir(at)}
	for key := range strings.FieldsSeq(`OBJECTDESCR CONTFLAG TABART CONTENTTYPE DATACLASS PACKAGE PACKAGEDESCR CLIDEP
		COMPONENT_ID COMPONENT COMPDESCR CDS_PUBLISHED CDS_TYPE BASETABLE LASTCHANGE`) {
		row[key] = ""
	}
	return row
}

func (v view) browseRow(switches Switches) values {
	row := browseRow(v.objectPath())
	row["OBJECTTYPE"], row["OBJECTDESCR"] = "CDS", v.description
	row["CDS_PUBLISHED"] = flag(!v.unreleased && !switches.BlankPublished)
	return row
}

// datasetBrowse lists one folder. With $search, it keeps the entities that match
// and the folders that lead to one.
func (c *session) datasetBrowse(in Arguments) (Arguments, error) {
	folder, search := strings.TrimSuffix(in.Scalars["IV_PATH"], "/")+"/", browserParameter(in, "$search")
	if search == "" || c.switches.IgnoresSearch {
		search = "%"
	}
	pattern, err := regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(search), "%", ".*") + "$")
	if err != nil {
		return Arguments{}, err
	}
	children, exists := map[string]values{}, false
	for _, root := range []string{"/TABLES", "/VIEWS", "/ODP_BW", "/ODP_SAPI"} {
		exists = exists || folder == root+"/"
		if folder == "/" && search == "%" {
			children[root] = browseRow(root)
		}
	}
	for _, e := range c.server.entities {
		below, inside := strings.CutPrefix(e.objectPath(), folder)
		exists = exists || inside
		switch next, _, deeper := strings.Cut(below, "/"); {
		case !inside || !pattern.MatchString(e.name):
		case deeper:
			children[folder+next] = browseRow(folder + next)
		default:
			children[folder+next] = e.browseRow(c.switches)
		}
	}
	if !exists {
		return notFound(in), nil
	}
	var rows []json.RawMessage
	for _, at := range slices.Sorted(maps.Keys(children)) {
		row, err := json.Marshal(children[at])
		if err != nil {
			return Arguments{}, err
		}
		rows = append(rows, row)
	}
	return c.list(rows), nil
}

// datasetPreview answers in shapes of its own: those of a real system are not known.
func (c *session) datasetPreview(in Arguments) (Arguments, error) {
	entity, refusal := c.browsedEntity(in)
	if entity == nil {
		return refusal, nil
	}
	top, _ := strconv.Atoi(browserParameter(in, "$top"))
	if top <= 0 {
		top = previewLimit
	}
	var rows []json.RawMessage
	r := entity.newRow(entity.columns())
	columns := definedColumns(r.columns, c.switches)
	for first := range entity.scan(true, top) {
		for _, ch := range first {
			r.fill(ch)
			cells := r.cells
			if c.switches.ClientInDefinition {
				cells = append([][]byte{[]byte(Client)}, cells...)
			}
			rows = append(rows, previewRow(columns, cells, c.switches.PreviewAsArrays))
		}
		break
	}
	return c.list(rows), nil
}

func previewRow(columns []Column, cells [][]byte, asArray bool) []byte {
	var members []string
	for i, cell := range cells {
		member := `"` + string(appendJSONText(nil, cell, false)) + `"`
		if !asArray {
			member = strconv.Quote(strings.ToUpper(columns[i].Name)) + ":" + member
		}
		members = append(members, member)
	}
	if asArray {
		return []byte("[" + strings.Join(members, ",") + "]")
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// browsedEntity returns the entity at IV_PATH, or nil and the answer.
func (c *session) browsedEntity(in Arguments) (*Entity, Arguments) {
	at := in.Scalars["IV_PATH"]
	e := c.server.Entity(path.Base(at))
	switch {
	case e == nil || path.Dir(at) != "/CDS" && path.Dir(at) != path.Dir(e.objectPath()):
		return nil, notFound(in)
	case c.switches.denies(e):
		return nil, browserAnswer(http.StatusForbidden, "No authorization for object "+at, nil)
	}
	return e, Arguments{}
}

func browserParameter(in Arguments, name string) string {
	for _, pair := range in.Tables["IT_PARAMETERS"] {
		if pair["NAME"] == name {
			return pair["VALUE"]
		}
	}
	return ""
}

func (c *session) list(items []json.RawMessage) Arguments {
	document := []byte("[")
	for i, item := range items {
		if i > 0 {
			document = append(document, ',')
		}
		document = append(document, item...)
	}
	document = append(document, ']')
	if c.switches.WrappedDefinition {
		document = fmt.Appendf(nil, `{"RESULT":{"COUNT":%d,"ARRAY":%s}}`, len(items), document)
	}
	return browserAnswer(http.StatusOK, "OK", document)
}

func notFound(in Arguments) Arguments {
	return browserAnswer(http.StatusNotFound, "Object "+in.Scalars["IV_PATH"]+" not found", nil)
}

func browserAnswer(status int, text string, document []byte) Arguments {
	return Arguments{Scalars: values{"EV_HTTP_STATUS": strconv.Itoa(status), "EV_STATUS": text, "EV_RESULT_JSON": string(document)}}
}
