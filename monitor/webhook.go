package monitor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
)

// webhook is where alerts go. Its URL is a secret, and no part of it is in an error.
type webhook struct {
	url    *url.URL
	header http.Header
	client *http.Client
}

// newWebhook returns nil where there are to be no alerts.
func newWebhook(a *agent.Alerts) (*webhook, error) {
	if a == nil {
		return nil, nil
	}
	hidden, err := secret(a.HiddenURL, "the url of `alerts`")
	token, tokenErr := secret(a.Token, "the token of `alerts`")
	if err = cmp.Or(err, tokenErr); err != nil {
		return nil, err
	}
	u, err := url.Parse(cmp.Or(a.URL, hidden))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, fmt.Errorf("%w: the url of `alerts` must start with https:// and a host", agent.ErrUsage)
	case u.Scheme == "http" && !a.Insecure && !secure.Loopback(u.Hostname()):
		return nil, fmt.Errorf("%w: the url of `alerts` is plain http, which shows it to the network; use https, or set `insecure: true`", agent.ErrUsage)
	}
	trust, err := secure.TLS(a.CAFile, "", "")
	if err != nil {
		return nil, fmt.Errorf("%w: alerts: %w", agent.ErrUsage, err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"spile"}}
	for name, value := range a.Headers {
		header.Set(name, value)
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return &webhook{u, header, &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       10 * time.Second,
	}}, nil
}

func (w *webhook) post(ctx context.Context, a alert) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return w.hidden(err)
	}
	request.Header = w.header.Clone()
	response, err := w.client.Do(request)
	if err != nil {
		return w.hidden(err)
	}
	// The body may repeat the URL.
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Errorf("the webhook answers HTTP %d %s; check the url of `alerts`, which must not redirect", code, http.StatusText(code))
	}
	return nil
}

func (w *webhook) hidden(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return errors.New(strings.ReplaceAll(secure.WithoutValues(secure.Explain(err).Error()), w.url.Hostname(), "its host"))
}

var dotInName = lazy.Regexp(`\.([\pL\pN])`)

// inert swaps what makes a mention or a link in a chat for characters that only look like it.
// Escapes would not do, since Slack, Teams and Mattermost each have their own.
func inert(text string) string {
	swap := strings.NewReplacer("<", "‹", ">", "›", "&", "＆", "@", "＠", "#", "＃", "~", "～", "[", "［", "]", "］", ":/", "꞉/", "mailto:", "mailto꞉", "\n", " ", "\r", " ")
	return dotInName().ReplaceAllString(swap.Replace(text), "․$1")
}
