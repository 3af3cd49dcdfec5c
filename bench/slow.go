package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

const callDelay = 50 * time.Millisecond

// slowSource is a proxy on loopback that delays each call, and adds up the time
// from the first byte of a call to the last byte of its reply.
type slowSource struct {
	net.Listener
	mu sync.Mutex
	// waiting is set from a call until its reply starts, and counted is the moment up to which own goes.
	waiting bool
	counted time.Time
	own     time.Duration
}

func slowDown(address string) (*slowSource, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &slowSource{Listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				continue
			}
			go relay(server, client, s.call)
			go relay(client, server, s.reply)
		}
	}()
	return s, nil
}

// relay copies until either side ends, and tells of each portion before it passes it on.
func relay(to, from net.Conn, seen func()) {
	defer to.Close()
	buffer := make([]byte, 1<<20)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		seen()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (s *slowSource) call() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.waiting {
		s.waiting, s.counted = true, time.Now()
		time.Sleep(callDelay)
	}
}

func (s *slowSource) reply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.own, s.waiting, s.counted = s.own+now.Sub(s.counted), false, now
}

// takeTime returns the source's own time, and starts it afresh.
func (s *slowSource) takeTime() (own time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own, s.own = s.own, 0
	return own
}

// measureSlow times a load through a slow source, whose own time stands in DuckDB's place.
func (b *bench) measureSlow(ctx context.Context, c benchCase) (r result, err error) {
	s, dir := b.tools[0].(spile), filepath.Join(b.work, c.name)
	defer os.RemoveAll(dir)
	address := strings.TrimPrefix(s.pages, "http://")
	if c.load != odataLoad {
		var stop func()
		if address, stop, err = s.simulate(ctx); err != nil {
			return r, err
		}
		defer stop()
	}
	slow, err := slowDown(address)
	if err != nil {
		return r, err
	}
	defer slow.Close()
	config := map[input]string{
		odataLoad:    odataConfig("http://" + slow.Addr().String()),
		pipelineLoad: rfcConfig(slow.Addr(), "object: "+object+", load: initial"),
		tableLoad:    rfcConfig(slow.Addr(), "object: VBAK, reader: table"),
	}[c.load]
	for range b.runs {
		if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(configIn(dir), []byte(config), 0o600)); err != nil {
			return r, err
		}
		o, err := s.command(ctx, dir, "sync")
		status, statusErr := s.status(ctx, dir)
		if err = errors.Join(err, statusErr); err != nil {
			return r, err
		}
		if status.Rows != s.data.rows {
			return r, fmt.Errorf("of %d rows the store has %d", s.data.rows, status.Rows)
		}
		r[0].runs, r[1].runs = append(r[0].runs, o), append(r[1].runs, outcome{wall: slow.takeTime()})
	}
	r[0].size, err = treeSize(filepath.Join(dir, stateFolder))
	return r, err
}

var simulatorPort = regexp.MustCompile(`gwserv: (\d+)`)

// simulate starts the simulator in a process of its own, and returns where it takes RFC calls.
func (s spile) simulate(ctx context.Context) (address string, stop func(), err error) {
	config, stop, err := background(ctx, s.binary, "simulate", "--changes", "0", "--rows", strconv.Itoa(s.data.rows))
	if err != nil {
		return "", nil, err
	}
	for lines := bufio.NewScanner(config); lines.Scan(); {
		if match := simulatorPort.FindStringSubmatch(lines.Text()); match != nil {
			return "127.0.0.1:" + match[1], stop, nil
		}
	}
	stop()
	return "", nil, errors.New("the simulator has named no port")
}

func rfcConfig(address net.Addr, entity string) string {
	return fmt.Sprintf(`state: %s
connections:
  simulator: {kind: rfc, driver: builtin, params: {ashost: 127.0.0.1, sysnr: 00, gwserv: %d, client: %s, user: %s}, password_command: echo %s}
entities:
  %s: {connection: simulator, %s}
`, stateFolder, address.(*net.TCPAddr).Port, sapsim.Client, sapsim.User, sapsim.Password, entityName, entity)
}
