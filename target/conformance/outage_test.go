package conformance_test

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
)

// unmounted returns the outage of a folder: a file is in its place.
func unmounted(t *testing.T, path string) func(bool) {
	return func(down bool) {
		from, to := path, path+".away"
		if !down {
			fixture.Check(t, os.Remove(path))
			from, to = to, from
		}
		if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
			fixture.Check(t, err)
		}
		if down {
			fixture.Check(t, os.WriteFile(path, nil, 0o600))
		}
	}
}

// relayTo returns an address on loopback that leads to a server, and its outage: each connection is closed at once.
func relayTo(t *testing.T, server string) (address string, down func(bool)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var isDown atomic.Bool
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if upstream, err := net.Dial("tcp", server); err != nil {
				_ = client.Close()
			} else if isDown.Load() {
				_, _ = client.Close(), upstream.Close()
			} else {
				go pass(client, upstream)
				go pass(upstream, client)
			}
		}
	}()
	return listener.Addr().String(), isDown.Store
}
