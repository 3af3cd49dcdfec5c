//go:build !nosdk

package rfc_test

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/builtin"
	"github.com/spile-agent/spile/rfc/sdk"
)

// setup is how a driver is to reach the simulator. The zero value works.
type setup struct {
	password string
	params   map[string]string
	gate     rfcstandin.Gate
}

func (s setup) with(base map[string]string) map[string]string {
	maps.Copy(base, s.params)
	return base
}

func (s setup) readPassword(context.Context) (string, error) {
	return cmp.Or(s.password, sapsim.Password), nil
}

// rig is a driver before a simulator of its own.
type rig struct {
	*testing.T
	driver string
	sim    *sapsim.Server
	dial   rfc.Dial
	// idle tells whether nothing is left of earlier sessions. It may log on.
	idle func() bool
	// loads counts the subscriptions that were made.
	loads int
}

// forEachDriver runs a part of the conformance suite.
func forEachDriver(t *testing.T, s setup, test func(*rig)) {
	for driver, prepare := range map[string]func(*rig, setup){"builtin": useBuiltin, "sdk": useSDK, "gorfc": useGorfc} {
		t.Run(driver, func(t *testing.T) {
			r := &rig{T: t, driver: driver, sim: simulate(t)}
			prepare(r, s)
			test(r)
		})
	}
}

func useBuiltin(r *rig, s setup) {
	params := r.sim.Params()
	if s.gate != nil {
		params["gwserv"] = r.gatedProxy(s.gate)
	}
	var err error
	r.dial, err = builtin.New(s.with(params), s.readPassword)
	check(r.T, err)
	r.idle = func() bool { return true } // Close waits for all that it started
}

// gatedProxy returns a port that leads through the gate to the simulator.
func (r *rig) gatedProxy(gate rfcstandin.Gate) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(r.T, err)
	var running sync.WaitGroup
	r.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() {
				defer client.Close()
				if gate() != nil {
					return
				}
				if sap, err := net.Dial("tcp", net.JoinHostPort(r.sim.Host(), strconv.Itoa(r.sim.Port()))); err == nil {
					running.Go(func() { _, _ = io.Copy(sap, client); sap.Close() })
					_, _ = io.Copy(client, sap)
				}
			})
		}
	})
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func useSDK(r *rig, s setup) {
	bridge := rfcstandin.StartBridge(r.T, r.sim, s.gate)
	var err error
	r.dial, err = sdk.New(rfcstandin.Install(r.T), s.with(bridge.Params()), s.readPassword)
	check(r.T, err)
	r.idle = func() bool {
		r.connect().Close()
		before := bridge.LastLogon()
		if before.Misuses > 0 {
			r.Fatalf("the library was misused %d times", before.Misuses)
		}
		return before.Handles == 0 && before.Allocations == 0
	}
}

func useGorfc(r *rig, s setup) {
	params := s.with(r.sim.Params())
	params["passwd"] = cmp.Or(s.password, sapsim.Password)
	first, second := rfcstandin.NewGorfc(r.sim, params, s.gate), rfcstandin.NewGorfc(r.sim, params, s.gate)
	r.dial = rfc.Gorfc(first, second)
	r.idle = func() bool {
		if n := first.Misuses() + second.Misuses(); n > 0 {
			r.Fatalf("the connections were misused %d times", n)
		}
		for range 2 {
			c, err := r.dial(r.Context())
			if err != nil {
				return false
			}
			defer c.Close()
		}
		return true
	}
}

func (r *rig) connect() rfc.Conn {
	r.Helper()
	c, err := r.dial(r.Context())
	check(r.T, err)
	r.Cleanup(func() { c.Close() })
	return c
}

// graph is a load of the sales orders, 150 rows a package.
type graph struct{ uuid rfc.Value }

func (r *rig) startLoad(c rfc.Conn) graph {
	r.Helper()
	r.loads++
	out, err := c.Call(r.Context(), "DHAPE_GRAPH_MANAGER", rfc.Params{Fields: rfc.Fields{
		"IV_MODE": rfc.Text("C"),
		"IV_GRAPH": rfc.Text(`{"Attributes":{"protocol":"v6"},"Outports":{"0":{"Process":"r","Port":"outMessageData"}},
			"Processes":{"r":{"Component":"com.sap.abap.cds.reader.v2","Metadata":{"Config":{"subscriptionType":"New",
			"subscriptionName":"TEST` + strconv.Itoa(r.loads) + `","cdsname":"I_SALESORDER","action":"Initial Load","chunkSize":150}}}}}`),
	}})
	check(r.T, err)
	return graph{out.Fields["EV_GRAPH_UUID"]}
}

// poll returns PORT_DATA, or else the engine's message.
func (g graph) poll(ctx context.Context, c rfc.Conn) (text string, err error) {
	port := rfc.Fields{"GRAPH_UUID": g.uuid, "PORT_NUMBER": rfc.Int(0), "DIRECTION": rfc.Text("O"), "PORT_STATUS": rfc.Text("R")}
	out, err := c.Call(ctx, "DHAPE_GRAPH_ROUNDTRIP", rfc.Params{
		Fields: rfc.Fields{"IV_GRAPH_UUID": g.uuid}, Tables: map[string][]rfc.Fields{"IT_PORT": {port}, "IT_MSG": nil},
	})
	for _, row := range append(out.Tables["ET_PORT"], out.Tables["ET_MSG"]...) {
		text += row["PORT_DATA"].Text + row["TEXT"].Text
	}
	return text, err
}

// cancelBlockedCall returns the error of a poll that is cancelled while SAP holds
// its reply back. SAP does so until release is called.
func (r *rig) cancelBlockedCall(c rfc.Conn) (release func(), err error) {
	g := r.startLoad(c)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	held, release := context.WithCancel(r.Context())
	r.sim.MangleNextPackage(func(envelope string) string {
		cancel()
		<-held.Done()
		return envelope
	})
	_, err = g.poll(ctx, c)
	return release, err
}

func (r *rig) wantEnded(c rfc.Conn) {
	r.Helper()
	logons := r.sim.Logons()
	_, err := c.Call(r.Context(), echo, rfc.Params{})
	wantError(r.T, err, "session has ended")
	if logons != 1 || r.sim.Logons() != 1 {
		r.Errorf("%d logons, want 1", r.sim.Logons())
	}
}

// eventually waits for work that a driver finishes in the background.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, limit := time.Tick(time.Millisecond), time.After(20*time.Second)
	for !holds() {
		select {
		case <-tick:
		case <-limit:
			t.Fatalf("never true: %s", what)
		}
	}
}

func simulate(t *testing.T) *sapsim.Server {
	t.Helper()
	sim, err := sapsim.Start(sapsim.Options{Rows: 300})
	check(t, err)
	t.Cleanup(func() { sim.Close() })
	return sim
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Fatalf("got error %v, want one with %q", err, fragment)
	}
}
