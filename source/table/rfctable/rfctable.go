// Package rfctable reads SAP's tables and views through RFC_READ_TABLE.
//
// That function has no cursor, may have no order, and cuts values to fit a line
// of 512 characters. So a read is built in layers:
//
//	paging.go    cuts the rows into closed key ranges
//	plan.go      deals the columns out to calls that each repeat the key
//	join.go      joins those calls, and reads rows again that changed between them
//	digits.go    finds the digits that a line lost, by asking the database
//	currency.go  shifts amounts
//
// Whatever is guessed on the way is confirmed by a WHERE condition, or is an error.
package rfctable

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

const (
	defaultFunction = "RFC_READ_TABLE"
	// callTimeout is past the time after which SAP itself ends a dialog step.
	callTimeout = 20 * time.Minute
)

// Open reads through the named function: RFC_READ_TABLE, a variant or a copy.
// With no name it is RFC_READ_TABLE, and a variant that the system has where
// that cannot give a column.
func Open(dial rfc.Dial, function string) table.Open {
	return func(ctx context.Context) (table.Reader, error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		return &reader{
			session:     session{dial: dial, conn: conn},
			name:        strings.ToUpper(cmp.Or(function, defaultFunction)),
			useVariants: function == "",
			functions:   map[string]*readFunction{},
			objects:     map[string]*object{},
		}, nil
	}
}

// reader is a session and what it has learnt of its system.
type reader struct {
	session
	name        string
	useVariants bool
	// functions holds nil for a variant that cannot be used.
	functions map[string]*readFunction
	objects   map[string]*object
	// decimals is TCURX, once that has been read.
	decimals map[string]int
}

// session outlives its connections. A dump, or a function that the user may not
// call, ends one; the next call logs on again, which is safe since reading keeps
// no state in SAP. No call is repeated here.
type session struct {
	dial rfc.Dial
	conn rfc.Conn
	// over is why there are no more logons.
	over error
}

func (s *session) connect(ctx context.Context) error {
	if s.over != nil || s.conn != nil {
		return s.over
	}
	conn, err := s.dial(ctx)
	if err == nil {
		s.conn = conn
	} else if errors.Is(err, rfc.ErrLogonRefused) {
		s.over = err
	}
	return err
}

func (s *session) call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return rfc.Params{}, err
	}
	defer source.TimeCall(ctx)()
	out, err := s.conn.Call(ctx, function, in)
	if err != nil && raised(err) == "" {
		s.conn.Close()
		s.conn = nil
	}
	return out, err
}

func (s *session) Close() error {
	conn := s.conn
	s.conn, s.over = nil, errors.New("the table reader is closed")
	if conn == nil {
		return nil
	}
	return conn.Close()
}

// raised returns the key of the exception in err, if there is one.
func raised(err error) string {
	if e, ok := errors.AsType[*rfc.Exception](err); ok {
		return e.Key
	}
	return ""
}

// refused tells whether SAP itself turned a call down, so that doing without the
// answer is no reaction to a passing fault of the network.
func refused(err error) bool {
	_, dumped := rfc.AbortedWith(err)
	return dumped || raised(err) != ""
}
