package sapsim

import (
	"fmt"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	unlimited       = math.MaxInt
	gatewayPageRows = 25

	preferTracking = "odata.track-changes"
	preferPageSize = "odata.maxpagesize="
)

// servePage answers a request for rows of an entity.
func (x *exchange) servePage(req pageRequest) *gatewayError {
	if refusal := x.readOptions(&req); refusal != nil {
		return refusal
	}
	fault, onPage := x.server.nextPage()
	if x.turnAway(fault) {
		return nil
	}
	page, refusal := x.server.cutPage(req, x.switches)
	if refusal != nil {
		return refusal
	}
	if delay := x.switches.SlowFirstReply; delay > 0 && page.own == "" {
		select {
		case <-time.After(delay):
		case <-x.r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	if onPage != nil {
		onPage()
	}
	f := feed{
		entitySet: req.mainSet(x.switches), root: x.origin() + req.path(),
		rows: req.cells(page.rows, x.switches), count: page.count,
	}
	f.relation, f.link = x.linkAfter(req.service, page, fault == LoopingLink)
	x.confirmPreferences(req, page)
	x.deliver(x.feedBody(f, x.wantsJSON() && fault != Atom), fault)
	return nil
}

// readOptions completes req from the query and the Prefer header. A page's size
// comes from its own request, so a later page without the header has all the rest.
func (x *exchange) readOptions(req *pageRequest) *gatewayError {
	req.skipToken, req.size, req.top = x.query.Get("$skiptoken"), unlimited, unlimited
	if x.query.Has("$top") {
		top, err := strconv.Atoi(x.query.Get("$top"))
		if err != nil || top < 0 {
			return badRequest(http.StatusBadRequest, "$top is not a number of rows")
		}
		req.top = top
	}
	if !req.odp {
		if x.switches.GatewayPaging {
			req.size = gatewayPageRows
		}
		return nil
	}
	for preference := range strings.SplitSeq(strings.Join(x.r.Header.Values("Prefer"), ","), ",") {
		preference = strings.TrimSpace(preference)
		if preference == preferTracking {
			req.track = req.tracksChanges() && !x.switches.IgnoresTracking
		} else if text, ok := strings.CutPrefix(preference, preferPageSize); ok {
			if size, err := strconv.Atoi(text); err == nil && size > 0 {
				req.size = size
			}
		}
	}
	return nil
}

func (x *exchange) confirmPreferences(req pageRequest, page dataPage) {
	var applied []string
	if req.track && page.deltaToken != "" {
		applied = append(applied, preferTracking)
	}
	if req.odp && req.size != unlimited {
		applied = append(applied, fmt.Sprint(preferPageSize, req.size))
	}
	if len(applied) > 0 && !x.switches.NoPreferenceApplied {
		x.w.Header().Set("Preference-Applied", strings.Join(applied, ","))
	}
}

// linkAfter returns the link that ends a page. If it loops, it leads to the
// same page again.
func (x *exchange) linkAfter(svc service, page dataPage, loops bool) (relation, link string) {
	switch {
	case loops && page.own == "":
		return "next", x.origin() + x.r.URL.RequestURI()
	case loops:
		return "next", x.link(svc, svc.set, "$skiptoken="+page.own)
	case page.next != "":
		return "next", x.link(svc, svc.set, "$skiptoken="+page.next)
	case page.deltaToken == "" || x.switches.NoDeltaLink:
		return "", ""
	}
	relation = "delta"
	if x.switches.DeltaLinkAsNext {
		relation = "next"
	}
	if x.switches.DeltaLinkAsNavigation {
		return relation, x.link(svc, deltaLinksOf+svc.set+"('"+page.deltaToken+"')/"+changesAfter)
	}
	return relation, x.link(svc, svc.set, "!deltatoken='"+page.deltaToken+"'")
}

func (x *exchange) link(svc service, resource string, options ...string) string {
	if !x.switches.ForeignHostLinks {
		options = append([]string{"sap-client=" + Client}, options...)
		if x.wantsJSON() {
			options = append([]string{"$format=json"}, options...)
		}
	}
	if !x.switches.RelativeLinks {
		resource = x.origin() + svc.path() + resource
	}
	return strings.TrimSuffix(resource+"?"+strings.Join(options, "&"), "?")
}

// cells yields each row's values for the properties of the main set, in buffers
// that it reuses.
func (svc service) cells(rows backlog, switches ODataSwitches) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		r := svc.entity.newRow(svc.columns)
		var cells [][]byte
		var text []byte
		for ch := range rows.all() {
			r.fill(ch)
			cells, text = append(cells[:0], r.cells...), text[:0]
			for i, stored := range r.cells {
				if currency := r.currency(i); currency != nil {
					start := len(text)
					text = appendScaledAmount(text, stored, currency)
					cells[i] = text[start:]
				}
			}
			if svc.hasQueueColumns() {
				mode, counter := ch.operation.queueColumns(switches)
				start := len(text)
				text = append(append(text, mode...), counter...)
				cells = append(cells, text[start:start+len(mode)], text[start+len(mode):])
			}
			if !yield(cells) {
				return
			}
		}
	}
}
