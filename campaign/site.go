package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spile-agent/spile/campaign/linux"
	"github.com/spile-agent/spile/internal/sapsim"
)

// hangLimit is far more than any run takes.
const hangLimit = 3 * time.Minute

// site is one simulator, and one folder in which spile replicates from it.
type site struct {
	source
	size
	binary, folder string
	sim            *sapsim.Server
	entity         *sapsim.Entity
	relay          *relay
	// loadedKeys are those that the entity had before any change.
	loadedKeys map[string]bool
	recordings int
	transcript strings.Builder

	mu     sync.Mutex // guards the rest
	random *rand.Rand
	// streaming is how many changes are still to be made, a few at each request.
	streaming int
	requests  int
	mishaps   map[int]mishap
}

func openSite(binary, folder string, src source, z size, seed uint64) (s *site, err error) {
	s = &site{source: src, size: z, binary: binary, folder: folder, random: rand.New(rand.NewPCG(seed, 0))}
	// Pages of 25 rows would make a large load take minutes.
	src.switches.GatewayPaging = src.switches.GatewayPaging && !z.large
	if s.sim, err = sapsim.Start(sapsim.Options{Seed: seed, Rows: s.orders, OData: src.switches}); err != nil {
		return nil, err
	}
	s.entity = s.sim.Entity(s.object)
	s.loadedKeys = keysOf(s.entity)
	upstream := net.JoinHostPort(s.sim.Host(), strconv.Itoa(s.sim.Port()))
	if s.protocol != overRFC {
		gateway, _ := url.Parse(s.sim.ODataURL()) // the simulator spells it
		upstream = gateway.Host
	}
	if s.relay, err = startRelay(upstream, s.onRequest); err != nil {
		return nil, errors.Join(err, s.sim.Close())
	}
	if err := s.furnish(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *site) furnish() error {
	err := errors.Join(
		os.MkdirAll(s.disk(), 0o700),
		os.MkdirAll(filepath.Join(s.folder, recordingsFolder, s.object), 0o700),
		os.WriteFile(s.configPath(), []byte(s.config(s.entity, s.size, s.relay.port())), 0o600))
	if s.protocol == fromFiles {
		for p := range s.entity.Load(s.packageRows, false) {
			err = errors.Join(err, s.record(p))
		}
	}
	return err
}

func (s *site) close() error { return errors.Join(s.relay.listener.Close(), s.sim.Close()) }

func (s *site) configPath() string { return filepath.Join(s.folder, "spile.yaml") }
func (s *site) disk() string       { return filepath.Join(s.folder, diskFolder) }
func (s *site) backupPath() string { return filepath.Join(s.disk(), "backup") }
func (s *site) statePath() string  { return filepath.Join(s.disk(), "state", entityName+".db") }
func (s *site) snapshotPath() string {
	return filepath.Join(s.disk(), "out", entityName+".parquet")
}

func (s *site) record(p sapsim.Package) error {
	s.recordings++
	return os.WriteFile(filepath.Join(s.folder, recordingsFolder, s.object, fmt.Sprintf("%06d.json", s.recordings)), p.Envelope, 0o600)
}

// change makes the changes that fall between two runs.
func (s *site) change() (err error) {
	s.note("%d changes", s.changes)
	if s.protocol != fromFiles {
		s.entity.Churn(s.changes)
		return nil
	}
	for left := s.changes; left > 0 && err == nil; left -= s.packageRows {
		err = s.record(s.entity.Changes(min(left, s.packageRows), false))
	}
	return err
}

// stream makes changes go on during the next run.
func (s *site) stream() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streaming = s.changes
}

// harm lets so many requests of the next run pass, and harms the one after.
func (s *site) harm(skip int, m mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mishaps = map[int]mishap{skip: m}
}

func (s *site) onRequest() mishap {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.random.IntN(2) == 0 {
		n := min(1+s.random.IntN(s.changes/10), s.streaming)
		s.entity.Churn(n)
		s.streaming -= n
	}
	s.requests++
	return s.mishaps[s.requests-1]
}

// outcome is how a run of spile went.
type outcome struct {
	linux.Exit
	requests int
	took     time.Duration
}

// run runs spile, kills it when ctx ends, and waits until the simulator is idle.
func (s *site) run(ctx context.Context, args []string, watch func(*os.Process, linux.Call)) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, hangLimit)
	defer cancel()
	started := time.Now()
	argv := append([]string{s.binary, "--config", s.configPath()}, args...)
	o.Exit, err = linux.Run(ctx, argv, []string{passwordVariable + "=" + sapsim.Password}, watch)
	o.took = time.Since(started)
	s.relay.settle()
	s.note("spile %s: exit code %d\n%.2000s", strings.Join(args, " "), o.Code, o.Output)
	if o.took >= hangLimit {
		err = errors.Join(err, fmt.Errorf("spile hung for %v", hangLimit))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	o.requests, s.requests, s.streaming, s.mishaps = s.requests, 0, 0, nil
	return o, err
}

// succeed runs spile with no fault, and requires the exit code 0.
func (s *site) succeed(ctx context.Context, args ...string) error {
	o, err := s.run(ctx, args, nil)
	if err == nil && o.Code != 0 {
		err = fmt.Errorf("`spile %s` met no fault, and exited with %d", strings.Join(args, " "), o.Code)
	}
	return err
}

func (s *site) letGo() {
	s.note("SAP lets go of %d stale graphs", s.sim.RunningGraphs())
	s.sim.ReleaseStale()
}

func (s *site) note(format string, args ...any) {
	fmt.Fprintln(&s.transcript, "* "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}
