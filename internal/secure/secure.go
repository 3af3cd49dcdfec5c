// Package secure holds what all connections do alike to keep passwords and rows off the network.
package secure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Loopback tells whether a host, without a port, is this one.
func Loopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// TLS reads the files of the settings ca_file, cert_file and key_file, any of which
// may be empty. It is called at each logon, so that they can be renewed.
func TLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		data, err := readPEM(caFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		// The system's stay, for a proxy and for a token endpoint.
		config.RootCAs, _ = x509.SystemCertPool()
		if config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool()); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM form", caFile)
		}
	}
	if certFile != "" {
		certificate, certErr := readPEM(certFile)
		key, keyErr := readPEM(cmp.Or(keyFile, certFile))
		pair, err := tls.X509KeyPair(certificate, key)
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("cert_file and key_file must hold a certificate and its unencrypted key, in PEM form: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Explain adds the next step to an error about an unknown authority.
func Explain(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; name your company's CA in `ca_file`", err)
	}
	return err
}
