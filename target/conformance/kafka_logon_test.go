//go:build !lite

package conformance_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/target/kafka"
)

// selfSigned returns a file with a certificate for 127.0.0.1 and its key.
func selfSigned(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	fixture.Check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	path := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	fixture.Check(t, errors.Join(certErr, err, os.WriteFile(path, both, 0o600)))
	return path
}

// tries expects check and a publication to fail with other settings.
func (b *broker) tries(settings string, words ...string) {
	b.t.Helper()
	r := b.rig(notes(), settings)
	r.load(1)
	for _, err := range []error{r.checkSubject(), r.publish().Err} {
		if says(b.t, err, words...); strings.Contains(err.Error(), "sesame") {
			b.t.Errorf("the password is in %q", err)
		}
	}
}

func (b *broker) admits(settings string) {
	r := b.rig(notes(), settings)
	fixture.Check(b.t, r.checkSubject())
	for range 2 {
		r.startAfresh()
		r.heals()
	}
}

func TestKafkaTLS(t *testing.T) {
	t.Parallel()
	own := selfSigned(t)
	config, err := secure.TLS(own, own, "")
	fixture.Check(t, err)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	b := newBroker(t, kfake.TLS(config))
	b.logon = []kgo.Opt{kgo.DialTLSConfig(config)}
	b.tries("", "`tls`")
	b.tries("tls: true", "name your company's CA")
	b.tries(fmt.Sprintf("ca_file: %q", own), "topic e")
	b.admits(fmt.Sprintf("ca_file: %q, cert_file: %[1]q", own))
}

func TestKafkaSASL(t *testing.T) {
	t.Parallel()
	for name, mechanism := range kafka.Mechanisms() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t, kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(name), "spile", "sesame"))
			b.logon = []kgo.Opt{kgo.SASL(mechanism("spile", "sesame"))}
			logon := "sasl: " + name + ", user: spile, password_command: echo sesame"
			b.tries(logon+"2", "the password")
			b.admits(logon)
		})
	}
}

// unspecified is a listener on loopback that gives its address as 0.0.0.0.
type unspecified struct{ net.Listener }

func (l unspecified) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4zero, Port: l.Listener.Addr().(*net.TCPAddr).Port}
}

func TestKafkaKeepsThePasswordFromABrokerThatTheClusterNames(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "spile", "sesame"), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		return unspecified{l}, err
	}))
	r := b.rig(notes(), "sasl: plain, user: spile, password_command: echo sesame")
	r.settings = strings.Replace(r.settings, "0.0.0.0", "127.0.0.1", 1)
	r.configure()
	r.load(1)
	says(t, r.publish().Err, "the logon at 0.0.0.0")
}

func TestKafkaFailsAtAClosedPort(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	r := b.rig(notes(), "")
	b.Close()
	r.load(1)
	says(t, r.publish().Err, "topic e", "refused")
}
