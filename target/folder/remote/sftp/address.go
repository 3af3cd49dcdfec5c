// Package sftp keeps a folder on an SFTP server.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

// Address is a folder on a server. A path that starts with ~ is in the user's home.
type Address struct {
	remote.Place
	server string
	pin    pin
}

// New returns the address of a place whose scheme is sftp.
func New(p remote.Place) (Address, error) {
	host := url.URL{Host: p.Host}
	pinned, err := parsePin(p.Settings["host_key"])
	if pinned.fingerprint != "" && p.Settings["known_hosts"] != "" {
		err = errors.New("give only one of host_key and known_hosts")
	}
	return Address{p, net.JoinHostPort(host.Hostname(), cmp.Or(host.Port(), "22")), pinned}, err
}

// Open implements [folder.Address].
func (a Address) Open(ctx context.Context) (folder.Folder, error) {
	s, err := a.connect(ctx)
	if err != nil {
		return nil, a.Fail(ctx, "", err)
	}
	return s, nil
}

func (a Address) connect(ctx context.Context) (*session, error) {
	methods, done, err := a.logon(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	config := &ssh.ClientConfig{User: a.User, Auth: methods}
	if err := a.checkHost(config); err != nil {
		return nil, err
	}
	conn, err := remote.Dial(ctx, "tcp", a.server)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, a.server, config)
	if err != nil {
		return nil, err
	}
	s := &session{Place: a.Place, conn: ssh.NewClient(secured, channels, requests), root: "/" + a.Path, closed: make(chan struct{})}
	if home, within, _ := strings.Cut(a.Path, "/"); home == "~" {
		s.root = cmp.Or(within, ".")
	}
	if s.client, err = sftp.NewClient(s.conn); err != nil {
		s.conn.Close()
		return nil, err
	}
	go s.keepAlive()
	return s, nil
}

// keepAlive makes a healthy server speak while there is nothing to send.
func (s *session) keepAlive() {
	for tick := time.Tick(remote.Silence / 4); ; {
		select {
		case <-s.closed:
			return
		case <-tick:
			_, _, _ = s.conn.SendRequest("keepalive@openssh.com", true, nil) // the next call reports a failure
		}
	}
}

// watch ends the connection if a call outlasts its context, as no request can be
// cancelled. The call has a moment to clean up. It must call done.
func (s *session) watch(ctx context.Context) (done func()) {
	returned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(2 * time.Second):
			s.conn.Close()
		}
	})
	return func() {
		stop()
		close(returned)
	}
}

func (s *session) Close() error {
	s.closing.Do(func() { close(s.closed) })
	// All that was written has been confirmed, and the connection goes first since a dead server would hold up the rest.
	_, _ = s.conn.Close(), s.client.Close()
	return nil
}
