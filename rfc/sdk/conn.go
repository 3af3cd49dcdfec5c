package sdk

import (
	"context"
	"fmt"
	"time"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

// cancelAgain is the pause before RfcCancel is repeated for a call that had not begun.
const cancelAgain = 5 * time.Millisecond

// conn is one connection of the library. Its handle is 0 once it has ended.
type conn struct {
	*caller
	handle handle
	// function is the handle of the call under way, or 0.
	function  handle
	functions map[string]*signature
}

func (c *conn) Call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	if c.handle == 0 {
		return rfc.Params{}, fmt.Errorf("%s: %w", function, driver.ErrEnded)
	}
	out, err := c.call(ctx, function, in)
	if err == nil {
		return out, nil
	}
	if f, ok := driver.Raised(err); ok {
		return rfc.Params{}, &rfc.Exception{Function: function, Key: f.Key, Text: f.Text()}
	}
	c.Close()
	return rfc.Params{}, fmt.Errorf("%s: %w", function, err)
}

func (c *conn) call(ctx context.Context, function string, in rfc.Params) (rfc.Params, error) {
	sig, err := c.signature(ctx, function)
	if err != nil {
		return rfc.Params{}, err
	}
	c.function = c.createFunction(sig.description, &c.info)
	if err := c.checkHandle(c.function); err != nil {
		return rfc.Params{}, err
	}
	defer c.release()
	if err := c.write(c.function, in); err != nil {
		return rfc.Params{}, err
	}
	if err := c.await(ctx, func(c *conn) error { return c.check(c.invoke(c.handle, c.function, &c.info)) }); err != nil {
		return rfc.Params{}, err
	}
	r := reader{caller: c.caller}
	out, err := r.outputs(c.function, sig.outputs)
	// The library's copy of a package is freed before ours is converted.
	c.release()
	r.convertStrings()
	return out, err
}

// signature describes a function, for which the library may ask SAP.
func (c *conn) signature(ctx context.Context, function string) (*signature, error) {
	if sig, ok := c.functions[function]; ok {
		return sig, nil
	}
	var sig *signature
	if err := c.await(ctx, func(c *conn) (err error) {
		sig, err = c.describe(c.handle, function)
		return err
	}); err != nil {
		return nil, err
	}
	c.functions[function] = sig
	return sig, nil
}

// await runs a step that waits for SAP. If ctx ends first, so does the session:
// its handles pass to a copy, which frees them once the step has come back.
func (c *conn) await(ctx context.Context, step func(*conn) error) error {
	late := *c
	abandoned, err := driver.Await(ctx, func() error { return step(&late) }, func(done <-chan struct{}) {
		late.interrupt(done)
		late.release()
		late.Close()
	})
	if abandoned {
		c.handle, c.function = 0, 0
	}
	return err
}

// interrupt cancels the running call, and waits until it is done.
func (c *conn) interrupt(done <-chan struct{}) {
	var info errorInfo // the call is using c.info
	for c.cancel(c.handle, &info) == rcIllegalState {
		select {
		case <-done:
			return
		case <-time.After(cancelAgain):
		}
	}
	<-done
}

// release frees the function, and with it its structures, tables and rows.
func (c *conn) release() {
	if c.function != 0 {
		c.destroyFunction(c.function, &c.info)
		c.function = 0
	}
}

func (c *conn) Close() error {
	if c.handle == 0 {
		return nil
	}
	err := c.check(c.closeConnection(c.handle, &c.info))
	c.handle = 0
	// After most failures the library has closed the connection by itself.
	if driver.IsDeadHandle(err) {
		return nil
	}
	return err
}
