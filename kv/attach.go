package kv

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"sync"
)

// ErrDetached means that the process which was asked for a state file has gone.
var ErrDetached = errors.New("the spile process that held the state has ended; try again")

// remote is the tree that [Files.Serve] gives.
type remote struct {
	writing bool

	mu  sync.Mutex
	in  *gob.Decoder
	out *gob.Encoder
}

// Attach returns a read-only store of one point in time, from a connection that [Files.Serve] answers. It closes that.
func Attach(conn net.Conn, path string) (*Store, error) {
	r := &remote{in: gob.NewDecoder(conn), out: gob.NewEncoder(conn)}
	s := newStore(&file{path: path}, sync.OnceValue(conn.Close), Options{ReadOnly: true})
	s.remote = r
	greeting, err := r.receive()
	if r.writing = greeting.Writing; err == nil {
		err = s.read(s.checkFormat)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// remoteError has the other process's words, which name the file.
type remoteError struct {
	text string
	kind error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.kind }

func (r *remote) receive() (a answer, err error) {
	if err := r.in.Decode(&a); err != nil {
		return a, fmt.Errorf("%w (%w)", ErrDetached, err)
	}
	if a.Error != "" {
		return a, remoteError{a.Error, append([]error{nil}, errorKinds()...)[min(a.Kind, len(errorKinds()))]}
	}
	return a, nil
}

func (r *remote) ask(q question) (answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.out.Encode(q); err != nil {
		return answer{}, fmt.Errorf("%w (%w)", ErrDetached, err)
	}
	return r.receive()
}

func (r *remote) list(path ...[]byte) (listing, error) {
	a, err := r.ask(question{true, path})
	return a.Listing, err
}

func (r *remote) value(path ...[]byte) ([]byte, error) {
	a, err := r.ask(question{false, path})
	return a.Value, err
}

func (*remote) release() {}
