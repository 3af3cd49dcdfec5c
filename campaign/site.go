package main

import (
	"cmp"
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

// site is one simulator or database, and one folder in which spile replicates from it.
type site struct {
	source
	size
	binary, folder string
	password       string
	// sim stands idle where postgres is set.
	sim      *sapsim.Server
	postgres *postgresTable
	rows     changing
	relay    *relay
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

func openSite(ctx context.Context, binary, folder string, src source, z size, seed uint64) (s *site, err error) {
	s = &site{source: src, size: z, binary: binary, folder: folder, password: sapsim.Password, random: rand.New(rand.NewPCG(seed, 0))}
	// Pages of 25 rows would make a large load take minutes.
	src.switches.GatewayPaging = src.switches.GatewayPaging && !z.large
	if s.sim, err = sapsim.Start(sapsim.Options{Seed: seed, Rows: s.orders, OData: src.switches, Tables: src.tables}); err != nil {
		return nil, err
	}
	upstream, err := s.openRows(ctx, seed)
	if err == nil {
		s.loadedKeys = keysOf(s.rows)
		s.relay, err = startRelay(upstream, s.onRequest)
	}
	if err == nil {
		err = s.furnish(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, &s.transcript), s.close())
	}
	return s, nil
}

// openRows returns the address that serves them.
func (s *site) openRows(ctx context.Context, seed uint64) (address string, err error) {
	at := "rfc://" + net.JoinHostPort(s.sim.Host(), strconv.Itoa(s.sim.Port()))
	switch s.protocol {
	case overSQL:
		if s.postgres, err = openPostgresTable(ctx, s.orders, seed); err != nil {
			return "", err
		}
		s.rows, s.password, at = s.postgres, s.postgres.db.Password, s.postgres.db.URL
	case overReadTable:
		s.rows = openSAPTable(s.sim, s.object)
	case overRFC:
		s.rows = s.entity()
	default:
		s.rows, at = s.entity(), s.sim.ODataURL()
	}
	u, err := url.Parse(at)
	if err != nil {
		return "", err
	}
	// Only a database's URL may lack the port.
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5432")), nil
}

// entity is for the sources that read no table.
func (s *site) entity() *sapsim.Entity { return s.sim.Entity(s.object) }

func (s *site) furnish(ctx context.Context) error {
	err := errors.Join(os.MkdirAll(s.disk(), 0o700), os.MkdirAll(filepath.Join(s.folder, recordingsFolder, s.object), 0o700), s.configure())
	if s.protocol == fromFiles {
		for p := range s.entity().Load(s.packageRows, false) {
			err = errors.Join(err, s.record(p))
		}
	}
	if err != nil || s.protocol != overSQL || s.capture != byLog {
		return err
	}
	o, err := s.run(ctx, []string{"triggers", entityName}, nil)
	if err != nil {
		return err
	}
	return s.postgres.db.Run(ctx, o.Output)
}

func (s *site) configure() error { return os.WriteFile(s.configPath(), []byte(s.config()), 0o600) }

func (s *site) close() (err error) {
	if s.relay != nil {
		err = s.relay.listener.Close()
	}
	if s.postgres != nil {
		err = errors.Join(err, s.postgres.close())
	}
	return errors.Join(err, s.sim.Close())
}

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
		s.rows.Churn(s.changes)
		return nil
	}
	for left := s.changes; left > 0 && err == nil; left -= s.packageRows {
		err = s.record(s.entity().Changes(min(left, s.packageRows), false))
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
	if s.random.IntN(2) == 0 && s.streaming > 0 {
		n := min(1+s.random.IntN(s.changes/10), s.streaming)
		s.rows.Churn(n)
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

// run runs spile, kills it when ctx ends, and waits until the source is idle.
func (s *site) run(ctx context.Context, args []string, watch func(*os.Process, linux.Call)) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, hangLimit)
	defer cancel()
	started := time.Now()
	argv := append([]string{s.binary, "--config", s.configPath()}, args...)
	o.Exit, err = linux.Run(ctx, argv, []string{passwordVariable + "=" + s.password}, watch)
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
