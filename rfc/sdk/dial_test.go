//go:build !nosdk

package sdk

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

type params = map[string]string

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Fatalf("got error %v, want one with %q", err, fragment)
		}
	}
}

func with(base, overrides params) params {
	merged := maps.Clone(base)
	maps.Copy(merged, overrides)
	return merged
}

func rightPassword(context.Context) (string, error) { return sapsim.Password, nil }

func simulate(t testing.TB) *sapsim.Server {
	t.Helper()
	sim, err := sapsim.Start(sapsim.Options{Rows: 1})
	check(t, err)
	t.Cleanup(func() { sim.Close() })
	return sim
}

// logOn logs on and off.
func logOn(t *testing.T, library string, p params, password func(context.Context) (string, error)) error {
	t.Helper()
	dial, err := New(library, p, password)
	check(t, err)
	c, err := dial(t.Context())
	if err != nil {
		return err
	}
	return c.Close()
}

func TestRefusedParams(t *testing.T) {
	for want, p := range map[string]params{
		"PASSWD: a password does not belong":   {"dest": "S4", "PASSWD": "hunter2"},
		"password: a password does not belong": {"password": "hunter2"},
		"dest is given twice":                  {"dest": "A", "DEST": "B"},
		"without a NUL":                        {"mysapsso2": "hunter2\x00"},
		"params is empty":                      {cryptoParam: "libsapcrypto.so"},
	} {
		_, err := New("", p, nil)
		wantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q holds a password", err)
		}
	}
}

func TestParamsPassThrough(t *testing.T) {
	library, bridge := rfcstandin.Install(t), rfcstandin.StartBridge(t, simulate(t), nil)
	dest := params{"dest": bridge.Dest(), "SNC_PartnerName": "p:CN=Grüße \U0001F69A ", "future": ""}
	check(t, logOn(t, library, dest, nil))
	if diff := cmp.Diff(dest, bridge.LastLogon().Params); diff != "" {
		t.Error(diff)
	}
	check(t, logOn(t, library, bridge.Params(), rightPassword))
	if diff := cmp.Diff(with(bridge.Params(), params{"passwd": sapsim.Password}), bridge.LastLogon().Params); diff != "" {
		t.Error(diff)
	}
}

func TestCryptoLibraryIsLoadedOnce(t *testing.T) {
	library, bridge := rfcstandin.Install(t), rfcstandin.StartBridge(t, simulate(t), nil)
	crypto := filepath.Join(t.TempDir(), "libsapcrypto.so")
	for range 2 {
		check(t, logOn(t, library, params{"dest": bridge.Dest(), "Crypto_Library": crypto}, nil))
		if got := bridge.LastLogon(); got.CryptoLibrary != crypto || len(got.Params) != 1 {
			t.Errorf("the library got %+v", got)
		}
	}
	err := logOn(t, library, params{"dest": bridge.Dest(), cryptoParam: "other.so"}, nil)
	wantError(t, err, "parameter crypto_library: another connection has loaded "+crypto)
}

func TestPasswordIsReadAtEachLogon(t *testing.T) {
	sim := simulate(t)
	library, p := rfcstandin.Library(t, sim)
	password, unreadable := "", errors.New("vault is sealed")
	dial, err := New(library, p, func(context.Context) (string, error) { return password, unreadable })
	check(t, err)
	if _, err := dial(t.Context()); !errors.Is(err, unreadable) {
		t.Errorf("got %v, want %v", err, unreadable)
	}
	unreadable = nil
	for _, password = range []string{"", "cut\x00off", "\xff"} {
		_, err := dial(t.Context())
		wantError(t, err, "it is empty, or no text")
	}
	password = sapsim.Password
	c, err := dial(t.Context())
	check(t, err)
	check(t, c.Close())
	if sim.Logons() != 1 || sim.RefusedLogons() != 0 {
		t.Errorf("%d logons and %d refused, want 1 and 0", sim.Logons(), sim.RefusedLogons())
	}
}

// The stand-in quotes every parameter when it cannot connect.
func TestErrorsHoldNoSecret(t *testing.T) {
	bridge := rfcstandin.StartBridge(t, simulate(t), func() error { return errors.New("no route") })
	err := logOn(t, rfcstandin.Install(t), with(bridge.Params(), params{
		"ashost": "/H/r1/P/hunter1/H/sap", "saprouter": "/H/r2/W/hunter2", "PROXY_PASSWD": "hunter3",
		"mysapsso2": "hunter4", "x509cert": strings.Repeat("hunter5", 100),
	}), rightPassword)
	wantError(t, err, "log on to /H/r1/P/***/H/sap as SPILE in client 100: RFC_COMMUNICATION_FAILURE", "passwd=***", "x509cert=***")
	if strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), sapsim.Password) {
		t.Errorf("%q holds a secret", err)
	}
}

func TestSilentHost(t *testing.T) {
	bridge := rfcstandin.StartBridge(t, simulate(t), func() error {
		<-t.Context().Done()
		return t.Context().Err()
	})
	d := &dialer{place: rfcstandin.Install(t), params: bridge.Params(), timeout: 20 * time.Millisecond}
	_, err := d.dial(t.Context())
	wantError(t, err, "no answer within 20ms")
}

// BenchmarkCall includes the stand-in and the simulator, which share the process.
func BenchmarkCall(b *testing.B) {
	library, p := rfcstandin.Library(b, simulate(b))
	dial, err := New(library, p, rightPassword)
	check(b, err)
	c, err := dial(b.Context())
	check(b, err)
	defer c.Close()
	for b.Loop() {
		_, err := c.Call(b.Context(), "DHAPE_GRAPH_VERSION", rfc.Params{})
		check(b, err)
	}
}

// BenchmarkReadPackage is the driver's own share of a call that brings 8 MiB.
func BenchmarkReadPackage(b *testing.B) {
	library, p := rfcstandin.Library(b, simulate(b))
	dial, err := New(library, p, rightPassword)
	check(b, err)
	opened, err := dial(b.Context())
	check(b, err)
	c := opened.(*conn)
	defer c.Close()
	sig, err := c.signature(b.Context(), "Z_ECHO")
	check(b, err)
	c.function = c.createFunction(sig.description, &c.info)
	defer c.release()
	check(b, c.writeField(c.function, "EV_STRING", strings.Repeat("x", 8<<20)))
	b.SetBytes(8 << 20)
	b.ReportAllocs()
	for b.Loop() {
		r := reader{caller: c.caller}
		_, err := r.outputs(c.function, sig.outputs)
		check(b, err)
		r.convertStrings()
	}
}
