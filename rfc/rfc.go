// Package rfc is the contract between spile and an RFC driver. The drivers are
// the packages sdk and builtin, and [Gorfc] for a program that has its own
// connections.
package rfc

import (
	"context"
	"strconv"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

// Conn is one logged-on connection, and so one ABAP session. It serves one
// goroutine at a time.
type Conn interface {
	// Call runs a function module and returns every output. Parameters bind by
	// name, and a row may leave fields out.
	//
	// An [*Exception] leaves the session usable. After any other error the
	// session is gone and every later call fails: a Conn never reconnects or
	// repeats a call, because the reply may have held data that SAP does not
	// send twice. When ctx ends, a blocked call returns ctx's error at once.
	Call(ctx context.Context, function string, in Params) (Params, error)

	// Close ends the session. It may be called twice.
	Close() error
}

// Dial logs on, once, and returns a new session.
type Dial func(ctx context.Context) (Conn, error)

// ErrLogonRefused marks SAP's explicit refusal of a logon, never a network
// failure. Trying again locks the user.
var ErrLogonRefused = driver.ErrLogonRefused

// AbortedWith returns the name of the runtime error or the message with which SAP
// itself ended a call, as it does for a function that is missing or forbidden.
func AbortedWith(err error) (id string, ok bool) { return driver.AbortedWith(err) }

// Exception is an exception that a function module declares and raised.
type Exception struct {
	Function string
	Key      string
	Text     string
}

func (e *Exception) Error() string {
	if e.Text == "" {
		return e.Function + " raised " + e.Key
	}
	return e.Function + " raised " + e.Key + ": " + secure.Said(e.Text)
}

// Params holds the inputs or the outputs of a call. A field of a structure
// parameter is named PARAMETER-FIELD.
type Params struct {
	Fields Fields
	Tables map[string][]Fields
}

// Fields holds scalars by their upper-case ABAP names.
type Fields map[string]Value

// Value is a scalar in its ABAP spelling: CHAR without trailing blanks,
// integers as digits, a date as 20260314, a time as 081500, a decimal with a
// point, RAW as upper-case hex.
type Value struct {
	Text string
	// Integer tells a driver that cannot see ABAP types to send a number.
	Integer bool
}

// Text returns a character value.
func Text(s string) Value { return Value{Text: s} }

// Int returns an integer value.
func Int(n int) Value { return Value{Text: strconv.Itoa(n), Integer: true} }
