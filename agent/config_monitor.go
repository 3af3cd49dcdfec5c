package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
)

// Listen is where the daemon serves its metrics and its page. Without an address it does not.
type Listen struct {
	Address           string
	Token             Password
	CertFile, KeyFile string
}

// Alerts is where the daemon reports on entities. It has either URL or HiddenURL.
type Alerts struct {
	URL              string
	HiddenURL, Token Password
	Headers          map[string]string
	CAFile           string
	Insecure         bool
	// After is how long a trouble, or its end, must last before it is reported.
	After time.Duration
}

// addKeys adds the settings NAME_env and NAME_file.
func (p *Password) addKeys(name string, to Keys) Keys {
	only := func(set Setting) Setting {
		return func(s Section) error {
			if p.Reader() != nil {
				return s.Errorf("give only one of %s_env and %[1]s_file", name)
			}
			return set(s)
		}
	}
	to[name+"_env"], to[name+"_file"] = only(Text(&p.env)), only(Path(&p.file))
	return to
}

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); cmp.Or(err, portErr) != nil {
		return "", fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:9477", text)
	}
	return text, nil
}

func (l *Listen) set(s Section) (err error) {
	if address := Parsed(&l.Address, parseAddress); s.node.Kind == yaml.ScalarNode {
		err = address(s)
	} else {
		err = s.Read(l.Token.addKeys("token", Keys{"address": address, "cert_file": Path(&l.CertFile), "key_file": Path(&l.KeyFile)}), "address")
	}
	switch host, _, _ := net.SplitHostPort(l.Address); {
	case err != nil:
		return err
	case !secure.Loopback(host) && l.Token.Reader() == nil:
		return s.Errorf("listen: other hosts can reach %s, so it needs a token; write {address: %[1]q, token_file: PATH}, or listen on 127.0.0.1", l.Address)
	case l.KeyFile != "" && l.CertFile == "":
		return s.Errorf("listen: key_file needs cert_file")
	}
	return nil
}

var headerLine = lazy.Regexp(`^[\w-]+\n[^\x00-\x1f\x7f]*$`)

func (c *Config) setAlerts(s Section) error {
	a := &Alerts{Headers: map[string]string{}, After: 2 * time.Minute}
	c.Alerts = a
	err := s.Read(a.HiddenURL.addKeys("url", a.Token.addKeys("token", Keys{
		"url": Text(&a.URL), "headers": Table(a.Headers), "ca_file": Path(&a.CAFile), "insecure": Switch(&a.Insecure), "after": Duration(&a.After),
	})))
	if err != nil {
		return err
	}
	if (a.URL == "") == (a.HiddenURL.Reader() == nil) {
		return s.Fail(errors.New("give one of url, url_env and url_file"))
	}
	for name, value := range a.Headers {
		if !headerLine().MatchString(name + "\n" + value) {
			return s.Errorf("alerts: the header %q must have a name of letters, digits and -, and a value of one line", name)
		}
	}
	return nil
}
