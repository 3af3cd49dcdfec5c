package sapsim

import (
	"fmt"
	"slices"
	"time"
)

const (
	// keptTokens stands in for a real queue's retention time.
	keptTokens = 1000
	// unusedIndex is beyond any row, and still gives a key of ten digits.
	unusedIndex = 2_000_000_000
)

// deltaQueue is the subscription of the one user to an entity's ODP service.
// The server's lock guards it.
type deltaQueue struct {
	// changes is only appended to and cut from the front, so parts of it can be
	// read without the lock. The first one has the position trimmed.
	changes []change
	trimmed int
	tokens  []*deltaToken
}

// deltaToken stands for the changes from a position on.
type deltaToken struct {
	name     string
	created  time.Time
	position int
	initial  bool
	// next is the token that ended the latest delta from this one.
	next *deltaToken
}

// ExpireTokens makes all of the entity's delta and skip tokens unknown, and
// takes them out of DeltaLinksOf. The subscription stays.
func (e *Entity) ExpireTokens() {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	e.extractions = nil
	if e.queue != nil {
		e.queue = &deltaQueue{}
	}
}

// RewindTokens acts as a client refresh from an older copy: only the oldest
// delta token is left. If that is also the newest, one from the day before
// takes its place. The rows stay, and without a token nothing happens.
func (e *Entity) RewindTokens() {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	if e.queue == nil || len(e.queue.tokens) == 0 {
		return
	}
	oldest := *e.queue.tokens[0]
	oldest.next = nil
	if len(e.queue.tokens) == 1 {
		oldest.created = oldest.created.AddDate(0, 0, -1)
		oldest.name = stampName(oldest.created)
	}
	e.queue.tokens, e.extractions = []*deltaToken{&oldest}, nil
}

// DropODataSubscription ends the entity's subscription, and with it its tokens,
// as TerminateDeltasFor does. It reports whether there was one.
func (e *Entity) DropODataSubscription() bool {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	existed := e.queue != nil
	e.queue = nil
	return existed
}

// ForeignInitialLoad is a tracked load by another tool with the same user. It
// cancels the subscription, so that only its own token is listed and accepted.
// It does not count in [Server.FullReads], and does nothing to an entity
// without change tracking.
func (e *Entity) ForeignInitialLoad() {
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	if !e.noChangeCapture && !e.noExtraction {
		e.startTracking()
	}
}

// startTracking replaces any subscription, and returns the new one's token.
func (e *Entity) startTracking() *deltaToken {
	e.queue = &deltaQueue{}
	t := e.queue.issue(e.server)
	t.initial = true
	return t
}

// newStamp returns a name in the form of a delta token, and the time in it.
// Each is at least a second after the last, so that CreatedAt orders tokens.
func (s *Server) newStamp() (string, time.Time) {
	at := time.Now().UTC().Truncate(time.Second)
	if !at.After(s.odata.lastStamp) {
		at = s.odata.lastStamp.Add(time.Second)
	}
	s.odata.lastStamp = at
	return stampName(at), at
}

func stampName(at time.Time) string {
	return fmt.Sprintf("D%s_%06d000", at.Format(stampLayout), mix(uint64(at.Unix()))%100)
}

// issue makes a token for the changes to come.
func (q *deltaQueue) issue(s *Server) *deltaToken {
	t := &deltaToken{position: q.trimmed + len(q.changes)}
	t.name, t.created = s.newStamp()
	q.tokens = newest(append(q.tokens, t), keptTokens)
	oldest := q.tokens[0].position
	q.changes, q.trimmed = q.changes[oldest-q.trimmed:], oldest
	return t
}

// token returns nil for an unknown name, also if q is nil.
func (q *deltaQueue) token(name string) *deltaToken {
	if q != nil {
		for _, t := range q.tokens {
			if t.name == name {
				return t
			}
		}
	}
	return nil
}

// delta returns the rows after a token, and the token that follows them.
func (q *deltaQueue) delta(s *Server, from *deltaToken, switches ODataSwitches) ([]change, *deltaToken) {
	changes := q.changes[from.position-q.trimmed:]
	switch {
	case from.next != nil && switches.RepeatGivesSameRows:
		changes = changes[:from.next.position-from.position]
	case len(changes) == 0 && !switches.EmptyDeltaAdvancesToken:
		return nil, from
	default:
		from.next = q.issue(s)
	}
	return deltaRows(changes, switches), from.next
}

// deltaRows turns changes into the rows that report them.
func deltaRows(changes []change, switches ODataSwitches) (rows []change) {
	if switches.KeyOnce {
		changes = lastOfEachKey(changes)
	}
	if switches.UnknownDeletes && len(changes) > 0 {
		rows = append(rows, change{unusedIndex, gone, deleted})
	}
	for _, ch := range changes {
		switch old := (change{ch.index, ch.version - 1, superseded}); {
		case ch.operation == updated && switches.OldImagesLast:
			rows = append(rows, ch, old)
		case ch.operation == updated && switches.OldImages:
			rows = append(rows, old, ch)
		default:
			rows = append(rows, ch)
		}
	}
	return rows
}

func lastOfEachKey(changes []change) (last []change) {
	seen := map[int]bool{}
	for _, ch := range slices.Backward(changes) {
		if !seen[ch.index] {
			seen[ch.index], last = true, append(last, ch)
		}
	}
	slices.Reverse(last)
	return last
}

// queueColumns returns a row's ODQ_CHANGEMODE and ODQ_ENTITYCNTR.
func (op operation) queueColumns(switches ODataSwitches) (mode, counter string) {
	switch {
	case op == loaded:
		return "", "0"
	case op == superseded:
		return "U", "-1"
	case op == inserted && switches.InsertsAsC:
		return "C", "1"
	case op == deleted || op == archived:
		mode, counter = "D", "-1"
	default:
		mode, counter = "U", "1"
	}
	if switches.ZeroCounters {
		counter = "0"
	}
	return mode, counter
}
