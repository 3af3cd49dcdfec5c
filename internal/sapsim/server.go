// Package sapsim simulates an SAP system on two loopback ports, so that the demo
// and the tests run spile's production code. One port has the ABAP Pipeline
// Engine behind classic RFC. The other has the same entities over OData v2, each
// as an ODP service and as an ordinary Gateway service. The RFC port also
// serves tables, through RFC_READ_TABLE and its variants.
//
// It is built from public descriptions, not from captured traffic: agreement
// with it is no proof of agreement with SAP. Where those descriptions differ or
// are silent, [Switches], [ODataSwitches] and [TableSwitches] select the behaviour.
//
// It is unkind on purpose. A package that was handed over is gone. Changes are
// committed a portion at a time, so a graph that ends before an empty poll
// loses the rest of its portion. A graph that is never stopped blocks its
// subscription. Filters are ignored, and load rows come unsorted. Over OData a
// second tracked load cancels the first, a token is listed as soon as its read
// starts, and a request fails without sap-client and gets Atom without $format.
//
// The package imports no other part of spile, so that their mistakes cannot
// agree.
package sapsim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

// The only logon data that the simulator accepts.
const (
	Client   = "100"
	User     = "SPILE"
	Password = "simulated-only"
)

// Options configures a [Server].
type Options struct {
	// Addr is the loopback address to listen on; the default is 127.0.0.1:0.
	Addr string
	// ODataAddr is the same for OData.
	ODataAddr string
	// Seed decides every generated value and every change of [Entity.Churn].
	Seed uint64
	// Rows is the number of sales orders; the default is 1,000. There are
	// three items for each, and a tenth as many rows in each Z view but
	// ZI_EMPTY; in ZI_ALLTYPES they follow the edge rows.
	//
	// VBAK and BKPF have as many rows, and VBAP and BSEG three for each. ZTASK,
	// its join ZV_TASK with ZUSER, ZALLTYPES, ZPLAINTYPES, ZGUIDKEY, ZLONGKEY,
	// ZPRICE and the view entities ZI_STAMPED and ZI_PARAMETERS have a tenth.
	// ZVORDER is the SQL view of ZI_ORDER, over VBAK.
	Rows int
	// Shape, if set, gives I_SALESORDER other columns, for benchmarks: columns-8,
	// columns-153, columns-400, guid-key, five-part-key, wide-decimals, long-text or blank.
	Shape    string
	Switches Switches
	OData    ODataSwitches
	Tables   TableSwitches
	// Retention, if positive, ends a graph that long after it lost its
	// connection. Otherwise it stays until [Server.ReleaseStale].
	Retention time.Duration
}

// Server is a running simulator. It is safe for concurrent use, as are its
// entities.
type Server struct {
	addr      *net.TCPAddr
	odataAddr net.Addr
	stop      context.CancelFunc
	running   sync.WaitGroup
	functions map[string]function
	entities  map[string]*Entity
	retention time.Duration
	db        *database

	mu            sync.Mutex // guards the rest, and all entities, subscriptions and graphs
	switches      Switches
	systemID      string
	subscriptions []*subscription
	graphs        map[string]*graph
	ids           uint64
	logons        int
	refusedLogons int
	fullReads     int
	nextFault     fault
	odata         odataState
}

// fault is what happens to one data package on its way to the client.
type fault struct {
	drop   bool
	mangle func(envelope string) string
}

// Start listens and serves until [Server.Close].
func Start(o Options) (*Server, error) {
	if o.Rows < 0 {
		return nil, fmt.Errorf("the simulator cannot hold %d rows", o.Rows)
	}
	orderColumns, err := shapedColumns(o.Shape)
	if err != nil {
		return nil, err
	}
	listener, err := listenOnLoopback(o.Addr)
	if err != nil {
		return nil, err
	}
	odataListener, err := listenOnLoopback(o.ODataAddr)
	if err != nil {
		listener.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		addr:      listener.Addr().(*net.TCPAddr),
		odataAddr: odataListener.Addr(),
		stop:      func() { cancel(); listener.Close() },
		functions: functionModules(),
		entities:  map[string]*Entity{},
		retention: o.Retention,
		switches:  o.Switches,
		systemID:  "SIM",
		graphs:    map[string]*graph{},
		odata:     odataState{switches: o.OData, faults: map[int]PageFault{}},
	}
	for _, v := range views(cmp.Or(o.Rows, 1000), orderColumns) {
		s.entities[v.name] = newEntity(s, v, o.Seed)
	}
	s.db = newDatabase(s, o.Seed, cmp.Or(o.Rows, 1000), o.Tables)
	s.running.Go(func() { s.accept(ctx, listener) })
	s.running.Go(func() { s.serveOData(ctx, odataListener) })
	return s, nil
}

func listenOnLoopback(address string) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(address, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("simulator address: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("the simulator listens on loopback only, not on %s", address)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("simulator: %w", err)
	}
	return listener, nil
}

func (s *Server) accept(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			c := &session{server: s, link: link{conn: conn}}
			// The client learns of any failure from the closed connection.
			_ = c.serve()
			s.retain(ctx, c.graphs)
		})
	}
}

// Close cuts every connection and waits for their calls. It may be called twice.
func (s *Server) Close() error {
	s.stop()
	s.running.Wait()
	return nil
}

// Host is the address for the connection parameter ashost.
func (s *Server) Host() string { return s.addr.IP.String() }

// Port is the port for the connection parameter gwserv.
func (s *Server) Port() int { return s.addr.Port }

// Params returns the connection parameters that reach this server.
func (s *Server) Params() map[string]string {
	return map[string]string{
		"ashost": s.Host(), "sysnr": "00", "gwserv": fmt.Sprint(s.Port()),
		"client": Client, "user": User, "lang": "EN",
	}
}

// Entity returns I_SALESORDER, I_SALESORDERITEM, ZI_ALLTYPES, ZI_WIDE,
// ZI_EMPTY, ZI_NOEXTRACT, ZI_UNRELEASED, ZI_NODELTA or ZI_NOKEY, named in any
// case, or nil.
func (s *Server) Entity(name string) *Entity { return s.entities[strings.ToUpper(name)] }

// Logons counts the accepted logons. Over HTTP, each request without the session
// cookie is one.
func (s *Server) Logons() int { return read(s, &s.logons) }

// RefusedLogons counts the logons with a wrong client, user or password.
func (s *Server) RefusedLogons() int { return read(s, &s.refusedLogons) }

// FullReads counts the loads that were started, by either action or over OData.
// A read with $top is none.
func (s *Server) FullReads() int { return read(s, &s.fullReads) }

// SetSwitches replaces the switches, from the next call on.
func (s *Server) SetSwitches(to Switches) { write(s, &s.switches, to) }

// DropNextPackage makes the engine hand over its next data package and then
// cuts the connection, so that the reply is lost and the graph goes stale.
func (s *Server) DropNextPackage() { write(s, &s.nextFault.drop, true) }

// MangleNextPackage passes the next data package through mangle. The call
// waits for mangle, which may block and may use the server.
func (s *Server) MangleNextPackage(mangle func(envelope string) string) {
	write(s, &s.nextFault.mangle, mangle)
}

func read[T any](s *Server, field *T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *field
}

func write[T any](s *Server, field *T, value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*field = value
}

// newID returns 32 hex digits that this server has not used before.
func (s *Server) newID() string {
	s.ids++
	return fmt.Sprintf("%016X%016X", mix(s.ids), s.ids)
}
