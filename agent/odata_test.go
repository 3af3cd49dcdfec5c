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

// rewriting puts a server before the simulator that passes each reply's body through edit.
func (r *rig) rewriting(edit func(request *http.Request, body string) string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		reply := httptest.NewRecorder()
		r.sim.ODataHandler().ServeHTTP(reply, request)
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, edit(request, reply.Body.String()))
	}))
	r.Cleanup(server.Close)
	r.connection = odataConnection(server.URL + servicesPath)
	r.set()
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
	if !r.sync().FullRead {
		t.Error("the cancelled subscription went unnoticed")
	}
	r.entity.ForeignInitialLoad()
	r.drop(agent.DropRequest{Entity: "e"}, 0)
	r.leaves(1, 0)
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
	r.fails("SAP gave no delta token")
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

func TestChangedMetadataLoadsAgain(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	var hide atomic.Bool
	r.rewriting(func(_ *http.Request, body string) string {
		if hide.Load() {
			return strings.Replace(body, `<Property Name="SALESGROUP"`, `<Hidden Name="SALESGROUP"`, 1)
		}
		return body
	})
	hide.Store(true)
	fixture.Check(t, r.round(t.Context(), agent.SyncRequest{}).Err)
	if got := readback.File(t, r.snapshot()); slices.Contains(got.Columns, "SALESGROUP") {
		t.Fatal("the column was not hidden")
	}
	hide.Store(false)
	r.sync()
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
