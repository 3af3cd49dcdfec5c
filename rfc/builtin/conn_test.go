package builtin

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

const (
	version   = "DHAPE_GRAPH_VERSION"
	loadGraph = `{"Attributes":{"protocol":"v6"},"Outports":{"0":{"Process":"r","Port":"outMessageData"}},
		"Processes":{"r":{"Component":"com.sap.abap.cds.reader.v2","Metadata":{"Config":{"subscriptionType":"New",
		"subscriptionName":"TEST","cdsname":"I_SALESORDER","action":"Initial Load","chunkSize":150}}}}}`
)

func connect(t *testing.T, p params) rfc.Conn {
	t.Helper()
	c, err := logOn(t, p, sapsim.Password)
	check(t, err)
	return c
}

// startLoad creates a graph and returns a function that polls it for PORT_DATA.
func startLoad(t *testing.T, c rfc.Conn) func(context.Context) (string, error) {
	t.Helper()
	out, err := c.Call(t.Context(), "DHAPE_GRAPH_MANAGER", rfc.Params{Fields: rfc.Fields{
		"IV_MODE": rfc.Text("C"), "IV_GRAPH": rfc.Text(loadGraph),
	}})
	check(t, err)
	uuid := out.Fields["EV_GRAPH_UUID"]
	return func(ctx context.Context) (string, error) {
		port := rfc.Fields{"GRAPH_UUID": uuid, "PORT_NUMBER": rfc.Int(0), "DIRECTION": rfc.Text("O"), "PORT_STATUS": rfc.Text("R")}
		out, err := c.Call(ctx, "DHAPE_GRAPH_ROUNDTRIP", rfc.Params{
			Fields: rfc.Fields{"IV_GRAPH_UUID": uuid}, Tables: map[string][]rfc.Fields{"IT_PORT": {port}},
		})
		if err != nil {
			return "", err
		}
		if len(out.Tables["ET_PORT"]) != 1 {
			t.Fatalf("no port in %v", out)
		}
		return out.Tables["ET_PORT"][0]["PORT_DATA"].Text, nil
	}
}

func wantEnded(t *testing.T, c rfc.Conn, sim *sapsim.Server) {
	t.Helper()
	_, err := c.Call(t.Context(), version, rfc.Params{})
	wantError(t, err, "session has ended")
	if sim.Logons() != 1 {
		t.Errorf("%d logons, want 1", sim.Logons())
	}
}

func TestKeepAlivePings(t *testing.T) {
	sim := simulate(t, sapsim.Switches{KeepAlivePings: true})
	data, err := startLoad(t, connect(t, sim.Params()))(t.Context())
	check(t, err)
	if got := strings.Count(data, `,\n`); got != 150 {
		t.Errorf("%d rows, want 150", got)
	}
}

func TestFailuresThatEndTheSession(t *testing.T) {
	for want, switches := range map[string]sapsim.Switches{
		"RFC_METADATA_GET gave no usable description of parameter ET_MSG": {DeniedFunction: "RFC_METADATA_GET"},
		"output ET_MSG: SAP sent a table in an S/4HANA encoding":          {NumberedTables: true},
		// The pool finds the connection dead, and would log on again.
		"the connection to 127.0.0.1:": {DeniedFunction: "RFC_PING"},
	} {
		sim := simulate(t, sapsim.Switches{})
		c := connect(t, sim.Params())
		sim.SetSwitches(switches)
		_, err := c.Call(t.Context(), version, rfc.Params{})
		wantError(t, err, want)
		wantEnded(t, c, sim)
	}
}

func TestBrokenCharacters(t *testing.T) {
	for _, text := range []string{"bad byte \xff", "half \xed\xa0\xbd", "non-character \uFFFF"} {
		sim := simulate(t, sapsim.Switches{})
		sim.MangleNextPackage(func(string) string { return text })
		_, err := startLoad(t, connect(t, sim.Params()))(t.Context())
		wantError(t, err, "holds a broken character")
		wantError(t, err, "set `driver: sdk`")
	}
}

// The library bounds a reply's records and its bytes in one place and with one
// wording. The first bound is far cheaper to reach.
func TestReplyOverTheLimit(t *testing.T) {
	sim := simulate(t, sapsim.Switches{})
	var endless atomic.Bool
	port := listen(t, func(client net.Conn) {
		pipe(client, sim, func(from io.Reader) {
			frame, err := readFrame(from)
			for ; err == nil && !endless.Load(); frame, err = readFrame(from) {
				_, _ = client.Write(frame)
			}
			record := make([]byte, 4+80)
			record[3], record[4], record[5] = 80, 6, 0xcb
			_, _ = client.Write(record)
			record[5] = 0x09
			_, _ = client.Write(bytes.Repeat(record, 1<<16))
			_, _ = readFrame(from)
		})
	})
	c := connect(t, with(sim.Params(), params{"gwserv": port}))
	poll := startLoad(t, c)
	_, err := poll(t.Context())
	check(t, err)
	endless.Store(true)
	_, err = poll(t.Context())
	wantError(t, err, "over the builtin driver's limits (256 MiB")
	wantEnded(t, c, sim)
}

func TestRelayAdmitsOnlyItsSecret(t *testing.T) {
	for secret, want := range map[string]bool{"right": true, "wrong": false} {
		handshake := "\x05\x01\x02" + "\x01\x05spile\x05" + secret + "\x05\x01\x00\x03\x03sap\x0c\xe4"
		client := struct {
			io.Reader
			io.Writer
		}{strings.NewReader(handshake), io.Discard}
		if got := admit(client, "right"); got != want {
			t.Errorf("secret %q: admitted = %t", secret, got)
		}
	}
}
