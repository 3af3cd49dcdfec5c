package odata

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/source"
)

const noRows = `{"d":{"results":[]}}`

func connect(t *testing.T, url string) *Connection {
	c, err := NewConnection(Options{URL: url, Client: "100", User: "U", Password: func(context.Context) (string, error) { return "secret", nil }})
	fixture.Check(t, err)
	return c
}

// ask reads a set from a server that is told which request it is serving.
func ask(t *testing.T, patience time.Duration, serve func(n int32, w http.ResponseWriter, r *http.Request)) (requests int32, err error) {
	var n atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(n.Add(1), w, r) }))
	defer server.Close()
	err = connect(t, server.URL).visit(t.Context(), patience, func(s *session) error {
		_, err := collect[struct{}](t.Context(), s, s.jsonAddress("/S/Set"))
		return err
	})
	return n.Load(), err
}

func TestOnlyWhatMayPassIsTriedAgain(t *testing.T) {
	for status, want := range map[int]int32{202: 2, 429: 2, 502: 2, 503: 2, 504: 2, 400: 1, 401: 1, 403: 1, 404: 1, 500: 1} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			requests, err := ask(t, time.Minute, func(_ int32, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			if requests != want || !hasStatus(err, status) || errors.Is(err, source.ErrLogonRefused) != (status == 401) {
				t.Errorf("%d requests: %v", requests, err)
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	var notBefore atomic.Pointer[time.Time]
	requests, err := ask(t, time.Minute, func(n int32, w http.ResponseWriter, _ *http.Request) {
		switch {
		case n <= 3:
			w.Header().Set("Retry-After", []string{"0", "Sun, 06 Nov 1994 08:49:37 GMT", "1"}[n-1])
			notBefore.Store(new(time.Now().Add(time.Second)))
			w.WriteHeader(http.StatusTooManyRequests)
		case time.Now().Before(*notBefore.Load()):
			http.Error(w, "too early", http.StatusBadRequest)
		default:
			fmt.Fprint(w, bom+noRows)
		}
	})
	if requests != 4 || err != nil {
		t.Errorf("%d requests: %v", requests, err)
	}
	requests, err = ask(t, time.Minute, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if requests != 1 || err == nil || !strings.Contains(err.Error(), "another try in 1h") {
		t.Errorf("%d requests: %v", requests, err)
	}
}

func TestSilenceEnds(t *testing.T) {
	for _, start := range []string{"", `{"d":{"results":[` + strings.Repeat(" ", 100)} {
		requests, err := ask(t, 100*time.Millisecond, func(_ int32, w http.ResponseWriter, r *http.Request) {
			if start != "" {
				fmt.Fprint(w, start)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		if requests > 1 || !errors.Is(err, errSilent) {
			t.Errorf("%d requests: %v", requests, err)
		}
	}
}

func TestARedirectCarriesNoCredentialsAway(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was asked") }))
	defer other.Close()
	for to, want := range map[string]string{other.URL: "only to the configured origin", "/S/TerminateDeltasForSet": "end of a subscription", "/S/Set": "do not end", "/moved": ""} {
		_, err := ask(t, time.Minute, func(_ int32, w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); r.URL.Path == "/moved" && password == "secret" {
				fmt.Fprint(w, noRows)
				return
			}
			http.Redirect(w, r, to, http.StatusFound)
		})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("to %s: %v", to, err)
		}
	}
}

func TestEndlessEmptyPagesEnd(t *testing.T) {
	_, err := ask(t, time.Minute, func(n int32, w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"d":{"results":[],"__next":"Set?$skiptoken=%d"}}`, n)
	})
	if err == nil || !strings.Contains(err.Error(), "loop") {
		t.Errorf("error = %v", err)
	}
}

func TestLinksArePutOnTheConfiguredOrigin(t *testing.T) {
	c := connect(t, "HTTPS://SAP.example.com:443/odata/")
	from := c.jsonAddress("/odata/S;v=2/Set")
	const set = "https://sap.example.com/odata/S;v=2/Set?"
	for link, want := range map[string]string{
		"Set?$skiptoken=1": set + "$skiptoken=1&$format=json&sap-client=100",
		"http://u:p@inner:8000/odata/S;v=2/Set?%24format=xml&sap-client=000&$skiptoken='a b%2B'": set + "$skiptoken='a%20b%2B'&$format=json&sap-client=100",
		"//elsewhere/odata/S;v=2/Set?!deltatoken='D'&$skiptoken=1#x":                             set + "!deltatoken='D'&$skiptoken=1&$format=json&sap-client=100",
		"TerminateDeltasForSet": "", "TerminateDeltasForSet/Set": "", "Other?$skiptoken=1": "", "%zz": "",
	} {
		if got, err := c.follow(from, link); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s leads to %v, %v", link, got, err)
		}
	}
	for link, want := range map[string]string{
		"Set?!deltatoken='D1_2'&x": "D1_2", "Set?%21deltatoken=%27D1%27": "D1", "Set?!deltatoken=D1": "D1",
		"DeltaLinksOfSet('D1')/ChangesAfter": "D1", "Set?!deltatoken='D1'&$skiptoken=2": "", "Set?$skiptoken=2": "",
	} {
		if got := tokenOf(link); got != want {
			t.Errorf("the token of %s is %q", link, got)
		}
	}
}

func TestAnObjectStaysTextInAPath(t *testing.T) {
	c := connect(t, "https://sap.example.com/odata")
	named, err := c.locate("A?b#c%2e/Set")
	fixture.Check(t, err)
	if u, _ := url.Parse(c.address(named.path("")).String()); u.Path != "/odata/A?b#c%2e/Set" {
		t.Errorf("the path is %s", u.Path)
	}
	for _, object := range []string{"Set", "../x/Set", "/S/Set", "S/", "S//Set"} {
		if _, err := c.locate(object); err == nil {
			t.Errorf("%s is taken for an object", object)
		}
	}
}
