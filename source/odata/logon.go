package odata

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spile-agent/spile/source"
)

func (c *Connection) logonName() string { return cmp.Or(c.User, "the certificate's user") }

func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// tlsConfig reads the files at each logon, so that they can be renewed.
func (c *Connection) tlsConfig() (*tls.Config, error) {
	// SAP's server may ask for the client's certificate only once it knows the path.
	config := &tls.Config{Renegotiation: tls.RenegotiateOnceAsClient}
	if c.CAFile != "" {
		data, err := readPEM(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		// The system's stay, for a proxy and for the token endpoint.
		config.RootCAs, _ = x509.SystemCertPool()
		if config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool()); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM form", c.CAFile)
		}
	}
	if c.CertFile != "" {
		certificate, certErr := readPEM(c.CertFile)
		key, keyErr := readPEM(cmp.Or(c.KeyFile, c.CertFile))
		pair, err := tls.X509KeyPair(certificate, key)
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("cert_file and key_file must hold a certificate and its unencrypted key, in PEM form: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func explainTLS(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; name your company's CA in `ca_file`", err)
	}
	return err
}

// authorize gives a request its credentials.
func (s *session) authorize(request *http.Request) error {
	if s.TokenURL == "" {
		if s.Password != nil {
			request.SetBasicAuth(s.User, s.password)
		}
		return nil
	}
	if !s.token.Valid() {
		if err := s.fetchToken(request.Context()); err != nil {
			return unreachableError{fmt.Errorf("ask %s for a token: %w", s.TokenURL, err)}
		}
	}
	s.token.SetAuthHeader(request)
	return nil
}

func (s *session) fetchToken(ctx context.Context) (err error) {
	// Left to find the style itself, the library would try a wrong secret twice.
	config := clientcredentials.Config{ClientID: s.User, ClientSecret: s.password, TokenURL: s.TokenURL, Scopes: s.Scopes, AuthStyle: oauth2.AuthStyleInHeader}
	client := &http.Client{Transport: s.http.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s.token, err = config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return explainTLS(err)
	}
	// The body is left out, since it may repeat the request.
	failure := &statusError{status: refusal.Response.StatusCode, text: refusal.ErrorCode, retryAfter: retryAfter(refusal.Response.Header)}
	if failure.status == http.StatusUnauthorized || refusal.ErrorCode == "invalid_client" {
		return fmt.Errorf("%w as %s: %w", source.ErrLogonRefused, s.User, failure)
	}
	return failure
}

// maskedError has another text than its cause.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// masked hides the credentials in an error, whose text may be a server's echo of the request.
func (s *session) masked(err error) error {
	text, secrets := err.Error(), []string{base64.StdEncoding.EncodeToString([]byte(s.User + ":" + s.password)), s.password}
	if s.token != nil {
		secrets = append(secrets, s.token.AccessToken)
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return maskedError{text, err}
}
