// Package sqlconn logs on to PostgreSQL, SAP HANA and SQL Server, for the source
// that reads them and the target that writes them.
//
// Only the files named *_driver.go import a driver, and the build tag lite leaves those out.
package sqlconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
)

// Options say which database to log on to.
type Options struct {
	// URL is postgres://, hdb:// or sqlserver://, then user@host/database and the driver's own parameters.
	URL string
	// Password is asked at each logon. Only PostgreSQL can do without one.
	Password func(context.Context) (string, error)
	// Insecure lets the connection go without verified TLS beyond loopback.
	Insecure bool
	CAFile   string
}

// Server is a database that can be logged on to.
type Server struct {
	options Options
	Product Product
	url     url.URL
	// params has the url's parameters, under names in lower case.
	params map[string]string
}

// New checks the options. It does not touch the database, and no error quotes the url.
func New(o Options) (*Server, error) {
	u, err := url.Parse(o.URL)
	if err != nil || productOf(u.Scheme) == "" {
		return nil, errors.New("url must be like postgres://user@host/database, or start with hdb:// or sqlserver://")
	}
	s := &Server{options: o, Product: productOf(u.Scheme), url: *u, params: map[string]string{}}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the parameters in url must be like ?name=value&name=value")
	}
	_, hasPassword := u.User.Password()
	for name := range query {
		lower := strings.ToLower(strings.TrimSpace(name))
		s.params[lower] = query.Get(name)
		hasPassword = hasPassword || strings.Contains(lower, "password") || lower == "pwd"
	}
	switch {
	case hasPassword:
		return nil, errors.New("a password does not belong in url; use password_env, password_file or password_command")
	case u.User.Username() == "" || s.host() == "":
		return nil, fmt.Errorf("url must name a user and a host, as in %s://user@host/database", u.Scheme)
	case o.Password == nil && s.Product != Postgres:
		// A logon with none would count as a wrong one.
		return nil, fmt.Errorf("a logon to %s needs password_env, password_file or password_command", s.Product)
	case o.Insecure && o.CAFile != "":
		return nil, errors.New("`insecure: true` verifies nothing, and so cannot go with ca_file")
	}
	return s, s.Product.built()
}

func (s *Server) host() string { return cmp.Or(s.params["host"], s.params["server"], s.url.Hostname()) }

func (s *Server) database() string {
	return cmp.Or(s.params["dbname"], s.params["database"], s.params["databasename"], strings.TrimPrefix(s.url.Path, "/"))
}

// verifies tells whether TLS is needed and verified, where the url does not say.
func (s *Server) verifies() bool {
	host := s.host()
	local := secure.Loopback(host) || host[0] == '/' && !strings.Contains(host, ",")
	return s.options.CAFile != "" || !s.options.Insecure && (!local || s.params["hostaddr"] != "")
}

// address returns the url for a driver, with those of some parameters that it lacks and that are not empty.
func (s *Server) address(defaults map[string]string) url.URL {
	u, query := s.url, s.url.Query()
	for name, value := range defaults {
		if _, given := s.params[strings.ToLower(name)]; !given && value != "" {
			query.Set(name, value)
		}
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u
}

// Param returns a parameter of the url, by its name in lower case.
func (s *Server) Param(name string) string { return s.params[name] }

// Logon names the database in the same way however the url was typed.
func (s *Server) Logon() source.Logon {
	scheme, port := s.Product.usual()
	place := net.JoinHostPort(strings.ToLower(s.host()), cmp.Or(s.params["port"], s.url.Port(), port))
	if path := strings.TrimPrefix(s.url.Path, "/"); s.Product == SQLServer && path != "" && s.params["database"] != "" {
		place += "/" + path // an instance of SQL Server
	}
	return source.Logon{System: scheme + "://" + place + "/" + s.database(), User: s.url.User.Username()}
}

// Password reads the password, if there is one.
func (s *Server) Password(ctx context.Context) (password string, err error) {
	if s.options.Password == nil {
		return "", nil
	}
	if password, err = s.options.Password(ctx); err != nil {
		return "", fmt.Errorf("read the password of %s: %w", s.url.User.Username(), err)
	}
	return password, nil
}

// Explain adds the database and the next step to the failure of a logon.
func (s *Server) Explain(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, source.ErrLogonRefused) && regexp.MustCompile(`(?i)tls|x509`).MatchString(err.Error()) {
		err = fmt.Errorf("%w; name your company's CA in `ca_file`, or set `insecure: true` for a server without TLS", err)
	}
	return fmt.Errorf("log on to %s: %w", s.Logon(), err)
}
