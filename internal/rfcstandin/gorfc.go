package rfcstandin

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

// Gorfc returns a stand-in for a *gorfc.Connection that has logged on to sim.
func Gorfc(sim *sapsim.Server) rfc.GorfcConnection {
	c := NewGorfc(sim, map[string]string{"client": sapsim.Client, "user": sapsim.User, "passwd": sapsim.Password}, nil)
	if err := c.Open(); err != nil {
		panic(err) // the simulator takes its own logon data
	}
	return c
}

// GorfcConn behaves as a *gorfc.Connection does, its faults included.
type GorfcConn struct {
	sim    *sapsim.Server
	params map[string]string
	gate   Gate
	// alive stays set when the session is lost.
	alive   bool
	session *sapsim.Session

	users, misuses atomic.Int32
}

// NewGorfc returns a connection that is not yet open. It heeds the parameters
// client, user and passwd. gate may be nil.
func NewGorfc(sim *sapsim.Server, params map[string]string, gate Gate) *GorfcConn {
	return &GorfcConn{sim: sim, params: params, gate: gate}
}

// rfcError has the shape of gorfc's RfcError.
type rfcError struct {
	ErrorInfo struct{ Message, Code, Key string }
}

func (e *rfcError) Error() string { return fmt.Sprint("NWRFC SDK error: ", e.ErrorInfo) }

func (o outcome) gorfcError() error {
	if o.rc == 0 {
		return nil
	}
	e := &rfcError{}
	e.ErrorInfo.Code, e.ErrorInfo.Key, e.ErrorInfo.Message = o.code, o.key, o.message
	return e
}

func deadHandle() error {
	return outcome{13, "RFC_INVALID_HANDLE", "RFC_INVALID_HANDLE", "the connection is closed"}.gorfcError()
}

// Misuses counts the times that the connection was used by two goroutines at
// once, or opened while it was open.
func (c *GorfcConn) Misuses() int { return int(c.misuses.Load()) }

func (c *GorfcConn) use() (end func()) {
	if c.users.Add(1) > 1 {
		c.misuses.Add(1)
	}
	return func() { c.users.Add(-1) }
}

// Alive implements [rfc.GorfcConnection].
func (c *GorfcConn) Alive() bool {
	defer c.use()()
	return c.alive
}

// Open implements [rfc.GorfcConnection].
func (c *GorfcConn) Open() error {
	defer c.use()()
	if c.session != nil {
		c.misuses.Add(1)
	}
	session, result := logOn(c.sim, c.params, c.gate)
	c.session, c.alive = session, session != nil
	return result.gorfcError()
}

// Close implements [rfc.GorfcConnection].
func (c *GorfcConn) Close() error {
	defer c.use()()
	if c.alive && c.session == nil {
		return deadHandle()
	}
	c.session, c.alive = nil, false
	return nil
}

// Call implements [rfc.GorfcConnection]. It panics on a value of the wrong kind.
func (c *GorfcConn) Call(name string, params any) (map[string]any, error) {
	defer c.use()()
	if !c.alive {
		return nil, errors.New("the connection is not open")
	}
	if c.session == nil {
		return nil, deadHandle()
	}
	parameters, err := c.session.Interface(name)
	if err != nil {
		return nil, c.fail(err)
	}
	in := sapsim.Arguments{Scalars: map[string]string{}, Tables: map[string][]map[string]string{}}
	if err := fill(in, "", params, parameters); err != nil {
		return nil, err
	}
	out, err := c.session.Call(name, in)
	if err != nil {
		return nil, c.fail(err)
	}
	return wrap(out, "", parameters), nil
}

func (c *GorfcConn) fail(err error) error {
	result := outcomeOf(err)
	if result.endsSession() {
		c.session = nil
	}
	return result.gorfcError()
}
