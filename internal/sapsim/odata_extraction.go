package sapsim

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// keptExtractions is how many of an entity's paged reads can be continued.
const keptExtractions = 16

// extraction is one load or delta, fixed at its first request. The server's
// lock guards it.
type extraction struct {
	id    string
	set   string
	count int
	// token follows the last page; it is nil for a plain read.
	token *deltaToken
	// pages holds what was left to send at the start of each page so far, so
	// that a page can be fetched twice. Whether a real one can is not known.
	pages []backlog
}

// backlog is the rest of a load or of a delta. A copy moves on its own.
type backlog struct {
	load    load
	changes []change
}

func (b *backlog) left() int { return b.load.left + len(b.changes) }

// first returns the first n rows.
func (b backlog) first(n int) backlog {
	b.load.left, b.changes = min(b.load.left, n), b.changes[:min(len(b.changes), n)]
	return b
}

// take removes up to n rows and returns them.
func (b *backlog) take(n int) (rows []change) {
	if b.load.left > 0 {
		return b.load.take(n)
	}
	n = min(n, len(b.changes))
	rows, b.changes = b.changes[:n], b.changes[n:]
	return rows
}

func (b backlog) all() iter.Seq[change] {
	return func(yield func(change) bool) {
		for rest := b; rest.left() > 0; {
			for _, ch := range rest.take(1024) {
				if !yield(ch) {
					return
				}
			}
		}
	}
}

// pageRequest is what a client asks of an entity set.
type pageRequest struct {
	service
	isDelta    bool
	deltaToken string
	skipToken  string
	track      bool
	// size limits the page and top the whole read; each may be unlimited.
	size, top int
}

// dataPage is the answer to a pageRequest.
type dataPage struct {
	rows  backlog
	count int
	// own and next are skip tokens: own is empty on the first page, and next on
	// the last.
	own, next string
	// deltaToken is empty for a plain read.
	deltaToken string
}

func (s *Server) cutPage(req pageRequest, switches ODataSwitches) (dataPage, *gatewayError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := req.entity
	ex, number := s.extractionFor(req, switches)
	if ex == nil {
		return dataPage{}, &gatewayError{
			cmp.Or(switches.ExpiredStatus, http.StatusBadRequest), "ZSIM/002", "Extraction failed",
			"Token " + cmp.Or(req.skipToken, req.deltaToken) + " is unknown or has expired",
		}
	}
	rest, size := ex.pages[number], req.size
	empty := switches.EmptyPages && size != unlimited && number%2 == 0
	if empty {
		size = 0
	}
	page := dataPage{rows: rest.first(size), count: ex.count, own: req.skipToken}
	if ex.token != nil {
		page.deltaToken = ex.token.name
	}
	if empty || rest.left() > size {
		rest.take(size)
		ex.pages = append(ex.pages[:number+1], rest)
		page.next = ex.skipToken(number + 1)
		if number == 0 {
			e.extractions = newest(append(e.extractions, ex), keptExtractions)
		}
	}
	return page, nil
}

func (ex *extraction) skipToken(page int) string { return fmt.Sprintf("%s_%010d", ex.id, page) }

// extractionFor starts or finds the request's extraction, and the number of its
// page. It returns nil for an unknown token.
func (s *Server) extractionFor(req pageRequest, switches ODataSwitches) (*extraction, int) {
	e := req.entity
	if req.skipToken != "" {
		return e.findExtraction(req.set, req.skipToken)
	}
	var rows backlog
	ex := &extraction{set: req.set}
	if req.isDelta {
		from := e.queue.token(req.deltaToken)
		if from == nil || !req.tracksChanges() {
			return nil, 0
		}
		rows.changes, ex.token = e.queue.delta(s, from, switches)
	} else {
		if req.top == unlimited {
			s.fullReads++
		}
		if req.track {
			ex.token = e.startTracking()
		}
		rows.load = *e.snapshot(false)
	}
	rows = rows.first(req.top)
	ex.id, _ = s.newStamp()
	ex.count, ex.pages = rows.left(), []backlog{rows}
	return ex, 0
}

func (e *Entity) findExtraction(set, skipToken string) (*extraction, int) {
	i := slices.IndexFunc(e.extractions, func(ex *extraction) bool {
		return ex.set == set && strings.HasPrefix(skipToken, ex.id+"_")
	})
	if i < 0 {
		return nil, 0
	}
	ex := e.extractions[i]
	number, err := strconv.Atoi(skipToken[len(ex.id)+1:])
	cancelled := ex.token != nil && e.queue.token(ex.token.name) == nil
	if err != nil || number < 1 || number >= len(ex.pages) || cancelled {
		return nil, 0
	}
	return ex, number
}
