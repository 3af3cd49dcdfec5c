package odata

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/oauth2"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
)

const (
	maxRedirects = 10
	// firstPause doubles with each try.
	firstPause = 250 * time.Millisecond
)

// errSilent marks a server that took a request and then said nothing.
var errSilent = errors.New("SAP sent nothing")

// session is the requests of one round or command. They share a logon.
type session struct {
	*Connection
	http     *http.Client
	password string
	token    *oauth2.Token
	// patience is the longest wait for a byte, and for a server that asks for time.
	patience time.Duration
	// tries is how often a request is sent that fails with no word on when to ask again.
	tries   int
	waiting func(what string)
}

// visit runs do in a session of its own.
func (c *Connection) visit(ctx context.Context, patience time.Duration, do func(*session) error) (err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	if transport.TLSClientConfig, err = secure.TLS(c.CAFile, c.CertFile, c.KeyFile); err != nil {
		return err
	}
	// SAP's server may ask for the client's certificate only once it knows the path.
	transport.TLSClientConfig.Renegotiation = tls.RenegotiateOnceAsClient
	// With its cookies, SAP keeps one security session and not one for each request.
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	s := &session{Connection: c, patience: patience, tries: 2, waiting: func(string) {}}
	s.http = &http.Client{Transport: transport, Jar: jar, CheckRedirect: c.checkRedirect}
	if c.Password != nil {
		if s.password, err = c.Password(ctx); err != nil {
			return fmt.Errorf("read the password of %s: %w", c.User, err)
		}
	}
	return do(s)
}

// unreachableError is a request that had no reply.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// refusedRedirect is a redirect that is not followed.
type refusedRedirect struct{ error }

func (c *Connection) checkRedirect(to *http.Request, before []*http.Request) error {
	switch {
	case to.URL.Scheme != c.root.Scheme || !strings.EqualFold(to.URL.Host, c.root.Host):
		return refusedRedirect{fmt.Errorf("the server redirects to %s://%s, and credentials go only to the configured origin; "+
			"if that is SAP, put it in `url`, and if it is a single sign-on page, have the service accept this logon", to.URL.Scheme, to.URL.Host)}
	case len(before) >= maxRedirects:
		return refusedRedirect{errors.New("the server's redirects do not end")}
	case terminates(to.URL) && !terminates(before[0].URL):
		return refusedRedirect{errors.New("the server redirects to the end of a subscription")}
	}
	return nil
}

// get reads a reply with status 200. It tries again until one begins, and never after.
func (s *session) get(ctx context.Context, u *url.URL, header http.Header, read func(body *bufio.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.patience, func() { cancel(fmt.Errorf("%w for %v", errSilent, s.patience)) })
	defer watchdog.Stop()

	var last error
	failures, started := 0, time.Now()
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Minute}
	response, err := backoff.Retry(ctx, func() (response *http.Response, err error) {
		watchdog.Reset(s.patience)
		defer watchdog.Stop()
		if response, last = s.send(ctx, u, header); last == nil {
			return response, nil
		}
		if reply, ok := errors.AsType[*statusError](last); ok && reply.retryAfter != nil && isPassing(last) {
			s.waiting("SAP asks for time")
			return nil, &backoff.RetryAfterError{Duration: max(*reply.retryAfter, min(time.Since(started)/4, time.Minute), firstPause/10)}
		}
		if failures++; failures >= s.tries || !isPassing(last) {
			return nil, backoff.Permanent(last)
		}
		return nil, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(s.patience))
	if err == nil {
		defer response.Body.Close()
		const bufferSize = 64 << 10
		body := bufio.NewReaderSize(watchedReader{response.Body, watchdog, s.patience}, bufferSize)
		if start, _ := body.Peek(len(bom)); bytes.Equal(start, []byte(bom)) {
			_, _ = body.Discard(len(bom)) // it has been peeked at
		}
		last = read(body)
	}
	if last != nil && ctx.Err() != nil && !errors.Is(last, source.ErrLogonRefused) {
		last = context.Cause(ctx)
	}
	if last != nil {
		return fmt.Errorf("GET %s: %w", u.Path, s.masked(last))
	}
	return nil
}

const bom = "\uFEFF"

// watchedReader counts only the time that is spent waiting for the server.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.patience)
	defer w.watchdog.Stop()
	return w.Reader.Read(p)
}

// send makes one request.
func (s *session) send(ctx context.Context, u *url.URL, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Set("User-Agent", "spile")
	hadToken := s.token.Valid()
	if err := s.authorize(request); err != nil {
		return nil, err
	}
	answered := source.TimeCall(ctx)
	response, err := s.http.Do(request)
	answered()
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, unreachableError{secure.Explain(failure.Err)}
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	failure := readFailure(response)
	switch {
	case response.StatusCode != http.StatusUnauthorized:
		return nil, failure
	case hadToken:
		s.token = nil // it may have been revoked early, and a new one costs no logon attempt
		return s.send(ctx, u, header)
	}
	return nil, fmt.Errorf("%w as %s: %w", source.ErrLogonRefused, s.logonName(), failure)
}

// isPassing tells whether a failure may be gone at the next try.
func isPassing(err error) bool {
	if reply, ok := errors.AsType[*statusError](err); ok {
		switch reply.status {
		case http.StatusAccepted, http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, redirect := errors.AsType[refusedRedirect](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !redirect && !untrusted && !errors.Is(err, source.ErrLogonRefused) && !errors.Is(err, http.ErrSchemeMismatch)
}

// retryAfter reads the header's seconds or date.
func retryAfter(header http.Header) *time.Duration {
	text := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return new(time.Duration(seconds) * time.Second)
	}
	if at, err := http.ParseTime(text); err == nil {
		return new(max(time.Until(at), 0))
	}
	return nil
}
