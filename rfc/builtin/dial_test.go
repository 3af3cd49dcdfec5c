package builtin

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

type params = map[string]string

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

func with(base, overrides params) params {
	merged := maps.Clone(base)
	maps.Copy(merged, overrides)
	return merged
}

func fixed(password string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return password, nil }
}

func simulate(t *testing.T, switches sapsim.Switches) *sapsim.Server {
	t.Helper()
	sim, err := sapsim.Start(sapsim.Options{Rows: 300, Switches: switches})
	check(t, err)
	t.Cleanup(func() { sim.Close() })
	return sim
}

func logOn(t *testing.T, p params, password string) (rfc.Conn, error) {
	t.Helper()
	dial, err := New(p, fixed(password))
	check(t, err)
	c, err := dial(t.Context())
	if err == nil {
		t.Cleanup(func() { c.Close() })
	}
	return c, err
}

// listen serves the first connection to a new loopback port, which it returns.
func listen(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		if c, err := listener.Accept(); err == nil {
			defer c.Close()
			serve(c)
		}
	})
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// pipe joins a client to the simulator, and lets replies pass on its answers.
func pipe(client net.Conn, sim *sapsim.Server, replies func(from io.Reader)) {
	sap, err := net.Dial("tcp", net.JoinHostPort(sim.Host(), strconv.Itoa(sim.Port())))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(sap, client)
		sap.Close()
	}()
	replies(sap)
}

func readFrame(from io.Reader) ([]byte, error) {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, int(frame[2])<<8|int(frame[3]))...)
	_, err := io.ReadFull(from, frame[4:])
	return frame, err
}

func TestParams(t *testing.T) {
	base := params{"ASHOST": "sap.example.com", "SysNr": "07", "client": "001", "user": "SPILE"}
	for _, c := range []struct {
		extra params
		want  string
	}{
		{nil, "sap.example.com:3307 E "},
		{params{"lang": "de", "gwserv": "sapgw12"}, "sap.example.com:3312 D "},
		{params{"lang": "ES", "gwhost": "::1", "gwserv": "4000"}, "[::1]:4000 S "},
		{params{"lang": "J", "saprouter": "/H/r1/W/pw/H/r2/S/3298"}, "r1:3299 J /H/r1/W/pw/H/r2/S/3298/H/"},
		{params{"saprouter": "/H/r1/S/99/H/"}, "r1:99 E /H/r1/S/99/H/"},
	} {
		d, err := parseParams(with(base, c.extra))
		check(t, err)
		if got := d.firstHop + " " + d.logon.Language + " " + d.logon.Router; got != c.want || d.logon.Service != "sapdp07" {
			t.Errorf("%v: got %q and %s, want %q and sapdp07", c.extra, got, d.logon.Service, c.want)
		}
	}
	for want, extra := range map[string]params{
		"SNC_MODE: the builtin driver has no SNC":  {"SNC_MODE": "1"},
		"mshost: the builtin driver cannot log on": {"mshost": "ms"},
		"wshost: the builtin driver has no WebS":   {"wshost": "ws"},
		"dest: the builtin driver does not read":   {"dest": "S4"},
		"passwd: a password does not belong":       {"passwd": "hunter2"},
		"trace: the builtin driver knows only":     {"trace": "1"},
		"ashost is given twice":                    {"ashost": "other"},
		"ashost must be a host":                    {"ASHOST": "/H/r1/W/hunter2/H/sap"},
		"sysnr is missing":                         {"SysNr": ""},
		"client must be three digits":              {"client": "1"},
		"gwserv must be a port":                    {"gwserv": "sapgw00s"},
		"lang: ":                                   {"lang": "ZH"},
		"saprouter must be":                        {"saprouter": "/H/r1/P/hunter2"},
		"gwhost: behind a saprouter":               {"saprouter": "/H/r1", "gwhost": "other"},
	} {
		_, err := New(with(base, extra), nil)
		wantError(t, err, "parameter "+want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q holds a password", err)
		}
	}
}

func TestPasswordIsReadAtEachLogon(t *testing.T) {
	sim := simulate(t, sapsim.Switches{})
	password, unreadable := "", errors.New("vault is sealed")
	dial, err := New(sim.Params(), func(context.Context) (string, error) { return password, unreadable })
	check(t, err)
	if _, err := dial(t.Context()); !errors.Is(err, unreadable) {
		t.Errorf("got %v, want %v", err, unreadable)
	}
	unreadable = nil
	for _, password = range []string{"", "grüße", strings.Repeat("x", 41)} {
		_, err := dial(t.Context())
		wantError(t, err, "1 to 40 printable ASCII characters")
	}
	password = sapsim.Password
	c, err := dial(t.Context())
	check(t, err)
	check(t, c.Close())
	if sim.Logons() != 1 || sim.RefusedLogons() != 0 {
		t.Errorf("%d logons and %d refused, want 1 and 0", sim.Logons(), sim.RefusedLogons())
	}
}

func TestNetworkFailureIsNoRefusal(t *testing.T) {
	sim, closed := simulate(t, sapsim.Switches{}), simulate(t, sapsim.Switches{})
	cutAtLogon := listen(t, func(client net.Conn) {
		pipe(client, sim, func(from io.Reader) {
			// The gateway answers three times before the logon.
			for range 3 {
				frame, _ := readFrame(from)
				_, _ = client.Write(frame)
			}
			_, _ = readFrame(from)
		})
	})
	closed.Close()
	for want, port := range map[string]string{"refused": strconv.Itoa(closed.Port()), "was lost": cutAtLogon} {
		_, err := logOn(t, with(sim.Params(), params{"gwserv": port}), sapsim.Password)
		wantError(t, err, want)
		if errors.Is(err, rfc.ErrLogonRefused) {
			t.Errorf("%q counts as SAP's refusal", err)
		}
	}
}

func TestSilentHost(t *testing.T) {
	port := listen(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
	to, err := parseParams(params{"ashost": "127.0.0.1", "gwserv": port, "sysnr": "00", "client": "100", "user": "SPILE"})
	check(t, err)
	_, err = dialer{to, fixed("pw"), 20 * time.Millisecond}.dial(t.Context())
	wantError(t, err, "no answer within 20ms")
}

func TestSAProuter(t *testing.T) {
	sim := simulate(t, sapsim.Switches{})
	routes := make(chan string, 1)
	port := listen(t, func(client net.Conn) {
		request, _ := readFrame(client)
		routes <- string(request)
		_, _ = io.WriteString(client, pongFrame)
		pipe(client, sim, func(from io.Reader) { _, _ = io.Copy(client, from) })
	})
	_, err := logOn(t, with(sim.Params(), params{
		"ashost": "behind.invalid", "gwserv": "", "saprouter": "/H/127.0.0.1/S/" + port + "/W/routepw",
	}), sapsim.Password)
	check(t, err)
	if route := <-routes; !strings.HasSuffix(route, "routepw\x00behind.invalid\x003300\x00\x00") {
		t.Errorf("the router was asked for %q", route)
	}
}
