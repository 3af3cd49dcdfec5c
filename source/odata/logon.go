package odata

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
)

func (c *Connection) logonName() string { return cmp.Or(c.User, "the certificate's user") }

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
		return secure.Explain(err)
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
