package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	orfc "github.com/oisee/open-rfc-go/rfc"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

// conn is a client with a pool of one connection, which session holds.
type conn struct {
	relay     *relay
	client    *orfc.Client
	session   *orfc.Session
	functions map[string]*signature
	closed    bool
}

func (c *conn) Call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	if c.closed {
		return rfc.Params{}, fmt.Errorf("%s: %w", function, driver.ErrEnded)
	}
	var out rfc.Params
	err := c.interruptible(ctx, func(ctx context.Context) (err error) {
		out, err = c.call(ctx, function, in)
		return err
	})
	if err == nil {
		return out, nil
	}
	if e, ok := errors.AsType[*orfc.ABAPException](err); ok && e.Kind == orfc.KindException {
		return rfc.Params{}, &rfc.Exception{Function: function, Key: e.Key, Text: cmp.Or(e.PlainText, e.T100Text)}
	}
	defer c.Close()
	return rfc.Params{}, fmt.Errorf("%s: %w", function, cmp.Or(ctx.Err(), c.explain(err)))
}

func (c *conn) call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	sig, err := c.signature(ctx, function)
	if err != nil {
		return rfc.Params{}, err
	}
	args, err := sig.encode(in)
	if err != nil {
		return rfc.Params{}, err
	}
	result, err := c.session.Call(ctx, function, args)
	if err != nil {
		return rfc.Params{}, err
	}
	return sig.decode(result)
}

// interruptible runs the library, and cuts its connection when ctx ends. The
// library itself sees no deadline, which it would leave on the socket for the
// next call, and a reply that has arrived is still returned.
func (c *conn) interruptible(ctx context.Context, run func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.relay.cut)()
	return run(context.WithoutCancel(ctx))
}

// signature describes a function, asking SAP the first time.
func (c *conn) signature(ctx context.Context, function string) (*signature, error) {
	if sig, ok := c.functions[function]; ok {
		return sig, nil
	}
	// The library describes functions only over a connection that is in its
	// pool. The relay lets it have no other, so the ABAP session stays the same.
	c.session.Close()
	sig, err := describe(ctx, c.client, function)
	session, pinErr := c.client.Pin(ctx)
	if pinErr == nil {
		c.session = session
	}
	if err = cmp.Or(err, pinErr); err != nil {
		return nil, err
	}
	c.functions[function] = sig
	return sig, nil
}

// explain finds the cause in an error of the library, which keeps only the
// text of the errors that it wraps.
func (c *conn) explain(err error) error {
	text := err.Error()
	if e, ok := errors.AsType[*orfc.ABAPException](err); ok {
		id := cmp.Or(e.RuntimeID, e.MessageClass+"/"+e.MessageNumber)
		return driver.Aborted(id, cmp.Or(e.PlainText, e.T100Text))
	}
	switch {
	case containsAny(text, "exceeds configured limit", "field count", "field-count", "cell count", "row count"):
		return fmt.Errorf("SAP's reply is over the builtin driver's limits (256 MiB, 100,000 rows or cells) and is lost; lower package_rows: %w", err)
	case containsAny(text, "not valid UTF-8", "non-canonical raw xRFC text", "out-of-range XML entity"):
		return fmt.Errorf("SAP's reply holds a broken character, which the builtin driver cannot read, and is lost%s: %w", useSDK, err)
	case containsAny(text, "connection closed", "transport: read", "transport: write", "transport: dial"):
		return cmp.Or(c.relay.failure(), err)
	}
	return err
}

func containsAny(text string, fragments ...string) bool {
	for _, f := range fragments {
		if strings.Contains(text, f) {
			return true
		}
	}
	return false
}

func (c *conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	c.relay.close()
	if c.session != nil {
		c.session.Close()
	}
	if c.client != nil {
		return c.client.Close(context.Background())
	}
	return nil
}
