package sapsim

import "errors"

// serve answers the messages on the session's link.
func (c *session) serve() error {
	if err := c.link.greet(); err != nil {
		return err
	}
	for handle := c.server.logon; ; handle = c.answer {
		message, err := c.link.receive()
		if err != nil {
			return err
		}
		answer, err := handle(message)
		if err != nil {
			return err
		}
		if err := c.link.send(answer.finish(), read(c.server, &c.server.switches).KeepAlivePings); err != nil || answer.final {
			return err
		}
	}
}

func (c *session) answer(message []byte) (*reply, error) {
	in, err := parseRequest(message)
	if err != nil {
		return nil, err
	}
	r, err := c.call(in)
	if key, ok := errors.AsType[Exception](err); ok {
		return exception(string(key)), nil
	}
	if d, ok := errors.AsType[Dump](err); ok {
		return dump(d.ID, d.Text), nil
	}
	return r, err
}

func (c *session) call(in request) (*reply, error) {
	if err := c.begin(in.function); err != nil {
		return nil, err
	}
	switch in.function {
	case "RFC_PING":
		return success(), nil
	case "RFC_GET_FUNCTION_INTERFACE":
		f, err := c.describe(fromChars(in.scalars["FUNCNAME"]))
		return flatInterface(f), err
	case "RFC_METADATA_GET":
		names := in.flat["FUNCTIONNAMES"]
		if len(names) != 1 || len(names[0]) < 2*nameLength {
			return nil, Exception("INVALID_MODE")
		}
		name := fromChars(names[0][:2*nameLength])
		f, err := c.describe(name)
		return deepInterface(name, f), err
	case "RFC_GET_STRUCTURE_DEFINITION":
		return c.server.structureDefinition(fromChars(in.scalars["TABNAME"]))
	}
	f, err := c.callable(in.function)
	if err != nil {
		return nil, err
	}
	out, err := f.run(c, f.decode(in))
	if err != nil {
		return nil, err
	}
	return f.encode(out, c.switches), nil
}
