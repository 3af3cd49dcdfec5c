package sapsim_test

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
)

const (
	allTypesODP     = "ZI_ALLTYPES_SRV/FactsOfZI_ALLTYPES"
	allTypesGateway = "API_ZI_ALLTYPES_SRV/A_ZI_ALLTYPES"
)

func matches(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got %.400q, want it to match %s", got, pattern)
	}
}

func TestODataCarriesTheTruth(t *testing.T) {
	for _, switches := range []odataSwitches{
		{},
		{Gzip: true, EscapedSlashes: true, NumbersSwapped: true, LinksFirst: true, Indented: true, EmptyPages: true, GatewayPaging: true},
	} {
		b := browse(t, switches)
		for _, name := range []string{orders, "I_SALESORDERITEM", "ZI_ALLTYPES", "ZI_WIDE", "ZI_EMPTY", "ZI_NODELTA", "ZI_NOKEY"} {
			e := b.Entity(name)
			objects := []string{e.ODataObject(), e.GatewayObject()}
			switch name {
			case "ZI_NOKEY":
				objects = objects[:1]
				fallthrough
			case orders, "ZI_NODELTA":
				e.Churn(20)
			}
			for _, object := range objects {
				rows, _, _ := b.follow(object+asJSON, "odata.maxpagesize=7")
				equal(t, object, b.decode(object, rows), sortedRows(truth(e)))
			}
		}
		equal(t, "subscriptions of plain reads", b.ODataSubscriptions(), nil)
	}
}

func TestEntityWithoutKeyHasIdenticalRows(t *testing.T) {
	e := start(t, 100, sapsim.Switches{}).Entity("ZI_NOKEY")
	equal(t, "rows", len(truth(e)), 10)
	equal(t, "different rows", len(slices.CompactFunc(truth(e), slices.Equal)), 8)
	equal(t, "delete by key", e.Delete(), false)
}

func TestODataSpellings(t *testing.T) {
	for _, c := range []struct {
		switches odataSwitches
		link     string
		patterns []string
	}{
		{link: allTypesODP + asJSON, patterns: []string{
			`"AMOUNT":"1500.000"`, `"AMOUNT":"1.500"`, `"AMOUNT":"-0.001"`, `"DATE":null`, `"DATE":"20260231"`, `"DATE":"/Date\(253402214400000\)/"`,
			`"TIME":"PT24H00M00S"`, `"TIME":null`, `"SHORTSTAMP":"/Date\(-1000\+0000\)/"`, `"LONGSTAMP":"20260314093000.1234567"`,
			`"LONGSTAMP":"0.0000000"`, `"UTCSTAMP":null`, `cut off \\ud83d"`, `"GUID":"[0-9A-F]{32}"`, `"RAW":"CgD/AA=="`,
			`"TINYINTEGER":255,`, `"BIGINTEGER":"9223372036854775807"`, `"FLOAT":"1.79`, `"ODQ_CHANGEMODE":"","ODQ_ENTITYCNTR":"0"`,
			`{"__metadata":{"id":"http://[^"]+ZI_ALLTYPES\('0000000001'\)","uri":"[^"]+","type":"ZI_ALLTYPES_SRV.FactsOfZI_ALLTYPES"},"ID"`,
		}},
		{link: allTypesGateway + asJSON, patterns: []string{
			`"Guid":"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"`, `"to_Predecessor":{"__deferred":{"uri":"[^"]+\)/to_Predecessor"}}}`,
		}},
		{link: "ZI_SALESORDERITEM_SRV/FactsOfI_SALESORDERITEM" + asJSON, patterns: []string{`\(SALESORDER='0000000001',SALESORDERITEM='000010'\)`}},
		{link: "zi_alltypes_srv/$metadata?sap-client=100", patterns: []string{
			`"AMOUNT" Type="Edm.Decimal" sap:label="Amount" Precision="18" Scale="3" sap:unit="CURRENCY"`,
			`"LONGSTAMP" Type="Edm.DateTimeOffset"`, `sap:semantics="change-mode"`, `sap:change-tracking="true"`,
			`Name="ChangesAfter"`, `FunctionImport Name="TerminateDeltasForFactsOfZI_ALLTYPES"`,
		}},
		{odataSwitches{StampsAsDecimal: true}, "ZI_ALLTYPES_SRV/$metadata?sap-client=100", []string{`"LONGSTAMP" Type="Edm.Decimal"[^>]+"21" Scale="7"`}},
		{odataSwitches{NumbersSwapped: true}, allTypesODP + asJSON, []string{`"TINYINTEGER":"255"`, `"BIGINTEGER":9223372036854775807`, `"FLOAT":1.79`}},
		{odataSwitches{EscapedSlashes: true}, allTypesODP + asJSON, []string{`"\\/Date\(253402214400000\)\\/"`}},
		{odataSwitches{Indented: true}, allTypesODP + asJSON, []string{`{\n\s+"ODQ_ENTITYCNTR": "0",\n`}},
		{odataSwitches{LinksFirst: true}, allTypesODP + asJSON, []string{`^{"d":{"__count":"9","__delta":"[^"]+","results"`}},
		{link: allTypesODP + asJSON + "&$inlinecount=allpages", patterns: []string{`^{"d":{"__count":"9","results"`}},
	} {
		text := browse(t, c.switches).get(c.link, tracked).text
		for _, pattern := range c.patterns {
			matches(t, text, pattern)
		}
	}
}

func TestAtomIsTheDefault(t *testing.T) {
	a := browse(t, odataSwitches{}).get(allTypesODP+"?sap-client=100", tracked)
	var feed struct {
		Dates []string `xml:"entry>content>properties>DATE"`
	}
	equal(t, "XML error", xml.Unmarshal([]byte(a.text), &feed), nil)
	equal(t, "entries", len(feed.Dates), 9)
	contains(t, a.Header.Get("Content-Type"), "atom")
	contains(t, a.text, "<d:DATE>9999-12-31T00:00:00</d:DATE>")
	contains(t, a.text, `<link rel="delta"`)
}

func TestServicesWithoutTracking(t *testing.T) {
	b := browse(t, odataSwitches{})
	for _, object := range []string{b.Entity("ZI_NODELTA").ODataObject(), b.orders.GatewayObject()} {
		_, text := b.metadata(object)
		equal(t, object+" extras", regexp.MustCompile(`ODQ_|DeltaLinks|change-tracking|FunctionImport`).FindString(text), "")
		equal(t, object+" delta link", b.page(object+asJSON, tracked).Delta, "")
	}
	cube, _ := b.metadata(b.Entity("ZI_NOKEY").ODataObject())
	equal(t, "key and properties of the cube", []int{len(cube.Key), len(cube.Property)}, []int{10, 10})
	equal(t, "subscriptions", b.ODataSubscriptions(), nil)
}

// discard is a ResponseWriter that only counts.
type discard struct {
	bytes int64
}

func (d *discard) Header() http.Header { return http.Header{} }
func (d *discard) WriteHeader(int)     {}
func (d *discard) Write(b []byte) (int, error) {
	d.bytes += int64(len(b))
	return len(b), nil
}

func BenchmarkODataLoad(b *testing.B) {
	sim, err := sapsim.Start(sapsim.Options{Rows: 100_000})
	if err != nil {
		b.Fatal(err)
	}
	defer sim.Close()
	r := httptest.NewRequest(http.MethodGet, sim.ODataURL()+"/"+ordersObject+asJSON, nil)
	r.SetBasicAuth(sapsim.User, sapsim.Password)
	b.ReportAllocs()
	for b.Loop() {
		w := &discard{}
		sim.ODataHandler().ServeHTTP(w, r)
		b.SetBytes(w.bytes)
	}
}
