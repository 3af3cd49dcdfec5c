package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/internal/secure"
)

// Silence is how long a connection may move no byte.
const Silence = time.Minute

// Dial returns a connection whose reads and writes fail after [Silence], however long a transfer takes.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watched{conn}, nil
}

// watched moves both deadlines at each call, since a read waits for the answer all through an upload.
type watched struct{ net.Conn }

func (c watched) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(Silence)) // it fails only where the read will
	return c.Conn.Read(p)
}

func (c watched) Write(p []byte) (n int, err error) {
	for done := 0; n < len(p) && err == nil; n += done {
		_ = c.SetDeadline(time.Now().Add(Silence))
		done, err = c.Conn.Write(p[n:min(len(p), n+256<<10)])
	}
	return n, err
}

// CheckEndpoint refuses what is no server's URL, and plain http beyond loopback unless that is allowed.
func CheckEndpoint(endpoint string, insecure bool) error {
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("the endpoint must be a URL such as https://store.example.com:9000, with no credentials or query")
	case u.Scheme == "http" && !insecure && !secure.Loopback(u.Hostname()):
		return fmt.Errorf("the endpoint %s is plain http, which shows the rows to the network; use https, or set insecure to true", u.Host)
	}
	return nil
}

// errDropped is what a reader gets from a writer that has failed. That writer's own
// error will not do, since drivers take some errors for the end of the file.
var errDropped = errors.New("the file was dropped")

// Pipe lets send read what write writes. It returns the error of the one that failed first.
func Pipe(write func(io.Writer) error, send func(io.Reader) error) error {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(r)
		r.CloseWithError(err)
		sent <- err
	}()
	if err := write(w); err != nil {
		w.CloseWithError(errDropped)
		<-sent
		return err
	}
	w.Close()
	return <-sent
}

// ProbeName returns a new name for a file that shows whether a folder can be written, and that no list has.
func ProbeName() string { return disk.TempName("check") }
