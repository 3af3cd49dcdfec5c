package monitor

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
)

func TestWhatIsReported(t *testing.T) {
	// A letter is a minute: working, failed, failed and stale, held, stale, paused, or no trouble and no answer yet.
	for minutes, want := range map[string]string{
		"wfwwffwww":         "",
		"ffffffwww":         "2 failed,8 recovered,",
		"fffwfwwffwww":      "2 failed,11 recovered,",
		"fffFFFFhhhhwww":    "2 failed,5 stale,9 held,13 recovered,",
		"fffppppfffpppwww":  "2 failed,15 recovered,",
		"sssnnnnsssswww":    "2 stale,13 recovered,",
		"hhhwwwhhh":         "2 held,5 recovered,8 held,",
		"wwwppppnnnwwwwwww": "",
	} {
		al, a, got := alerter{ledger: ledger{Raised: map[string]map[event]time.Time{}}}, agent.Activity{Entity: "E"}, ""
		start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		for i, letter := range minutes {
			now := start.Add(time.Duration(i) * time.Minute)
			a.Stale, a.Status.State = letter == 'F' || letter == 's', agent.Replicating
			if state, ok := map[rune]agent.State{'f': agent.Failed, 'F': agent.Failed, 'h': agent.Held, 'p': agent.Paused}[letter]; ok {
				a.Status.State = state
			} else if letter == 'w' {
				a.Contact = now
			}
			al.judge([]agent.Activity{a}, 2*time.Minute, now)
		}
		for _, sent := range al.Unsent {
			got += fmt.Sprintf("%d %s,", sent.Time.Minute(), sent.Event)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", minutes, got, want)
		}
	}
}

func TestTextCannotMentionOrLink(t *testing.T) {
	got := inert("<!channel> <@U1> @here ~town #general [a](https://x.example/y) www.x.example &lt;at&gt; mailto:x")
	if active := regexp.MustCompile(`[<>@~#&\[\]]|://|\.\w|mailto:`).FindString(got); active != "" {
		t.Errorf("%q is left in %s", active, got)
	}
}

func TestAnAlertArrivesOnceDespiteRefusalsAndRestarts(t *testing.T) {
	r := newRig(t)
	var received lines
	var open atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path != "/SECRET" || q.Header.Get("X-Team") != "data" {
			t.Errorf("a request for %s has %v", q.URL, q.Header)
		}
		if !open.Load() {
			http.Redirect(w, q, "/SECRET/moved", http.StatusTemporaryRedirect)
		} else {
			_, _ = received.Write(fixture.Must(io.ReadAll(q.Body)))
		}
	}))
	defer hook.Close()
	r.write("hook", hook.URL+"/SECRET\n")
	const keys = "alerts: {url_file: hook, after: 1ms, headers: {X-Team: data}}"
	r.refuse("@channel", "Order 4711 is locked")
	r.start(keys)
	fixture.Eventually(t, "it has been refused", func() bool { return r.logged.has("HTTP 307") })
	r.stop()
	r.start(keys)
	fixture.Eventually(t, "it has been refused after the restart", func() bool { return strings.Count(strings.Join(r.logged.list(), ""), "HTTP 307") > 1 })
	open.Store(true)
	fixture.Eventually(t, "it has arrived", func() bool { return received.has("failed") })
	r.stop()
	r.start(keys)
	r.refuse("", "")
	fixture.Eventually(t, "it has recovered", func() bool { return received.has("recovered") })

	var first alert
	fixture.Check(t, json.Unmarshal([]byte(received.list()[0]), &first))
	if len(received.list()) != 2 || received.has("4711") || r.logged.has("SECRET") ||
		first.Entity != "e" || first.State != agent.Failed || !strings.Contains(*first.Error, "(@channel)") || !strings.Contains(first.Text, "＠channel") {
		t.Errorf("the alerts are %q, and the log is %q", received.list(), r.logged.list())
	}
}

func TestAWebhooksErrorHasNoPartOfItsURL(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for address, want := range map[string]string{untrusted.URL: "ca_file", hangsUp.URL: "EOF"} {
		err := fixture.Must(newWebhook(&agent.Alerts{URL: address + "/SECRET?key=SECRET"})).post(t.Context(), alert{})
		if fixture.Fails(t, err, want); strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Error(err)
		}
	}
}
