package main

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// mishap is what the network does to one request.
type mishap int32

const (
	unharmed mishap = iota
	requestDropped
	replyLost
	replyCut
)

// relay stands between spile and one port of the source, on loopback. It knows
// no protocol: a request is what a client sends before it is answered.
type relay struct {
	listener net.Listener
	upstream string
	// onRequest runs before each request is passed on. Calls may overlap.
	onRequest func() mishap

	mu   sync.Mutex
	idle *sync.Cond
	open int
}

func startRelay(upstream string, onRequest func() mishap) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, upstream: upstream, onRequest: onRequest}
	r.idle = sync.NewCond(&r.mu)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.count(+1)
			go func() {
				defer r.count(-1)
				r.serve(client)
			}()
		}
	}()
	return r, nil
}

func (r *relay) port() int { return r.listener.Addr().(*net.TCPAddr).Port }

func (r *relay) count(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open += change
	r.idle.Broadcast()
}

// settle waits until the source has done all that a client, now gone, asked of it.
func (r *relay) settle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.open > 0 {
		r.idle.Wait()
	}
}

// serve returns once the source has closed its side. Any failure shows to
// the client as a closed connection.
func (r *relay) serve(client net.Conn) {
	defer client.Close()
	conn, err := net.Dial("tcp", r.upstream)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	var asking atomic.Bool
	var fate atomic.Int32
	go func() {
		pass(server, client, func(data []byte) []byte {
			if !asking.Swap(true) {
				fate.Store(int32(r.onRequest()))
			}
			if mishap(fate.Load()) == requestDropped {
				return nil
			}
			return data
		})
		_ = server.CloseWrite()
	}()
	pass(client, server, func(data []byte) []byte {
		asking.Store(false)
		switch mishap(fate.Load()) {
		case replyLost:
			return nil
		case replyCut:
			return data[:len(data)/2]
		}
		return data
	})
	client.Close()
	_, _ = io.Copy(io.Discard, server)
}

// pass copies until either side fails, or filter holds something back.
func pass(to io.Writer, from io.Reader, filter func([]byte) []byte) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if sent, _ := to.Write(filter(buffer[:n])); sent < n {
			return
		}
	}
}
