package sapsim

import (
	"errors"
	"strings"
)

// session is one ABAP session.
type session struct {
	server *Server
	// link is unused by a [Session].
	link link
	// switches is the server's setting when the current call began.
	switches Switches
	// graphUUID names the only graph that this session can poll or stop.
	graphUUID string
	// graphs names all that it has created.
	graphs []string
}

// Exception is the key of an exception that a function raised. The session goes on.
type Exception string

func (e Exception) Error() string { return string(e) }

// Dump is a runtime error, which ends the session.
type Dump struct{ ID, Text string }

func (d Dump) Error() string { return d.ID + ": " + d.Text }

var errDropped = errors.New("reply dropped")

// begin starts a call, if the user may make it.
func (c *session) begin(name string) error {
	c.switches = read(c.server, &c.server.switches)
	if name == c.switches.DeniedFunction {
		return Dump{"RFC_NO_AUTHORITY", "No RFC authorization for function module " + name + "."}
	}
	return nil
}

func (c *session) describe(name string) (function, error) {
	f, ok := c.server.functions[name]
	f, installed := c.server.db.currentSwitches().adapt(name, f)
	if !ok || !installed || c.switches.NoEngine && strings.HasPrefix(name, "DH") {
		return function{}, Exception("FU_NOT_FOUND")
	}
	return f, nil
}

func (c *session) callable(name string) (function, error) {
	f, err := c.describe(name)
	if err != nil {
		return f, Dump{"CALL_FUNCTION_NOT_FOUND", "Function module " + name + " not found."}
	}
	return f, nil
}

// Session is an ABAP session with no network before it, for a stand-in of an
// RFC library. It serves one goroutine at a time, and needs no closing. After
// any error but an [Exception], its user must treat it as gone.
type Session struct{ session session }

// LogOn starts a session. Its only error is the refusal of the logon data.
func (s *Server) LogOn(client, user, password string) (*Session, error) {
	if err := s.admit(client, user, password); err != nil {
		return nil, err
	}
	return &Session{session{server: s}}, nil
}

// Interface describes a function. The caller must not change the result.
func (s *Session) Interface(name string) ([]Parameter, error) {
	if err := s.session.begin("RFC_GET_FUNCTION_INTERFACE"); err != nil {
		return nil, err
	}
	f, err := s.session.describe(name)
	return f.parameters, err
}

// Call runs a function. It leaves out the outputs that are initial.
func (s *Session) Call(name string, in Arguments) (Arguments, error) {
	if err := s.session.begin(name); err != nil {
		return Arguments{}, err
	}
	f, err := s.session.callable(name)
	if err != nil {
		return Arguments{}, err
	}
	return f.run(&s.session, in)
}
