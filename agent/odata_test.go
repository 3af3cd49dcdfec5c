package agent_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

const servicesPath = "/sap/opu/odata/sap"

func newODataRig(t *testing.T, entity string, switches sapsim.ODataSwitches) *rig {
	return route{overOData: true, odata: switches}.rig(t, entity)
}

// behind makes the connection lead to another server.
func (r *rig) behind(serve http.HandlerFunc, settings ...string) {
	server := httptest.NewServer(serve)
	r.Cleanup(server.Close)
	r.connection = odataConnection(server.URL + servicesPath)
	r.set(settings...)
}

// rewriting passes the body of each of the simulator's replies through edit.
func (r *rig) rewriting(edit func(request *http.Request, body string) string) {
	r.behind(func(w http.ResponseWriter, request *http.Request) {
		reply := httptest.NewRecorder()
		r.sim.ODataHandler().ServeHTTP(reply, request)
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, edit(request, reply.Body.String()))
	})
}

func TestABadReplyIsNamedAndLosesNothing(t *testing.T) {
	for fault, want := range map[sapsim.PageFault]string{
		sapsim.CutOff: "the reply is cut off", sapsim.CutOffWithLength: "the reply is cut off", sapsim.CutOffCleanly: "the reply is cut off",
		sapsim.HTMLError: "HTTP 500 Internal Server Error: an HTML page", sapsim.HTMLLogon: "not JSON but an HTML page",
		sapsim.Atom: "the reply is Atom", sapsim.LoopingLink: "loop",
	} {
		for skip := range 2 {
			t.Run(fmt.Sprint(want, fault, skip), func(t *testing.T) {
				r := newODataRig(t, orders, sapsim.ODataSwitches{})
				r.sim.FailPage(skip, fault)
				r.fails(want)
				if _, err := os.Stat(r.snapshot()); err == nil {
					t.Error("half a load was published")
				}
				r.sync()
				r.entity.Churn(100)
				r.sim.FailPage(skip, fault)
				if got := r.fails(want); got.SpilledPackages != 0 || r.sync().FullRead {
					t.Errorf("it took a full read after %+v", got)
				}
			})
		}
	}
}

func TestAPassingFailureDoesNotEndTheRound(t *testing.T) {
	for _, fault := range []sapsim.PageFault{sapsim.Busy, sapsim.Accepted, sapsim.DropConnection} {
		for name, switches := range map[string]sapsim.ODataSwitches{"link": {}, "no link": {NoDeltaLink: true}} {
			t.Run(fmt.Sprint(name, fault), func(t *testing.T) {
				r := newODataRig(t, orders, switches)
				for skip := range 4 {
					r.sim.FailPage(skip/2, fault)
					r.sync()
					r.entity.Churn(100)
				}
			})
		}
	}
}

func TestChangesWhileAPageIsReadAreNeitherMissedNorDoubled(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.sim.OnPage(func() { r.entity.Churn(30) })
	for range 2 {
		fixture.Check(t, r.round(t.Context(), agent.SyncRequest{}).Err)
	}
	r.sim.OnPage(nil)
	if r.sync(); r.sim.FullReads() != 1 {
		t.Errorf("%d full reads", r.sim.FullReads())
	}
}

func TestATokenInDoubtIsNeverTaken(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{NoDeltaLink: true})
	var lists atomic.Int32
	r.rewriting(func(request *http.Request, body string) string {
		if strings.Contains(request.URL.Path, "DeltaLinksOf") && lists.Add(1) == 4 {
			return strings.Replace(body, `"results":[`, `"results":[{"DeltaToken":"D29991231000000_000000000","IsInitialLoad":false},`, 1)
		}
		return body
	})
	var logged bytes.Buffer
	r.Log = slog.New(slog.NewTextHandler(&logged, nil))
	for range 3 {
		r.sync()
		r.entity.Churn(20)
	}
	if !strings.Contains(logged.String(), "asks for the same changes again") || r.sim.FullReads() != 1 {
		t.Errorf("%d full reads; log:\n%s", r.sim.FullReads(), &logged)
	}
}

func TestAReplyOfAnySizeIsSpilledInPieces(t *testing.T) {
	r := route{overOData: true, gateway: true}.rig(t, orders, "capture: compare")
	e := &r.Config.Entities[0]
	e.Settings.PackageBytes = 32 << 10
	var err error
	e.Source, err = r.Config.Connections["sim"].Source(e.Settings)
	fixture.Check(t, err)
	var sizes []int
	r.AfterSpill = func(h source.Header) { sizes = append(sizes, h.Size) }
	if r.sync(); len(sizes) < 10 || slices.Max(sizes) > e.Settings.PackageBytes {
		t.Errorf("packages of %v bytes", sizes)
	}
}

func TestAnotherReaderAsTheSameUser(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.entity.ForeignInitialLoad()
	r.finds("subscription failed")
	if got := r.fails("--adopt"); got.State != agent.Held || r.sim.FullReads() != 0 {
		t.Errorf("result = %+v", got)
	}
	r.sync(agent.SyncRequest{Adopt: true})
	r.entity.Churn(30)
	r.entity.ForeignInitialLoad()
	r.fails("--adopt")
	r.fails("--adopt", agent.SyncRequest{Reload: true})
	r.finds("subscription failed")
	r.sync(agent.SyncRequest{Adopt: true})
	r.entity.ForeignInitialLoad()
	r.drop(agent.DropRequest{Entity: "e"}, 0)
	r.leaves(1, 0)
}

func TestALaterReadersSubscriptionNeverPassesForOurs(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"our load was refused": func(r *rig) {
			r.sim.FailPage(0, sapsim.HTMLError)
			r.fails("HTTP 500")
		},
		"ours was gone when we dropped it": func(r *rig) {
			r.sync()
			r.entity.DropODataSubscription()
			r.drop(agent.DropRequest{Entity: "e"}, 0)
		},
		"its load is no longer listed": func(r *rig) {
			r.rewriting(func(_ *http.Request, body string) string {
				return strings.ReplaceAll(body, `"IsInitialLoad":true`, `"IsInitialLoad":false`)
			})
			r.sync()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newODataRig(t, orders, sapsim.ODataSwitches{})
			before(r)
			r.entity.ForeignInitialLoad()
			r.fails("--adopt", agent.SyncRequest{Reload: true})
			r.drop(agent.DropRequest{Entity: "e"}, 0)
			r.leaves(1, 0)
		})
	}
}

func TestAForgottenTokenIsNotSentEvenIfSAPWouldTakeIt(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.sync()
	r.entity.Churn(20)
	r.entity.ExpireTokens()
	r.sync()
	if slices.ContainsFunc(r.sim.ODataRequests(), func(uri string) bool { return strings.Contains(uri, "deltatoken") }) {
		t.Errorf("requests: %q", r.sim.ODataRequests())
	}
}

func TestAServiceThatListsNoTokens(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusInternalServerError} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := newODataRig(t, orders, sapsim.ODataSwitches{ExpiredStatus: status})
			r.behind(func(w http.ResponseWriter, request *http.Request) {
				if strings.Contains(request.URL.Path, "DeltaLinksOf") {
					http.Error(w, "no", http.StatusForbidden)
				} else {
					r.sim.ODataHandler().ServeHTTP(w, request)
				}
			})
			r.sync()
			r.finds("subscription ok")
			r.entity.DropODataSubscription()
			r.entity.Churn(20)
			r.sync()
			r.drop(agent.DropRequest{Entity: "e"}, 1)
		})
	}
}

func TestTokensThatGoBackInTimeHoldTheEntity(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	for range 3 {
		r.entity.Churn(5)
		r.sync()
	}
	r.entity.RewindTokens()
	for range 2 {
		if got := r.fails("gone back in time"); got.State != agent.Held {
			t.Errorf("state = %s", got.State)
		}
	}
	r.sync(agent.SyncRequest{Reload: true, Adopt: true})
}

func TestALogonPageIsARefusalAndAnEchoShowsNoPassword(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	var requests, status atomic.Int32
	r.behind(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		w.WriteHeader(int(status.Load()))
		fmt.Fprintf(w, `<html><title>%s</title><input type="password"></html>`, request.Header.Get("Authorization"))
	})
	status.Store(http.StatusOK)
	r.fails(`titled "Basic ***", which asks for a password`)
	status.Store(http.StatusForbidden)
	r.finds("logon unknown", "service failed")
	before := requests.Load()
	if r.fails("not tried"); requests.Load() != before {
		t.Error("a check that proved nothing let the logon be tried again")
	}
}

// A service that pages by counting rows.
func TestRowsThatShiftBetweenPagesAreNeitherMissedNorDoubled(t *testing.T) {
	const metadata = `<Edmx><DataServices><Schema Namespace="N"><EntityType Name="T"><Key><PropertyRef Name="Id"/></Key><Property Name="Id" Type="Edm.Int32"/>
		<Property Name="Open" Type="Edm.Boolean"/></EntityType><EntityContainer><EntitySet Name="Set" EntityType="N.T"/></EntityContainer></Schema></DataServices></Edmx>`
	for name, c := range map[string]struct {
		change func([]int) []int
		strict bool
		want   string
	}{
		"a delete before, an insert after": {change: func(ids []int) []int { return append(ids[1:], 99) }, want: "31 rows"},
		"inserts before":                   {change: func(ids []int) []int { return append([]int{-2, -1}, ids...) }, want: "30 rows"},
		"too many deletes":                 {change: func(ids []int) []int { return ids[9:] }, want: "may have been missed"},
		"only its own links":               {change: slices.Clone[[]int], strict: true, want: "30 rows"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newODataRig(t, orders, sapsim.ODataSwitches{})
			var ids []int
			for id := range 30 {
				ids = append(ids, id)
			}
			pages := 0
			r.object = "S/Set"
			r.behind(func(w http.ResponseWriter, request *http.Request) {
				from, _ := strconv.Atoi(request.URL.Query().Get("$skiptoken"))
				if strings.HasSuffix(request.URL.Path, "$metadata") {
					fmt.Fprint(w, metadata)
					return
				} else if c.strict && from%10 != 0 {
					http.Error(w, "unknown token", http.StatusBadRequest)
					return
				}
				if pages++; pages == 2 {
					ids = c.change(ids)
				}
				var rows []string
				for _, id := range ids[from:min(from+10, len(ids))] {
					rows = append(rows, fmt.Sprintf(`{"Id":%d,"Open":%v}`, id, (id%3 == 0) == (pages%2 == 1)))
				}
				next := map[bool]string{true: fmt.Sprintf(`,"__next":"Set?$skiptoken=%d"`, from+10)}[from+10 < len(ids)]
				fmt.Fprintf(w, `{"d":{"results":[%s]%s}}`, strings.Join(rows, ","), next)
			}, "capture: compare")
			got := r.round(t.Context(), agent.SyncRequest{})
			if outcome := fmt.Sprint(got.Rows, " rows ", got.Err); !strings.Contains(outcome, c.want) {
				t.Fatal(outcome)
			}
			if got.Err == nil && !slices.EqualFunc(readback.File(t, r.snapshot()).Rows[:2], [][]string{{"0", "true"}, {"1", "false"}}, slices.Equal) {
				t.Errorf("rows = %v", readback.File(t, r.snapshot()).Rows)
			}
		})
	}
}

func TestASubscriptionThatSAPDroppedHeals(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.sync()
	r.entity.DropODataSubscription()
	r.entity.Churn(30)
	r.sync()
	r.leaves(1, 0)
}

func TestAServiceThatGivesNoTokenOrIsInactive(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{IgnoresTracking: true})
	for range 2 {
		if r.fails("SAP gave no delta token"); r.sim.FullReads() != 1 {
			t.Errorf("%d full reads", r.sim.FullReads())
		}
	}
	r.matches(slices.Collect(r.entity.Rows()))
	for _, switches := range []sapsim.ODataSwitches{{InactiveService: true}, {InactiveService: true, XMLErrors: true}} {
		r.sim.SetODataSwitches(switches)
		r.fails("activate it in /IWFND/MAINT_SERVICE")
		r.finds("service failed", "logon ok")
	}
}

func TestATimestampThatIsDeclaredADecimalKeepsEveryDigit(t *testing.T) {
	r := newODataRig(t, allTypes, sapsim.ODataSwitches{StampsAsDecimal: true})
	fixture.Check(t, r.round(t.Context(), agent.SyncRequest{}).Err)
	got := readback.File(t, r.snapshot())
	if cell := got.Rows[0][slices.Index(got.Columns, "LONGSTAMP")]; cell != "20260314093000.1234567" {
		t.Errorf("cell = %s", cell)
	}
}

func TestOAuthClientCredentials(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.connection += fmt.Sprintf(", token_url: %q, scopes: [ZORDERS]", r.sim.TokenURL())
	r.configure("not-this-one", "object: "+r.object)
	for range 2 {
		if got := r.fails("refused"); !errors.Is(got.Err, source.ErrLogonRefused) || r.sim.RefusedLogons() != 1 {
			t.Fatalf("after %d tries: %v", r.sim.RefusedLogons(), got.Err)
		}
	}
	r.set()
	r.finds("logon ok")
	r.sim.OnPage(r.sim.RevokeBearerTokens)
	r.sync()
}

// writePEM saves blocks as Notepad would.
func (r *rig) writePEM(name string, blocks ...*pem.Block) {
	text := "\uFEFF"
	for _, b := range blocks {
		text += strings.ReplaceAll(string(pem.EncodeToMemory(b)), "\n", "\r\n")
	}
	fixture.Check(r, os.WriteFile(filepath.Join(r.folder, name), []byte(text), 0o600))
}

func TestAPrivateCAAndAClientCertificate(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	public, private, err := ed25519.GenerateKey(rand.Reader)
	fixture.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: sapsim.User}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	fixture.Check(t, err)
	certificate, certErr := x509.ParseCertificate(der)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	fixture.Check(t, errors.Join(certErr, err))

	server := httptest.NewUnstartedServer(r.sim.ODataHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AddCert(certificate)
	server.Config.ErrorLog = log.New(new(bytes.Buffer), "", 0)
	server.StartTLS()
	defer server.Close()
	r.writePEM("ca.pem", &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.writePEM("me.pem", &pem.Block{Type: "CERTIFICATE", Bytes: der}, &pem.Block{Type: "PRIVATE KEY", Bytes: key})

	connect := func(keys string) {
		r.connection = fmt.Sprintf("kind: odata, url: %q, client: %s, %s", server.URL+servicesPath, sapsim.Client, keys)
		r.configure("", "object: "+r.object)
	}
	connect("cert_file: me.pem")
	r.fails("name your company's CA in `ca_file`")
	connect("cert_file: ca.pem, ca_file: ca.pem")
	r.fails("its unencrypted key")
	connect("cert_file: me.pem, ca_file: ca.pem")
	r.sync()
}
