//go:build !nosdk

package rfc_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/rfc"
)

func TestGorfcLendsEachConnectionOnce(t *testing.T) {
	sim := simulate(t)
	conn := rfcstandin.Gorfc(sim)
	dial := rfc.Gorfc(conn)
	for logons := 1; logons <= 2; logons++ {
		c, err := dial(t.Context())
		check(t, err)
		_, err = dial(t.Context())
		wantError(t, err, "all gorfc connections (1) are in use")
		check(t, c.Close())
		check(t, c.Close())
		if sim.Logons() != logons || conn.Alive() {
			t.Errorf("%d logons, want %d; alive: %t", sim.Logons(), logons, conn.Alive())
		}
	}
	for want, dial := range map[string]rfc.Dial{"(0) are in use": rfc.Gorfc(), "1 is nil": rfc.Gorfc(nil), "given twice": rfc.Gorfc(conn, conn)} {
		_, err := dial(t.Context())
		wantError(t, err, want)
	}
}

func TestGorfcPanicEndsOnlyTheSession(t *testing.T) {
	dial := rfc.Gorfc(rfcstandin.Gorfc(simulate(t)))
	c, err := dial(t.Context())
	check(t, err)
	_, err = c.Call(t.Context(), echo, rfc.Params{Fields: rfc.Fields{"IV_INT4": rfc.Text("1")}})
	wantError(t, err, echo+": gorfc panicked")
	c, err = dial(t.Context())
	check(t, err)
	_, err = c.Call(t.Context(), echo, rfc.Params{})
	check(t, err)
}

// canned gives one answer to every call.
type canned struct {
	rfc.GorfcConnection
	result map[string]any
	err    error
}

func (c canned) Call(string, any) (map[string]any, error) { return c.result, c.err }

// valueError is gorfc's error, but no pointer.
type valueError struct {
	ErrorInfo struct{ Code, Key, Message string }
}

func (valueError) Error() string { return "unread" }

func TestGorfcAnswersOfOtherShapes(t *testing.T) {
	sim := simulate(t)
	var raised valueError
	raised.ErrorInfo.Code, raised.ErrorInfo.Key, raised.ErrorInfo.Message = "RFC_ABAP_EXCEPTION", "KEY", "text"
	for want, answer := range map[string]canned{
		"F raised KEY: “text”":            {err: fmt.Errorf("wrapped: %w", raised)},
		"F: route /H/r/W/***/H/sap fails": {err: errors.New("route /H/r/W/hunter2/H/sap fails")},
		"gorfc returned a bool":           {result: map[string]any{"T": []any{map[string]any{"F": true}}}},
	} {
		answer.GorfcConnection = rfcstandin.Gorfc(sim)
		c, err := rfc.Gorfc(answer)(t.Context())
		check(t, err)
		_, err = c.Call(t.Context(), "F", rfc.Params{})
		wantError(t, err, want)
	}
}
