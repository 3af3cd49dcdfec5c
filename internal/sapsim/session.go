package sapsim

import (
	"errors"
	"strconv"
)

// session is one connection, and so one ABAP session.
type session struct {
	server *Server
	link   link
	// switches is the server's setting when the current call began.
	switches Switches
	// graphUUID names the only graph that this session can poll or stop.
	graphUUID string
}

var errDropped = errors.New("reply dropped")

func (c *session) serve() error {
	if err := c.link.greet(); err != nil {
		return err
	}
	for handle := c.server.logon; ; handle = c.call {
		message, err := c.link.receive()
		if err != nil {
			return err
		}
		c.switches = read(c.server, &c.server.switches)
		answer, err := handle(message)
		if err != nil {
			return err
		}
		if err := c.link.send(answer.finish(), c.switches.KeepAlivePings); err != nil || answer.final {
			return err
		}
	}
}

func (c *session) call(message []byte) (*reply, error) {
	in, err := parseRequest(message)
	if err != nil {
		return nil, err
	}
	switch in.function {
	case c.switches.DeniedFunction:
		return dump("RFC_NO_AUTHORITY", "No RFC authorization for function module "+in.function+"."), nil
	case "RFC_PING":
		return success(), nil
	case "RFC_GET_FUNCTION_INTERFACE":
		return c.describe(in.chars("FUNCNAME"), flatInterface), nil
	case "RFC_METADATA_GET":
		names := in.flat["FUNCTIONNAMES"]
		if len(names) != 1 || len(names[0]) < 2*nameLength {
			return exception("INVALID_MODE"), nil
		}
		return c.describe(fromChars(names[0][:2*nameLength]), deepInterface), nil
	case "RFC_GET_STRUCTURE_DEFINITION":
		// Every structure here is the line of a deep table.
		return exception("TABLE_NOT_ACTIVE"), nil
	}
	f, ok := c.function(in.function)
	if !ok {
		return dump("CALL_FUNCTION_NOT_FOUND", "Function module "+in.function+" not found."), nil
	}
	out, err := f.run(c, in)
	if err != nil {
		return nil, err
	}
	return c.encode(f, out), nil
}

func (c *session) function(name string) (function, bool) {
	f, ok := c.server.functions[name]
	return f, ok && !c.switches.NoEngine
}

func (c *session) describe(name string, render func(string, function) *reply) *reply {
	f, ok := c.function(name)
	if !ok {
		return exception("FU_NOT_FOUND")
	}
	return render(name, f)
}

func (c *session) encode(f function, out outputs) *reply {
	r := success()
	for i, p := range f.outputs {
		text := out.scalars[p.name]
		switch p.kind {
		case kindChar:
			r.scalar(p.name, toChars(text, p.length))
		case kindString:
			r.scalar(p.name, append([]byte(text), 0))
		case kindInt4:
			n, _ := strconv.Atoi(text) // an output that was not set is 0
			r.scalar(p.name, toInt4(n))
		case kindTable:
			if c.switches.NumberedTables {
				r.numberedTable(i)
			} else {
				r.deepTable(p, out.tables[p.name])
			}
		}
	}
	return r
}
