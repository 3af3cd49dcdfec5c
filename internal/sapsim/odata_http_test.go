package sapsim_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

const cataloguePath = "/sap/opu/odata/iwfnd/catalogservice;v=2/ServiceCollection"

func (b *browser) host() string { return strings.TrimSuffix(b.ODataURL(), "/sap/opu/odata/sap") }

func TestODataListensOnLoopbackOnly(t *testing.T) {
	_, err := sapsim.Start(sapsim.Options{ODataAddr: "0.0.0.0:0"})
	if err == nil || !strings.Contains(err.Error(), "loopback only") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestODataLogon(t *testing.T) {
	b := browse(t, odataSwitches{})
	b.http.Jar = must(cookiejar.New(nil))(t)
	b.page(ordersObject+asJSON, "")
	b.page(ordersObject+asJSON, "")
	equal(t, "logons of one session", b.Logons(), 1)
	equal(t, "requests", b.ODataRequests(), slices.Repeat([]string{"/sap/opu/odata/sap/" + ordersObject + asJSON}, 2))

	refused := []answer{b.get(ordersObject+"?sap-client=200", ""), b.get(ordersObject, "")}
	b.logOn = func(r *http.Request) { r.SetBasicAuth(sapsim.User, "wrong") }
	refused = append(refused, b.get(ordersObject+asJSON, ""))
	b.logOn = func(*http.Request) {}
	for _, a := range append(refused, b.get(ordersObject+asJSON, "")) {
		equal(t, "status", a.StatusCode, http.StatusUnauthorized)
		contains(t, a.text, "<html>")
	}
	equal(t, "refused logons", b.RefusedLogons(), 3)
}

func TestBearerTokens(t *testing.T) {
	b := browse(t, odataSwitches{})
	grant := func(secret string) answer {
		r := must(http.NewRequest(http.MethodPost, b.TokenURL(), strings.NewReader("grant_type=client_credentials")))(t)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		b.logOn = func(r *http.Request) { r.SetBasicAuth(sapsim.User, secret) }
		return b.do(r)
	}
	contains(t, grant("wrong").text, "invalid_client")
	var granted jsonRow
	equal(t, "JSON error", json.Unmarshal([]byte(grant(sapsim.Password).text), &granted), nil)
	b.logOn = func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+granted.text("access_token")) }
	equal(t, "status", b.get(ordersObject+asJSON, "").StatusCode, http.StatusOK)
	b.RevokeBearerTokens()
	equal(t, "status when revoked", b.get(ordersObject+asJSON, "").StatusCode, http.StatusUnauthorized)
	equal(t, "refused logons", b.RefusedLogons(), 1)
}

func TestClientCertificate(t *testing.T) {
	handler := browse(t, odataSwitches{}).ODataHandler()
	serve := func(state tls.ConnectionState) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodGet, "https://proxy.test/sap/opu/odata/sap/"+ordersObject+asJSON, nil), httptest.NewRecorder()
		r.TLS = &state
		handler.ServeHTTP(w, r)
		return w
	}
	chain := func(name string) []*x509.Certificate {
		return []*x509.Certificate{{Subject: pkix.Name{CommonName: name}}}
	}
	contains(t, serve(tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{chain(sapsim.User)}}).Body.String(), `"https://proxy.test/sap/`)
	equal(t, "another user", serve(tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{chain("OTHER")}}).Code, http.StatusUnauthorized)
	equal(t, "not verified", serve(tls.ConnectionState{PeerCertificates: chain(sapsim.User)}).Code, http.StatusUnauthorized)
}

func TestCatalogue(t *testing.T) {
	b := browse(t, odataSwitches{})
	listed := map[string]string{}
	for _, r := range b.page(b.host()+cataloguePath+asJSON, "").Results {
		listed[r.text("TechnicalServiceName")] = r.text("ServiceUrl")
	}
	equal(t, "URL", listed["ZI_SALESORDER_SRV"], b.ODataURL()+"/ZI_SALESORDER_SRV")
	equal(t, "without extraction", listed["ZI_NOEXTRACT_SRV"], "")
	equal(t, "escaped", b.get(b.host()+strings.Replace(cataloguePath, ";", "%3B", 1)+asJSON, "").StatusCode, http.StatusNotFound)
	b.SetODataSwitches(odataSwitches{NoCatalog: true})
	equal(t, "denied", b.get(b.host()+cataloguePath+asJSON, "").StatusCode, http.StatusForbidden)
}

func TestODataErrors(t *testing.T) {
	misspelt := strings.ToLower(ordersObject) + asJSON
	for _, c := range []struct {
		switches odataSwitches
		link     string
		status   int
		pattern  string
	}{
		{odataSwitches{}, misspelt, 404, `^{"error":{"code":"/IWBEP/CM_MGW_RT/020".*"errordetails":\[{.*factsofi_salesorder`},
		{odataSwitches{XMLErrors: true}, misspelt, 404, `<code>/IWBEP/CM_MGW_RT/020</code>.*<message>[^<]*factsofi_salesorder`},
		{odataSwitches{HTMLErrors: true}, misspelt, 404, `<html>.*factsofi_salesorder`},
		{odataSwitches{InactiveService: true}, ordersObject + asJSON, 403, `/IWFND/MED/170`},
		{odataSwitches{}, "ZI_NOEXTRACT_SRV/$metadata?sap-client=100", 403, `/IWFND/MED/170`},
		{odataSwitches{}, "ZI_NODELTA_SRV/DeltaLinksOfFactsOfZI_NODELTA" + asJSON, 404, `DeltaLinksOf`},
		{odataSwitches{}, ordersObject + asJSON + "&$top=-1", 400, `\$top`},
		{odataSwitches{}, ordersObject + asJSON + "&$skip=1", 400, `\$skip`},
		{odataSwitches{}, ordersObject + asJSON + "&$skiptoken=x", 400, `Token x`},
	} {
		a := browse(t, c.switches).get(c.link, "")
		equal(t, c.link, a.StatusCode, c.status)
		matches(t, a.text, c.pattern)
	}
}

func TestPageFaults(t *testing.T) {
	cut := func(a answer) bool { return errors.Is(a.err, io.ErrUnexpectedEOF) && a.text != "" }
	later := func(a answer, status int) bool { return a.StatusCode == status && a.Header.Get("Retry-After") == "0" }
	isHTML := func(a answer, status int) bool { return a.StatusCode == status && strings.Contains(a.text, "<html>") }
	for fault, c := range map[sapsim.PageFault]struct {
		shows func(answer) bool
		works bool
	}{
		sapsim.CutOff:           {func(a answer) bool { return cut(a) && a.ContentLength < 0 }, true},
		sapsim.CutOffWithLength: {func(a answer) bool { return cut(a) && a.ContentLength/2 == int64(len(a.text)) }, true},
		sapsim.CutOffCleanly:    {func(a answer) bool { return a.err == nil && a.text[0] == '{' && !json.Valid([]byte(a.text)) }, true},
		sapsim.HTMLError:        {func(a answer) bool { return isHTML(a, http.StatusInternalServerError) }, false},
		sapsim.HTMLLogon:        {func(a answer) bool { return isHTML(a, http.StatusOK) }, false},
		sapsim.Atom:             {func(a answer) bool { return strings.Contains(a.text, "<feed") }, true},
		sapsim.LoopingLink:      {func(a answer) bool { return strings.Contains(a.text, `"__next":"`+a.Request.URL.String()+`"`) }, true},
		sapsim.Busy:             {func(a answer) bool { return later(a, http.StatusServiceUnavailable) }, false},
		sapsim.Accepted:         {func(a answer) bool { return later(a, http.StatusAccepted) }, false},
		sapsim.DropConnection:   {func(a answer) bool { return a.err != nil && a.Response == nil }, true},
	} {
		b := browse(t, odataSwitches{})
		b.FailPage(0, fault)
		b.FailPage(2, fault)
		first := b.get(ordersObject+asJSON, trackedByTen)
		equal(t, "token made", len(b.tokens()) == 1, c.works)
		next := b.page(ordersObject+asJSON, trackedByTen).Next
		for _, a := range []answer{first, b.get(next, trackedByTen)} {
			if !c.shows(a) {
				t.Errorf("fault %d does not show: %v, %.200q", fault, a.err, a.text)
			}
		}
		equal(t, "rows when asked again", len(b.page(next, trackedByTen).Results), 10)
	}
}

func TestGzip(t *testing.T) {
	for _, on := range []bool{false, true} {
		equal(t, "compressed", browse(t, odataSwitches{Gzip: on}).get(ordersObject+asJSON, "").Uncompressed, on)
	}
}

func TestSlowFirstReply(t *testing.T) {
	b := browse(t, odataSwitches{})
	next := b.page(ordersObject+asJSON, trackedByTen).Next
	b.SetODataSwitches(odataSwitches{SlowFirstReply: time.Minute})
	synctest.Test(t, func(t *testing.T) {
		for link, want := range map[string]time.Duration{b.ODataURL() + "/" + ordersObject + asJSON: time.Minute, next: 0} {
			r, w, began := httptest.NewRequest(http.MethodGet, link, nil), httptest.NewRecorder(), time.Now()
			b.logOn(r)
			b.ODataHandler().ServeHTTP(w, r)
			equal(t, "status", w.Code, http.StatusOK)
			equal(t, "wait", time.Since(began), want)
		}
	})
}

func TestCloseEndsAWaitingRequest(t *testing.T) {
	b := browse(t, odataSwitches{SlowFirstReply: time.Hour})
	ended := make(chan answer)
	go func() { ended <- b.get(ordersObject+asJSON, "") }()
	for b.FullReads() == 0 {
		runtime.Gosched()
	}
	b.Close()
	equal(t, "request failed", (<-ended).err != nil, true)
}
