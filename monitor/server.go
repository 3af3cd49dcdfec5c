package monitor

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/secure"
)

const minToken = 16

// server is one setting of `listen`. Nil serves nothing.
type server struct {
	address string
	access  atomic.Pointer[access]
	routes  http.Handler
	log     *slog.Logger

	// listener and http are set while it runs.
	listener net.Listener
	http     *http.Server
}

// access is what may change while a server listens.
type access struct {
	token string
	tls   *tls.Config
}

// canBecome tells whether s can take another's access, so that no request is refused meanwhile.
func (s *server) canBecome(next *server) bool {
	return s != nil && next != nil && s.http != nil && s.address == next.address && (s.access.Load().tls == nil) == (next.access.Load().tls == nil)
}

// secret returns what a pair of keys names, or else nothing.
func secret(p agent.Password, key string) (string, error) {
	read := p.Reader()
	if read == nil {
		return "", nil
	}
	text, err := read(context.Background())
	if err != nil {
		return "", fmt.Errorf("%w: %s cannot be read: %w", agent.ErrUsage, key, err)
	}
	return strings.TrimSpace(text), nil
}

func newServer(l agent.Listen, routes http.Handler, log *slog.Logger) (s *server, err error) {
	if l.Address == "" {
		return nil, nil
	}
	s = &server{address: l.Address, routes: routes, log: log}
	a := &access{}
	s.access.Store(a)
	if a.token, err = secret(l.Token, "the token of `listen`"); err != nil {
		return nil, err
	}
	if l.Token.Reader() != nil && len(a.token) < minToken {
		return nil, fmt.Errorf("%w: the token of `listen` must have at least %d bytes, such as from `openssl rand -hex 32`", agent.ErrUsage, minToken)
	}
	if l.CertFile != "" {
		if a.tls, err = secure.TLS("", l.CertFile, l.KeyFile); err != nil {
			return nil, fmt.Errorf("%w: listen: %w", agent.ErrUsage, err)
		}
	}
	return s, nil
}

func (s *server) start() error {
	if s == nil {
		return nil
	}
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return fmt.Errorf("%w; free that address, or give `listen` another", err)
	}
	scheme := "http"
	if s.access.Load().tls != nil {
		current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.access.Load().tls, nil }
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{GetConfigForClient: current})
	}
	running := &http.Server{
		Handler: s, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		// A port check that hangs up is not worth a line.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.listener, s.http = listener, running
	go func() { _ = running.Serve(listener) }() // it returns when stopped
	s.log.Info("listening", "url", scheme+"://"+listener.Addr().String())
	return nil
}

// stop gives the requests that have begun a moment to end.
func (s *server) stop() {
	if s == nil || s.http == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Serve may not have taken the listener yet.
	_, _, _ = s.http.Shutdown(ctx), s.http.Close(), s.listener.Close()
	s.http = nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch token := s.access.Load().token; {
	case token == "" && !secure.Loopback((&url.URL{Host: r.Host}).Hostname()):
		// Another site can point its own name here, and so have a browser read the page.
		http.Error(w, "without a token, spile answers only to localhost and loopback addresses; use one, or give `listen` a token", http.StatusForbidden)
	case token != "" && !admits(r, token):
		w.Header().Set("WWW-Authenticate", `Basic realm="spile", charset="UTF-8"`)
		http.Error(w, "give the token as a Bearer token, or as the password of any user", http.StatusUnauthorized)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func admits(r *http.Request, wanted string) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	// Digests hide the length too.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) {
	var lines []string
	for _, a := range m.daemon.Activities() {
		for _, trouble := range troubles(a) {
			lines = append(lines, a.Entity+": "+string(trouble))
		}
	}
	if lines != nil {
		http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

// live does not answer while the scheduler is stuck, since both take the same lock.
func (m *Monitor) live(w http.ResponseWriter, _ *http.Request) {
	m.daemon.Agent()
	fmt.Fprintln(w, "ok")
}
