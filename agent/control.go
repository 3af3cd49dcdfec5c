package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/socket"
)

const daemonSocket = "daemon.sock"

// call is the first message on the daemon's socket.
type call struct {
	// Read names a state file. Without one, the connection is for a command.
	Read string `json:"read,omitempty"`
}

// Origin is the file that a configuration was read from.
type Origin struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

func originOf(path string, content []byte) Origin {
	return Origin{strings.ToValidUTF8(resolved(path), "?"), fmt.Sprintf("%x", sha256.Sum256(content))}
}

// callDaemon returns a connection to the daemon of a state folder, and its configuration.
func callDaemon(state string, c call) (conn net.Conn, origin Origin, err error) {
	if conn, err = socket.Dial(filepath.Join(state, daemonSocket)); err != nil {
		return nil, origin, err
	}
	if err = json.NewDecoder(conn).Decode(&origin); err == nil {
		err = send(conn, c)
	}
	if err != nil {
		return nil, origin, errors.Join(err, conn.Close())
	}
	return conn, origin, nil
}

// Daemon returns a connection for one command to the daemon that has this state, if one
// runs, and the configuration that it has.
func (a *Agent) Daemon() (conn net.Conn, origin Origin, runs bool) {
	conn, origin, err := callDaemon(a.Config.State, call{})
	return conn, origin, err == nil
}

// byteReader keeps a decoder from reading past its message.
type byteReader struct{ io.Reader }

func (r byteReader) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 1)]) }

func (d *Daemon) answer(ctx context.Context, conn net.Conn, command func(*Agent, net.Conn)) {
	defer conn.Close()
	// A caller that has stalled does not keep the daemon from stopping.
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Minute)) })()
	a, c := d.Agent(), call{}
	if send(conn, a.Config.Origin) != nil || json.NewDecoder(byteReader{conn}).Decode(&c) != nil {
		return
	}
	if c.Read == "" {
		command(a, conn)
		d.retryNow()
		d.refresh()
	} else {
		a.Files.Serve(conn, filepath.Join(a.Config.State, filepath.Base(c.Read)))
	}
}

// send writes an object, and nothing after it.
func send[T call | Origin](w io.Writer, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
