// Package odata reads entity sets of SAP Gateway's OData v2 services: with ODP's
// delta tokens where a service tracks changes, and else in full.
//
// A delta can be asked for again, so a round that breaks off loses nothing: the
// new token is stored only after the last page's rows.
package odata

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// Options say where a system is, and how to log on.
type Options struct {
	// URL is the folder that holds the services.
	URL    string
	Client string
	// Insecure allows plain http beyond loopback.
	Insecure bool

	// User and Password are for Basic authentication, or with TokenURL they are
	// an OAuth client's id and secret. Password is nil where there is none.
	User     string
	Password func(context.Context) (string, error)
	TokenURL string
	Scopes   []string
	// The files are in PEM form. KeyFile may be empty where CertFile holds the key too.
	CAFile, CertFile, KeyFile string
}

// Connection is one SAP system and client. It is a [source.System].
type Connection struct {
	Options
	root *url.URL
}

var _ source.System = (*Connection)(nil)

// NewConnection checks the options. It reads no file and does not touch the network.
func NewConnection(o Options) (c *Connection, err error) {
	c = &Connection{Options: o}
	if c.root, err = o.parseURL("url", o.URL); err != nil {
		return nil, err
	}
	switch {
	case c.root.RawQuery != "":
		return nil, errors.New("url must be the folder of the services, with no options; the client goes in `client`")
	case !regexp.MustCompile(`^(\d{3})?$`).MatchString(o.Client):
		return nil, errors.New("client must be three digits, such as 100")
	case o.KeyFile != "" && o.CertFile == "":
		return nil, errors.New("key_file needs cert_file")
	case o.CertFile != "" && c.root.Scheme != "https":
		return nil, errors.New("cert_file needs an https url")
	case o.Scopes != nil && o.TokenURL == "":
		return nil, errors.New("scopes needs token_url")
	case o.Password != nil && o.User == "", o.Password == nil && (o.CertFile == "" || o.TokenURL != ""):
		return nil, errors.New("a logon needs `user` with password_env, password_file or password_command; or else cert_file")
	case o.TokenURL != "":
		_, err = o.parseURL("token_url", o.TokenURL)
	}
	c.root.Path = path.Join("/", c.root.Path)
	return c, err
}

// parseURL never quotes the text, which may hold a password.
func (o Options) parseURL(key, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%s must start with https:// and a host", key)
	}
	switch {
	case u.User != nil:
		return nil, fmt.Errorf("a user or password does not belong in %s", key)
	case u.Scheme == "http" && !o.Insecure && !secure.Loopback(u.Hostname()):
		return nil, fmt.Errorf("%s is plain http, which shows the password and the rows to the network; use https, or set `insecure: true`", key)
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
	return u, nil
}

// Logon implements [source.System].
func (c *Connection) Logon() source.Logon {
	return source.Logon{System: c.root.Scheme + "://" + c.root.Host + strings.ToLower(c.root.Path), Client: c.Client, User: strings.ToUpper(c.User)}
}

// Name implements [source.System]. ODP keeps a subscription for each user.
func (c *Connection) Name() string { return c.Logon().String() }

// servicePath returns where a service lies.
func (c *Connection) servicePath(service string) (string, bool) {
	return path.Join(c.root.Path, service), !slices.ContainsFunc(strings.Split(service, "/"), func(s string) bool { return strings.Trim(s, ".") == "" })
}

// locate returns a set with only its name and its service.
func (c *Connection) locate(object string) (*entitySet, error) {
	service, set := path.Split(object)
	at, ok := c.servicePath(strings.TrimSuffix(service, "/"))
	if !ok || set == "" {
		return nil, fmt.Errorf("object %q must be SERVICE/EntitySet, as `spile search` lists it", object)
	}
	return &entitySet{service: at, declaredSet: declaredSet{Name: set}}, nil
}

// Source implements [source.Connection].
func (c *Connection) Source(s source.Settings) (source.Source, error) {
	named, err := c.locate(s.Object)
	switch {
	case err != nil:
		return nil, err
	case s.Subscriber != "":
		return nil, errors.New("an OData subscription has no name, only a user; leave `subscriber` out")
	}
	return &entity{feed.Decoder{Settings: s}, c, named.service}, s.CheckCapture("odp")
}

type entity struct {
	feed.Decoder
	connection *Connection
	service    string
}

func (e *entity) Origin() map[string]string {
	logon := e.connection.Logon()
	return map[string]string{"kind": "odata", "system": logon.System, "client": logon.Client, "user": logon.User}
}

func (e *entity) Subscription() string {
	if !e.Settings.Subscribes() {
		return ""
	}
	return fmt.Sprintf("the subscription to %s in %s", path.Base(e.service), e.connection.Name())
}

func (e *entity) Kept(data []byte) (live bool, unneeded []string) {
	n := e.connection.notesOf(data)
	for _, object := range n.Objects {
		if !e.Settings.Subscribes() || !strings.EqualFold(object, e.Settings.Object) {
			unneeded = append(unneeded, object)
		}
	}
	return n.First != "" && strings.EqualFold(n.Object, e.Settings.Object), unneeded
}
