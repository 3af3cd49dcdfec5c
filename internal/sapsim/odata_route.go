package sapsim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// systemOptions are the query options with a $ that are not refused. As over
// RFC, a selection is accepted and ignored.
var systemOptions = []string{"$format", "$top", "$skiptoken", "$inlinecount", "$filter", "$select"}

// route answers a request that has logged on, or returns why it cannot.
func (x *exchange) route() *gatewayError {
	if x.r.Method != http.MethodGet {
		return badRequest(http.StatusMethodNotAllowed, "Only GET is allowed")
	}
	for option := range x.query {
		if strings.HasPrefix(option, "$") && !slices.Contains(systemOptions, option) {
			return badRequest(http.StatusBadRequest, "Query option "+option+" is not supported")
		}
	}
	// The escaped path, because an escaped ;v=2 is not recognised.
	if strings.EqualFold(x.r.URL.EscapedPath(), cataloguePath+catalogueSet) {
		return x.serveCatalogue()
	}
	path, ok := strings.CutPrefix(x.r.URL.Path, servicesPath+"/")
	if !ok {
		return unknownResource(x.r.URL.Path)
	}
	name, resource, _ := strings.Cut(path, "/")
	for _, svc := range x.server.services() {
		if strings.EqualFold(svc.name, name) && !x.switches.InactiveService {
			return x.serveResource(svc, resource)
		}
	}
	return inactiveService(name)
}

func (x *exchange) serveResource(svc service, resource string) *gatewayError {
	e, s := svc.entity, x.server
	token, navigates := svc.tokenInPath(resource)
	switch {
	case resource == "$metadata":
		x.send(http.StatusOK, xmlDocument(svc.metadata(x.switches)))
	case resource == svc.set:
		token, isDelta := x.query["!deltatoken"]
		if isDelta {
			return x.servePage(pageRequest{service: svc, isDelta: true, deltaToken: strings.Trim(token[0], "'")})
		}
		return x.servePage(pageRequest{service: svc})
	case !svc.tracksChanges():
		return unknownResource(resource)
	case navigates:
		return x.servePage(pageRequest{service: svc, isDelta: true, deltaToken: token})
	case resource == deltaLinksOf+svc.set:
		x.sendList(svc.path(), svc.deltaLinks(), e.listTokens())
	case resource == subscribedTo.prefix+svc.set:
		x.sendFlag(svc, subscribedTo, read(s, &e.queue) != nil)
	case resource == terminateDeltasFor.prefix+svc.set:
		// What a real system says when it has nothing to end is not known.
		x.sendFlag(svc, terminateDeltasFor, e.DropODataSubscription())
	default:
		return unknownResource(resource)
	}
	return nil
}

func (x *exchange) sendFlag(svc service, f flagFunction, value bool) {
	name, resultType := f.prefix+svc.set, svc.name+"."+f.resultType
	if x.wantsJSON() {
		x.send(http.StatusOK, x.jsonDocument(fixedText(
			fmt.Sprintf(`{"d":{%q:{"__metadata":{"type":%q},%q:%t}}}`, name, resultType, f.flag, value))))
		return
	}
	x.send(http.StatusOK, xmlDocument(fmt.Sprintf(`<d:%s xmlns:d=%q xmlns:m=%q m:type=%q><d:%s>%t</d:%[5]s></d:%[1]s>`,
		name, dataSchema, metaSchema, resultType, f.flag, value)))
}

func (x *exchange) serveCatalogue() *gatewayError {
	if x.switches.NoCatalog {
		return badRequest(http.StatusForbidden, "No authorization to read the catalog")
	}
	var rows [][][]byte
	for _, svc := range x.server.services() {
		rows = append(rows, cellsOf(svc.name+"_0001", svc.name, svc.name, svc.entity.description,
			x.origin()+strings.TrimSuffix(svc.path(), "/")))
	}
	x.sendList(cataloguePath, catalogue(), rows)
	return nil
}

// sendList sends a feed that is never paged.
func (x *exchange) sendList(rootPath string, set entitySet, rows [][][]byte) {
	f := feed{entitySet: set, root: x.origin() + rootPath, rows: slices.Values(rows), count: len(rows)}
	x.send(http.StatusOK, x.feedBody(f, x.wantsJSON()))
}

func cellsOf(texts ...string) [][]byte {
	cells := make([][]byte, len(texts))
	for i, text := range texts {
		cells[i] = []byte(text)
	}
	return cells
}

// listTokens returns the rows of DeltaLinksOf, oldest first.
func (e *Entity) listTokens() (rows [][][]byte) {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	if e.queue == nil {
		return nil
	}
	for _, t := range e.queue.tokens {
		rows = append(rows, cellsOf(t.name, t.created.Format(stampLayout), strconv.FormatBool(t.initial)))
	}
	return rows
}
