// Package sdk is the RFC driver on SAP's own library, the NW RFC SDK, which it
// loads at run time and without cgo. So it has all that the library has: SNC,
// load balancing, SAProuter, WebSocket RFC and sapnwrfc.ini.
//
// The build tag nosdk leaves the loader out, which keeps a Linux binary static.
package sdk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/internal/driver"
)

const (
	logonTimeout = time.Minute
	// cryptoParam is the driver's own parameter, which the library does not see.
	cryptoParam = "crypto_library"
)

// New checks the connection parameters, without loading anything or touching the
// network, and returns a function that logs on with them.
//
// The first logon loads the library from the first of these that is set, and
// tries no other: library, which is the file, the SDK's folder or its lib
// folder; the environment variable SAPNWRFC_HOME; the system loader's path.
//
// The parameters reach the library unchanged, with two exceptions. A password
// is refused: it comes from password, at each logon, and that is nil for a logon
// that needs none. crypto_library names the file of SAP's cryptographic library,
// which WebSocket RFC needs for TLS; a process can load only one.
func New(library string, params map[string]string, password func(context.Context) (string, error)) (rfc.Dial, error) {
	lower, err := driver.Params(params, func(name, value string) string {
		if name == "" || !isText(name) || !isText(value) {
			return "it needs a name, and must be UTF-8 without a NUL character"
		}
		return ""
	})
	if err != nil {
		return nil, err
	}
	d := &dialer{
		place: library, params: maps.Clone(params), crypto: lower[cryptoParam], password: password,
		target: describeTarget(lower), secrets: driver.Secrets(lower), timeout: logonTimeout,
	}
	maps.DeleteFunc(d.params, func(name, _ string) bool { return strings.EqualFold(name, cryptoParam) })
	if len(d.params) == 0 {
		return nil, errors.New("params is empty: it takes ashost and sysnr, or mshost, wshost or dest, and the logon data")
	}
	return d.dial, nil
}

// isText tells whether s survives as a C string in UTF-16.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// describeTarget says, for errors, where a logon goes.
func describeTarget(p map[string]string) string {
	target := "SAP"
	for _, name := range []string{"ashost", "mshost", "wshost", "dest"} {
		if p[name] != "" {
			target = p[name]
		}
	}
	if p["user"] != "" {
		target += " as " + p["user"]
	}
	if p["client"] != "" {
		target += " in client " + p["client"]
	}
	return driver.Redact(target, driver.Secrets(p)...)
}

type dialer struct {
	place, crypto, target string
	params                map[string]string
	secrets               []string
	password              func(context.Context) (string, error)
	timeout               time.Duration

	loading sync.Mutex
	lib     *library
}

func (d *dialer) dial(ctx context.Context) (rfc.Conn, error) {
	lib, err := d.load()
	if err != nil {
		return nil, err
	}
	params := maps.Clone(d.params)
	if d.password != nil {
		password, err := d.password(ctx)
		if err == nil && (password == "" || !isText(password)) {
			err = errors.New("it is empty, or no text")
		}
		if err != nil {
			return nil, fmt.Errorf("read the password for %s: %w", d.target, err)
		}
		params["passwd"] = password
	}
	c := &conn{
		caller:    &caller{library: lib, secrets: append(slices.Clone(d.secrets), params["passwd"])},
		functions: map[string]*signature{},
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.timeout, fmt.Errorf("no answer within %v", d.timeout))
	defer cancel()
	// A logon has no handle to cancel, so one that succeeds too late is closed then.
	abandoned, err := driver.Await(ctx, func() error { return c.open(params) }, func(done <-chan struct{}) {
		<-done
		c.Close()
	})
	if abandoned {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("log on to %s: %w", d.target, err)
	}
	return c, nil
}

// load remembers no failure, so that a daemon finds a library that is installed later.
func (d *dialer) load() (*library, error) {
	d.loading.Lock()
	defer d.loading.Unlock()
	if d.lib != nil {
		return d.lib, nil
	}
	lib, err := load(d.place)
	if err == nil && d.crypto != "" {
		err = lib.useCrypto(d.crypto)
	}
	if err != nil {
		return nil, err
	}
	d.lib = lib
	return lib, nil
}

func (c *conn) open(params map[string]string) error {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pin := func(s string) *uint16 {
		units := cString(s)
		pinned.Pin(units)
		return units
	}
	var list []connectionParameter
	for _, name := range slices.Sorted(maps.Keys(params)) {
		list = append(list, connectionParameter{name: pin(name), value: pin(params[name])})
	}
	c.handle = c.openConnection(&list[0], uint32(len(list)), &c.info)
	return c.checkHandle(c.handle)
}
