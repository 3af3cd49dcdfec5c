//go:build !nosdk

package rfc_test

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

const echo = "Z_ECHO"

func everyInput() rfc.Params {
	return rfc.Params{
		Fields: rfc.Fields{
			"IV_CHAR": rfc.Text(" grüße \U0001F69A  "), "IV_STRING": rfc.Text(" <東京>\n"), "IV_INT4": rfc.Int(-2147483648),
			"IS_PAIR-NUMBER": rfc.Int(7), "IS_PAIR-NAME": rfc.Text("0012"),
		},
		Tables: map[string][]rfc.Fields{
			"IT_DEEP": {{"NUMBER": rfc.Int(1), "NOTE": rfc.Text("a & b")}, {"NUMBER": rfc.Int(2)}},
			"FLAT":    {{"NUMBER": rfc.Int(3), "NAME": rfc.Text("0123456789")}, {"NAME": rfc.Text("only")}},
		},
	}
}

func TestValues(t *testing.T) {
	sample := rfc.Fields{
		"EV_XSTRING": rfc.Text("00FF10"), "ES_SAMPLE-RAW": rfc.Text("0A00FF00"), "ES_SAMPLE-NUMC": rfc.Text("000120"),
		"ES_SAMPLE-INT1": rfc.Int(255), "ES_SAMPLE-INT2": rfc.Int(-32768), "ES_SAMPLE-INT8": {Text: "-9223372036854775808", Integer: true},
		"ES_SAMPLE-FLOAT": rfc.Text("1.2500000000000000E+03"), "ES_SAMPLE-PACKED": rfc.Text("-250.70"),
		"ES_SAMPLE-DATE": rfc.Text("20260314"), "ES_SAMPLE-NO_DATE": rfc.Text("00000000"), "ES_SAMPLE-TIME": rfc.Text("081500"),
	}
	full := rfc.Params{
		Fields: rfc.Fields{
			"EV_CHAR": rfc.Text(" grüße \U0001F69A"), "EV_STRING": rfc.Text(" <東京>\n"), "EV_INT4": rfc.Int(-2147483648),
			"ES_PAIR-NUMBER": rfc.Int(7), "ES_PAIR-NAME": rfc.Text("0012"),
		},
		Tables: map[string][]rfc.Fields{
			"ET_DEEP": {{"NUMBER": rfc.Int(1), "NOTE": rfc.Text("a & b")}, {"NUMBER": rfc.Int(2), "NOTE": {}}},
			"FLAT":    {{"NUMBER": rfc.Int(0), "NAME": rfc.Text("only")}, {"NUMBER": rfc.Int(3), "NAME": rfc.Text("0123456789")}},
		},
	}
	initial := rfc.Params{
		Fields: rfc.Fields{"EV_CHAR": {}, "EV_STRING": {}, "EV_INT4": rfc.Int(0), "ES_PAIR-NUMBER": rfc.Int(0), "ES_PAIR-NAME": {}},
		Tables: map[string][]rfc.Fields{"ET_DEEP": {}, "FLAT": {}},
	}
	maps.Copy(full.Fields, sample)
	maps.Copy(initial.Fields, sample)
	forEachDriver(t, setup{}, func(r *rig) {
		c := r.connect()
		for _, call := range []struct{ in, want rfc.Params }{{everyInput(), full}, {rfc.Params{}, initial}} {
			got, err := c.Call(r.Context(), echo, call.in)
			check(r.T, err)
			if diff := cmp.Diff(call.want, got); diff != "" {
				r.Error(diff)
			}
		}
	})
}

func TestStrings(t *testing.T) {
	large := strings.Repeat(strings.Repeat("0123456789,", 93)+"ü€\U0001F69A\n", 8<<10)
	forEachDriver(t, setup{}, func(r *rig) {
		c := r.connect()
		// What a driver cannot carry is one of its stated limits.
		for text, carried := range map[string]bool{
			large:                   true,
			"\a\t\r\n<&]]>":         true,
			"nul \x00 and blanks  ": r.driver != "gorfc",
			"\xed\xa0\xbd \uFFFF":   r.driver == "sdk",
		} {
			if !carried {
				continue
			}
			r.sim.MangleNextPackage(func(string) string { return text })
			if got, err := r.startLoad(c).poll(r.Context(), c); err != nil || got != text {
				r.Errorf("got %d bytes, %.40q, %v; want %d bytes, %.40q", len(got), got, err, len(text), text)
			}
		}
	})
}

func TestOneSessionForLife(t *testing.T) {
	forEachDriver(t, setup{}, func(r *rig) {
		c := r.connect()
		g := r.startLoad(c)
		for function, key := range map[string]string{"Z_MISSING": "FU_NOT_FOUND", "RFC_READ_TABLE": "TABLE_NOT_AVAILABLE"} {
			_, err := c.Call(r.Context(), function, rfc.Params{})
			if e, ok := errors.AsType[*rfc.Exception](err); !ok || *e != (rfc.Exception{Function: function, Key: key}) {
				r.Errorf("got %v, want the exception %s", err, key)
			}
		}
		// A context that ends after its call must not reach the next one.
		ctx, cancel := context.WithCancel(r.Context())
		_, err := c.Call(ctx, echo, rfc.Params{})
		cancel()
		check(r.T, err)
		data, err := g.poll(r.Context(), c)
		check(r.T, err)
		if got := strings.Count(data, `,\n`); got != 150 {
			r.Errorf("%d rows, want 150", got)
		}

		check(r.T, c.Close())
		check(r.T, c.Close())
		r.wantEnded(c)
	})
}

func TestEachDialIsAFreshSession(t *testing.T) {
	forEachDriver(t, setup{}, func(r *rig) {
		owner := r.connect()
		g := r.startLoad(owner)
		for range 3 {
			other := r.connect()
			if text, err := g.poll(r.Context(), other); !strings.Contains(text, "graph_no_longer_valid") {
				r.Errorf("another session polled the graph: %.80q, %v", text, err)
			}
			other.Close()
			owner.Close()
		}
	})
}

func TestFailuresEndTheSession(t *testing.T) {
	call := func(in rfc.Fields) func(*rig, rfc.Conn) error {
		return func(r *rig, c rfc.Conn) error {
			_, err := c.Call(r.Context(), echo, rfc.Params{Fields: in})
			return err
		}
	}
	for name, c := range map[string]struct {
		fail func(*rig, rfc.Conn) error
		want string
	}{
		"unknown parameter": {call(rfc.Fields{"IV_OTHER": {}}), "IV_OTHER"},
		"integer overflow":  {call(rfc.Fields{"IV_INT4": {Text: "2147483648", Integer: true}}), "IV_INT4"},
		"runtime error": {func(r *rig, c rfc.Conn) error {
			r.sim.SetSwitches(sapsim.Switches{DeniedFunction: echo})
			return call(nil)(r, c)
		}, echo + ": SAP ended the session with RFC_NO_AUTHORITY: “No RFC authorization for function module " + echo},
		"lost reply": {func(r *rig, c rfc.Conn) error {
			r.sim.DropNextPackage()
			_, err := r.startLoad(c).poll(r.Context(), c)
			return err
		}, " was lost"},
		"ended context": {func(r *rig, c rfc.Conn) error {
			ctx, cancel := context.WithCancel(r.Context())
			cancel()
			_, err := c.Call(ctx, echo, rfc.Params{})
			return err
		}, "context canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			forEachDriver(t, setup{}, func(r *rig) {
				conn := r.connect()
				err := c.fail(r, conn)
				wantError(r.T, err, c.want)
				if _, raised := errors.AsType[*rfc.Exception](err); raised || errors.Is(err, rfc.ErrLogonRefused) {
					r.Errorf("%q counts as an exception or a refusal", err)
				}
				r.wantEnded(conn)
				if !r.idle() {
					r.Error("the session has left something behind")
				}
				check(r.T, conn.Close())
			})
		})
	}
}

func TestCancelEndsABlockedCall(t *testing.T) {
	forEachDriver(t, setup{}, func(r *rig) {
		c := r.connect()
		release, err := r.cancelBlockedCall(c)
		if !errors.Is(err, context.Canceled) {
			r.Errorf("got %v, want context.Canceled", err)
		}
		r.wantEnded(c)
		check(r.T, c.Close())
		// Only gorfc has to wait for SAP's answer.
		if r.driver == "gorfc" {
			if r.idle() {
				r.Error("a connection was lent out during its call")
			}
			release()
		}
		eventually(r.T, "the session is freed", r.idle)
	})
}

func TestRefusedLogon(t *testing.T) {
	for _, s := range []setup{{password: "hunter2"}, {params: map[string]string{"client": "200"}}, {params: map[string]string{"user": "OTHER"}}} {
		forEachDriver(t, s, func(r *rig) {
			for tries := 1; tries <= 3; tries++ {
				_, err := r.dial(r.Context())
				wantError(r.T, err, "the server refused the logon: Name or password is incorrect")
				if !errors.Is(err, rfc.ErrLogonRefused) || strings.Contains(err.Error(), "hunter2") {
					r.Errorf("got %q, want ErrLogonRefused without the password", err)
				}
				if got := r.sim.RefusedLogons(); got != tries {
					r.Errorf("%d refused logons after %d tries", got, tries)
				}
			}
		})
	}
}

func TestNetworkFailureIsNoRefusal(t *testing.T) {
	forEachDriver(t, setup{gate: func() error { return errors.New("no route") }}, func(r *rig) {
		_, err := r.dial(r.Context())
		wantError(r.T, err, "log on ")
		if errors.Is(err, rfc.ErrLogonRefused) || strings.Contains(err.Error(), sapsim.Password) {
			r.Errorf("%q counts as SAP's refusal, or holds the password", err)
		}
	})
}

func TestCancelEndsABlockedLogon(t *testing.T) {
	blockers := make(chan func(), 1)
	gate := func() error {
		select {
		case block := <-blockers:
			block()
		default:
		}
		return nil
	}
	forEachDriver(t, setup{gate: gate}, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		held, release := context.WithCancel(r.Context())
		blockers <- func() { cancel(); <-held.Done() }
		_, err := r.dial(ctx)
		release()
		if !errors.Is(err, context.Canceled) {
			r.Errorf("got %v, want context.Canceled", err)
		}
		eventually(r.T, "the late session is closed", r.idle)
	})
}

func TestTenThousandCallsLeakNothing(t *testing.T) {
	forEachDriver(t, setup{}, func(r *rig) {
		goroutines := runtime.NumGoroutine()
		for session := range 40 {
			c := r.connect()
			for call := range 250 {
				function, in := "DHAPE_GRAPH_VERSION", rfc.Params{}
				switch call % 10 {
				case 0:
					function, in = echo, everyInput()
				case 1:
					function = "AUTHORITY_CHECK"
				case 2:
					function = "Z_MISSING"
				}
				_, err := c.Call(r.Context(), function, in)
				if _, raised := errors.AsType[*rfc.Exception](err); !raised {
					check(r.T, err)
				}
			}
			r.endBadly(c, session%4)
			eventually(r.T, "every handle and allocation is freed", r.idle)
		}
		eventually(r.T, "every goroutine has ended", func() bool { return runtime.NumGoroutine() <= goroutines })
	})
}

// endBadly ends a session in one of four ways, none of them Close.
func (r *rig) endBadly(c rfc.Conn, way int) {
	var err error
	switch way {
	case 0:
		var release func()
		release, err = r.cancelBlockedCall(c)
		release()
	case 1:
		r.sim.DropNextPackage()
		_, err = r.startLoad(c).poll(r.Context(), c)
	case 2:
		r.sim.SetSwitches(sapsim.Switches{DeniedFunction: echo})
		_, err = c.Call(r.Context(), echo, everyInput())
		r.sim.SetSwitches(sapsim.Switches{})
	default:
		in := everyInput()
		in.Tables["FLAT"][1]["OTHER"] = rfc.Text("")
		_, err = c.Call(r.Context(), echo, in)
	}
	if err == nil {
		r.Fatalf("way %d did not fail", way)
	}
}
