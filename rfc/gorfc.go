package rfc

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/spile-agent/spile/rfc/internal/driver"
)

// GorfcConnection is the part of a *gorfc.Connection, of github.com/sap/gorfc,
// that [Gorfc] uses.
type GorfcConnection interface {
	Call(name string, params any) (map[string]any, error)
	Alive() bool
	Open() error
	Close() error
}

// Gorfc returns a Dial that lends out the given connections, one for each
// session, and fails while all are in use. Closing a session closes its
// connection, and a later Dial opens it again. Nothing else may use them.
//
// gorfc cannot cancel. When a context ends, the caller gets its error at once,
// and the connection stays in use until SAP has answered.
//
// gorfc shows no ABAP types. So an input is sent as text unless it is marked as
// an integer, and a date, a time or a RAW cannot be an input. A STRING output
// loses its trailing blanks, and gorfc cuts it at a NUL character.
func Gorfc(conns ...GorfcConnection) Dial {
	idle := make(chan idleGorfc, len(conns))
	for i, c := range conns {
		if c == nil || reflect.ValueOf(c).Comparable() && slices.Contains(conns[:i], c) {
			return func(context.Context) (Conn, error) {
				return nil, fmt.Errorf("gorfc connection %d is nil or was given twice", i+1)
			}
		}
		idle <- idleGorfc{conn: c}
	}
	return func(ctx context.Context) (Conn, error) {
		var next idleGorfc
		select {
		case next = <-idle:
		default:
			return nil, fmt.Errorf("all gorfc connections (%d) are in use, or still wait for a call that was given up; give rfc.Gorfc more", len(conns))
		}
		session := &gorfcSession{next.conn, idle}
		err := session.await(ctx, func(c GorfcConnection) error {
			if !next.closed && c.Alive() {
				return nil
			}
			return c.Open()
		})
		if err != nil {
			session.Close()
			return nil, fmt.Errorf("log on through gorfc: %w", err)
		}
		return session, nil
	}
}

type idleGorfc struct {
	conn GorfcConnection
	// closed overrules Alive, which can stay true for a dead connection.
	closed bool
}

// gorfcSession has borrowed a connection from idle. conn is nil once it has ended.
type gorfcSession struct {
	conn GorfcConnection
	idle chan<- idleGorfc
}

func (s *gorfcSession) Call(ctx context.Context, function string, in Params) (Params, error) {
	if s.conn == nil {
		return Params{}, fmt.Errorf("%s: %w", function, driver.ErrEnded)
	}
	out, err := s.call(ctx, function, in)
	if err == nil {
		return out, nil
	}
	if f, ok := driver.Raised(err); ok {
		return Params{}, &Exception{Function: function, Key: f.Key, Text: f.Text()}
	}
	s.Close()
	return Params{}, fmt.Errorf("%s: %w", function, err)
}

func (s *gorfcSession) call(ctx context.Context, function string, in Params) (Params, error) {
	args, err := toGorfc(in)
	if err != nil {
		return Params{}, err
	}
	var result map[string]any
	if err := s.await(ctx, func(c GorfcConnection) (err error) {
		result, err = c.Call(function, args)
		return err
	}); err != nil {
		return Params{}, err
	}
	return fromGorfc(result)
}

// await uses the connection. If ctx ends first, so does the session.
func (s *gorfcSession) await(ctx context.Context, use func(GorfcConnection) error) error {
	late := *s
	abandoned, err := driver.Await(ctx,
		func() error { return guard(func() error { return use(late.conn) }) },
		func(done <-chan struct{}) {
			<-done
			late.Close()
		})
	if abandoned {
		s.conn = nil
	}
	return err
}

func (s *gorfcSession) Close() error {
	c := s.conn
	if c == nil {
		return nil
	}
	s.conn = nil
	err := guard(c.Close)
	s.idle <- idleGorfc{conn: c, closed: true}
	if driver.IsDeadHandle(err) {
		return nil
	}
	return err
}

// guard runs gorfc, which panics on a value of the wrong kind, and translates its error.
func guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New("gorfc panicked: " + driver.Redact(fmt.Sprint(cause)))
		}
	}()
	if err = run(); err == nil {
		return nil
	}
	for e := err; e != nil; e = errors.Unwrap(e) {
		info := structField(reflect.ValueOf(e), "ErrorInfo")
		if code := structField(info, "Code"); code.Kind() == reflect.String {
			return &driver.Failure{
				Code: code.String(), Key: structField(info, "Key").String(), Message: driver.Redact(structField(info, "Message").String()),
			}
		}
	}
	return errors.New(driver.Redact(err.Error()))
}

// structField returns the zero Value where there is no such field.
func structField(of reflect.Value, name string) reflect.Value {
	if of = reflect.Indirect(of); of.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return of.FieldByName(name)
}
