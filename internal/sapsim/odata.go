package sapsim

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	servicesPath  = "/sap/opu/odata/sap"
	cataloguePath = "/sap/opu/odata/iwfnd/catalogservice;v=2/"
	tokenPath     = "/sap/bc/sec/oauth2/token"

	keptRequests = 10_000
)

// odataState is the part of a server that only OData uses. The server's lock
// guards it.
type odataState struct {
	switches ODataSwitches
	requests []string
	// bearer is the one valid access token, if any.
	bearer string
	// pages counts the requests for data pages; faults is indexed by that count.
	pages  int
	faults map[int]PageFault
	onPage func()
	// lastStamp is the time in the newest token.
	lastStamp time.Time
}

// serveOData returns once ctx has ended. Each connection counts as running
// until its handler has returned.
func (s *Server) serveOData(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler:     s.ODataHandler(),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed:
				s.running.Done()
			}
		},
	}
	context.AfterFunc(ctx, func() { server.Close() })
	// Clients learn of any failure from the closed port.
	_ = server.Serve(listener)
}

// ODataURL is the folder that holds the OData services.
func (s *Server) ODataURL() string { return "http://" + s.odataAddr.String() + servicesPath }

// TokenURL is the OAuth endpoint for the client credentials grant. It takes
// [User] and [Password] as id and secret, in a Basic header.
func (s *Server) TokenURL() string { return "http://" + s.odataAddr.String() + tokenPath }

// ODataHandler serves all that the OData port does, under the same paths. Links
// take their scheme and host from the request. Some faults abort a reply by
// panicking with [http.ErrAbortHandler].
func (s *Server) ODataHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{server: s, w: w, r: r, query: r.URL.Query(), switches: s.noteRequest(r)}
		if r.URL.Path == tokenPath {
			x.grantBearer()
		} else if x.logOn() {
			if refusal := x.route(); refusal != nil {
				x.refuse(refusal)
			}
		}
	})
}

func (s *Server) noteRequest(r *http.Request) ODataSwitches {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.odata.requests = newest(append(s.odata.requests, r.URL.RequestURI()), keptRequests)
	return s.odata.switches
}

func newest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// SetODataSwitches replaces the OData switches, from the next request on.
func (s *Server) SetODataSwitches(to ODataSwitches) { write(s, &s.odata.switches, to) }

// ODataRequests returns the path and query of the last 10,000 requests, oldest
// first, refused ones included.
func (s *Server) ODataRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.odata.requests)
}

// ODataSubscriptions returns, sorted, the [Entity.ODataObject] of each entity
// whose changes are tracked.
func (s *Server) ODataSubscriptions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var objects []string
	for _, e := range s.entities {
		if e.queue != nil {
			objects = append(objects, e.ODataObject())
		}
	}
	slices.Sort(objects)
	return objects
}

// ODataObject names the entity's ODP service and entity set, such as
// ZI_SALESORDER_SRV/FactsOfI_SALESORDER. The service that it names for
// ZI_NOEXTRACT does not exist.
func (e *Entity) ODataObject() string {
	return "Z" + strings.TrimPrefix(e.name, "Z") + "_SRV/FactsOf" + e.name
}

// GatewayObject names the entity's ordinary Gateway service and entity set,
// such as API_I_SALESORDER_SRV/A_I_SALESORDER. The service that it names for
// ZI_NOKEY does not exist.
func (e *Entity) GatewayObject() string { return "API_" + e.name + "_SRV/A_" + e.name }
