package bucket

import (
	"net/http"

	"github.com/spile-agent/spile/target/folder/remote"
)

// transport carries a store's requests, though not those for credentials. It checks
// each one, since an endpoint may also come from the environment, a profile or a redirect.
type transport struct {
	*http.Transport
	insecure bool
}

func newTransport(insecure bool) *transport {
	return &transport{&http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: remote.Dial, DisableCompression: true,
		IdleConnTimeout: remote.Silence / 4, MaxIdleConnsPerHost: 8,
	}, insecure}
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := remote.CheckEndpoint(r.URL.Scheme+"://"+r.URL.Host, t.insecure); err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	return t.Transport.RoundTrip(r)
}

// client follows no redirect, which could turn an upload into a GET that succeeds.
func client(t http.RoundTripper) *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
