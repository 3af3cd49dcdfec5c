package builtin

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	orfc "github.com/oisee/open-rfc-go/rfc"
)

// Frames are a big-endian length of four bytes and a payload.
const (
	pingFrame = "\x00\x00\x00\x08NI_PING\x00"
	pongFrame = "\x00\x00\x00\x08NI_PONG\x00"
)

// relay is a SOCKS5 proxy on loopback that joins the first client who knows
// its secret to an open connection to SAP. A proxy is the only way to put
// anything between the library and its socket.
type relay struct {
	sap      net.Conn
	listener net.Listener
	secret   string
	taken    atomic.Bool
	running  sync.WaitGroup
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc
	// sending keeps a pong out of the middle of a request's frame.
	sending sync.Mutex
}

func startRelay(sap net.Conn) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("the builtin driver needs a loopback port: %w", err)
	}
	r := &relay{sap: sap, listener: listener, secret: rand.Text()}
	r.alive, r.end = context.WithCancelCause(context.Background())
	context.AfterFunc(r.alive, func() { sap.Close() })
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				r.end(fmt.Errorf("the builtin driver's loopback relay: %w", err))
				listener.Close()
				return
			}
			r.running.Go(func() { r.serve(client) })
		}
	})
	return r, nil
}

func (r *relay) options() *orfc.SOCKS5Options {
	return &orfc.SOCKS5Options{ProxyAddress: r.listener.Addr().String(), Username: socksUser, Password: r.secret}
}

// cut ends the connection and so any call on it. The port stays bound, or a
// stranger could take it and be sent the library's next logon.
func (r *relay) cut() { r.end(nil) }

// close is for when the library is no longer running.
func (r *relay) close() {
	r.cut()
	r.sap.Close()
	r.listener.Close()
	r.running.Wait()
}

// failure returns why the connection broke, or nil if it is up or was cut.
func (r *relay) failure() error {
	if cause := context.Cause(r.alive); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(r.alive, func() { client.Close() })()
	if !admit(client, r.secret) || r.taken.Swap(true) {
		return
	}
	r.running.Go(func() {
		// The library reports its own reason for hanging up.
		_ = r.forwardRequests(client)
		r.cut()
	})
	err := r.forwardReplies(client)
	r.end(fmt.Errorf("the connection to %s was lost: %w", r.sap.RemoteAddr(), err))
}

func (r *relay) forwardRequests(client net.Conn) error {
	from := bufio.NewReader(client)
	for {
		size, err := nextFrameSize(from)
		if err != nil {
			return err
		}
		r.sending.Lock()
		err = copyFrame(r.sap, from, size)
		r.sending.Unlock()
		if err != nil {
			return err
		}
	}
}

func (r *relay) forwardReplies(client net.Conn) error {
	from := bufio.NewReaderSize(r.sap, 64<<10)
	for {
		size, err := nextFrameSize(from)
		if err != nil {
			return err
		}
		if skipPing(from, size) {
			r.sending.Lock()
			_, err = io.WriteString(r.sap, pongFrame)
			r.sending.Unlock()
		} else {
			err = copyFrame(client, from, size)
		}
		if err != nil {
			return err
		}
	}
}

// nextFrameSize returns the size of the next frame, length included, and
// leaves it unread.
func nextFrameSize(from *bufio.Reader) (int64, error) {
	length, err := from.Peek(4)
	if err != nil {
		return 0, err
	}
	return 4 + int64(binary.BigEndian.Uint32(length)), nil
}

func skipPing(from *bufio.Reader, size int64) bool {
	if size != int64(len(pingFrame)) {
		return false
	}
	if frame, _ := from.Peek(len(pingFrame)); string(frame) != pingFrame {
		return false
	}
	_, err := from.Discard(len(pingFrame))
	return err == nil
}

// copyFrame writes from the reader's own buffer; io.CopyN would allocate one
// for each frame.
func copyFrame(to io.Writer, from *bufio.Reader, size int64) error {
	for size > 0 {
		piece, err := from.Peek(int(min(size, int64(from.Size()))))
		if err != nil {
			return err
		}
		if _, err := to.Write(piece); err != nil {
			return err
		}
		if _, err := from.Discard(len(piece)); err != nil {
			return err
		}
		size -= int64(len(piece))
	}
	return nil
}
