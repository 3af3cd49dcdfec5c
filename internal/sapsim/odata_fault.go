package sapsim

import (
	"io"
	"net/http"
	"strconv"
)

// PageFault is what goes wrong with one data page: a reply with an entity's
// rows, from a load or a delta.
type PageFault int

// With HTMLError, HTMLLogon, Busy and Accepted the request has no effect. With
// the others its work is done, and any subscription or token is made.
const (
	// CutOff aborts a chunked reply half-way.
	CutOff PageFault = iota + 1
	// CutOffWithLength sends half of what its Content-Length announces.
	CutOffWithLength
	// CutOffCleanly sends half of the body as a complete HTTP reply.
	CutOffCleanly
	// HTMLError sends an HTML page with status 500.
	HTMLError
	// HTMLLogon sends a logon page with status 200.
	HTMLLogon
	// Atom sends Atom although JSON was asked for.
	Atom
	// LoopingLink sends a __next that leads to the same page again.
	LoopingLink
	// Busy sends 503 with Retry-After: 0.
	Busy
	// Accepted sends 202 with Retry-After: 0.
	Accepted
	// DropConnection closes the connection with no reply. On a connection that
	// it has used before, Go's HTTP client repeats such a request unasked.
	DropConnection
)

// FailPage lets skip requests for data pages pass, of any entity, and applies
// the fault to the one after. Faults for several pages can wait at once.
func (s *Server) FailPage(skip int, fault PageFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.odata.faults[s.odata.pages+skip] = fault
}

// OnPage calls hook before each data page is sent, when its rows are already
// fixed. The reply waits for hook, which may block and may use the server. Nil
// removes it.
func (s *Server) OnPage(hook func()) { write(s, &s.odata.onPage, hook) }

// nextPage counts a request for a data page.
func (s *Server) nextPage() (fault PageFault, hook func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fault = s.odata.faults[s.odata.pages]
	delete(s.odata.faults, s.odata.pages)
	s.odata.pages++
	return fault, s.odata.onPage
}

// turnAway answers, and reports true, if the fault leaves the request undone.
func (x *exchange) turnAway(fault PageFault) bool {
	switch fault {
	case HTMLError:
		x.send(http.StatusInternalServerError, htmlPage("Internal Server Error", "<p>The work process was restarted.</p>"))
	case HTMLLogon:
		x.send(http.StatusOK, logonPage())
	case Busy:
		x.w.Header().Set("Retry-After", "0")
		x.refuse(badRequest(http.StatusServiceUnavailable, "No work process is free"))
	case Accepted:
		x.w.Header().Set("Retry-After", "0")
		x.w.WriteHeader(http.StatusAccepted)
	default:
		return false
	}
	return true
}

// deliver sends as much of a page as the fault allows.
func (x *exchange) deliver(body httpBody, fault PageFault) {
	switch fault {
	case DropConnection:
		panic(http.ErrAbortHandler)
	case CutOff, CutOffWithLength, CutOffCleanly:
		x.sendHalf(body, fault)
	default:
		x.send(http.StatusOK, body)
	}
}

// sendHalf renders the body twice, to learn its size without holding it. It
// does not compress.
func (x *exchange) sendHalf(body httpBody, fault PageFault) {
	whole := &cutter{to: io.Discard}
	_ = body.write(whole) // Discard cannot fail
	x.w.Header().Set("Content-Type", body.contentType)
	if fault == CutOffWithLength {
		x.w.Header().Set("Content-Length", strconv.Itoa(whole.offered))
	}
	if body.write(&cutter{to: x.w, limit: whole.offered / 2}) != nil || fault != CutOffCleanly {
		_ = http.NewResponseController(x.w).Flush() // the reply fails either way
		panic(http.ErrAbortHandler)
	}
}

// cutter passes on the first limit bytes, and counts all.
type cutter struct {
	to             io.Writer
	limit, offered int
}

func (c *cutter) Write(b []byte) (int, error) {
	room := max(c.limit-c.offered, 0)
	c.offered += len(b)
	if _, err := c.to.Write(b[:min(len(b), room)]); err != nil {
		return 0, err
	}
	return len(b), nil
}
