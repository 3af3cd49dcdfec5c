// Package builtin is an RFC driver in pure Go, on github.com/oisee/open-rfc-go.
// It needs nothing installed, and it encrypts nothing.
//
// The library cannot be interrupted, fails on keep-alive frames, and logs on
// again by itself when its pool finds a connection dead. So it talks to SAP
// through a private relay, which can be cut, answers those frames, and carries
// one connection only.
package builtin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	orfc "github.com/oisee/open-rfc-go/rfc"

	"github.com/spile-agent/spile/rfc"
)

const (
	logonTimeout = 30 * time.Second
	// noTimeout turns the library's limit on each read off; zero means 30 s.
	noTimeout = -1
)

// New checks the connection parameters, without touching the network, and
// returns a function that logs on with them. It asks for the password at each
// logon.
//
// Names match in any case: ashost, sysnr, client and user are required; lang,
// gwhost, gwserv and saprouter are optional. Any other is an error.
func New(params map[string]string, password func(context.Context) (string, error)) (rfc.Dial, error) {
	to, err := parseParams(params)
	if err != nil {
		return nil, err
	}
	return dialer{to, password, logonTimeout}.dial, nil
}

type dialer struct {
	destination
	password func(context.Context) (string, error)
	timeout  time.Duration
}

func (d dialer) dial(ctx context.Context) (rfc.Conn, error) {
	password, err := d.password(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the password of %s: %w", d.logon.User, err)
	}
	if !regexp.MustCompile(`^[ -~]{1,40}$`).MatchString(password) {
		return nil, fmt.Errorf("the password of %s must be 1 to 40 printable ASCII characters for the builtin driver", d.logon.User)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.timeout, fmt.Errorf("no answer within %v", d.timeout))
	defer cancel()
	c, err := d.logOn(ctx, password)
	if err == nil {
		return c, nil
	}
	if ctx.Err() != nil && !errors.Is(err, rfc.ErrLogonRefused) {
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("log on to %s as %s in client %s: %w", d.firstHop, d.logon.User, d.logon.Client, err)
}

func (d dialer) logOn(ctx context.Context, password string) (*conn, error) {
	sap, err := new(net.Dialer).DialContext(ctx, "tcp", d.firstHop)
	if err != nil {
		return nil, err
	}
	r, err := startRelay(sap)
	if err != nil {
		sap.Close()
		return nil, err
	}
	to := d.logon
	to.Password, to.SOCKS5, to.Pool.MaxSize, to.OperationTimeout = password, r.options(), 1, noTimeout

	c := &conn{relay: r, functions: map[string]*signature{}}
	err = c.interruptible(ctx, func(ctx context.Context) (err error) {
		if c.client, err = orfc.Open(ctx, to); err == nil {
			c.session, err = c.client.Pin(ctx)
		}
		return err
	})
	if err == nil {
		return c, nil
	}
	defer c.Close()
	// The library calls every failure during a logon a rejection. Only its
	// wording tells SAP's own answer from the rest.
	if _, answer, refused := strings.Cut(err.Error(), "SAP rejected "); refused {
		return nil, fmt.Errorf("%w: %s", rfc.ErrLogonRefused, strings.TrimPrefix(answer, "logon: "))
	}
	return nil, c.explain(err)
}
