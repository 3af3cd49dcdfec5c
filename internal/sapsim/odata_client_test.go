package sapsim_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

type odataSwitches = sapsim.ODataSwitches

const (
	ordersService = "ZI_SALESORDER_SRV/"
	ordersSet     = "FactsOfI_SALESORDER"
	ordersObject  = ordersService + ordersSet
	asJSON        = "?$format=json&sap-client=100"
	tracked       = "odata.track-changes"
	trackedByTen  = tracked + ",odata.maxpagesize=10"
)

// browser is a plain OData client.
type browser struct {
	*sapsim.Server
	t      *testing.T
	http   *http.Client
	orders *sapsim.Entity
	logOn  func(*http.Request)
}

// browse starts a simulator with 30 orders.
func browse(t *testing.T, switches odataSwitches) *browser {
	t.Helper()
	sim := must(sapsim.Start(sapsim.Options{Seed: 1, Rows: 30, OData: switches}))(t)
	t.Cleanup(func() { sim.Close() })
	return &browser{
		Server: sim, t: t, orders: sim.Entity(orders),
		http:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		logOn: func(r *http.Request) { r.SetBasicAuth(sapsim.User, sapsim.Password) },
	}
}

type answer struct {
	*http.Response
	text string
	err  error
}

// get takes a URL, or a path below the services.
func (b *browser) get(link, prefer string) answer {
	b.t.Helper()
	if !strings.HasPrefix(link, "http") {
		link = b.ODataURL() + "/" + link
	}
	r := must(http.NewRequestWithContext(b.t.Context(), http.MethodGet, link, nil))(b.t)
	r.Header.Set("Prefer", prefer)
	return b.do(r)
}

func (b *browser) do(r *http.Request) answer {
	b.logOn(r)
	response, err := b.http.Do(r)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response, string(body), err}
}

type jsonRow map[string]json.RawMessage

func (r jsonRow) text(name string) string {
	var text string
	if json.Unmarshal(r[name], &text) != nil {
		return string(r[name])
	}
	return text
}

type jsonPage struct {
	Results []jsonRow
	Next    string `json:"__next"`
	Delta   string `json:"__delta"`
	Count   string `json:"__count"`
}

func (b *browser) page(link, prefer string) jsonPage {
	b.t.Helper()
	a := b.get(link, prefer)
	var reply struct{ D jsonPage }
	if a.err != nil || a.StatusCode != http.StatusOK || json.Unmarshal([]byte(a.text), &reply) != nil {
		b.t.Fatalf("%s: %v: %.300s", link, a.err, a.text)
	}
	return reply.D
}

// follow reads all pages.
func (b *browser) follow(link, prefer string) (rows []jsonRow, sizes []int, delta string) {
	b.t.Helper()
	for link != "" {
		p := b.page(link, prefer)
		rows, sizes, link, delta = append(rows, p.Results...), append(sizes, len(p.Results)), p.Next, p.Delta
	}
	return rows, sizes, delta
}

func (b *browser) subscribe() (delta string) { return b.page(ordersObject+asJSON, tracked).Delta }

// changes gives each row of a delta as order number, mode and counter.
func (b *browser) changes(link string) (summary []string, delta string) {
	b.t.Helper()
	rows, _, delta := b.follow(link, tracked+",odata.maxpagesize=2")
	for _, r := range rows {
		summary = append(summary, strings.TrimLeft(r.text("SALESORDER"), "0")+" "+r.text("ODQ_CHANGEMODE")+r.text("ODQ_ENTITYCNTR"))
	}
	return summary, delta
}

func (b *browser) tokens() []jsonRow {
	return b.page(ordersService+"DeltaLinksOf"+ordersSet+asJSON, "").Results
}

type edmProperty struct {
	Name   string `xml:",attr"`
	Type   string `xml:",attr"`
	Format string `xml:"display-format,attr"`
}

type edmEntityType struct {
	Key []struct {
		Name string `xml:",attr"`
	} `xml:"Key>PropertyRef"`
	Property []edmProperty
}

func (b *browser) metadata(object string) (edmEntityType, string) {
	b.t.Helper()
	service, _, _ := strings.Cut(object, "/")
	text := b.get(service+"/$metadata?sap-client=100", "").text
	var document struct {
		Types []edmEntityType `xml:"DataServices>Schema>EntityType"`
	}
	if err := xml.Unmarshal([]byte(text), &document); err != nil || len(document.Types) == 0 {
		b.t.Fatalf("%v: %.300s", err, text)
	}
	return document.Types[0], text
}

// decode spells rows as Entity.Rows does, by their metadata alone, and sorts them.
func (b *browser) decode(object string, rows []jsonRow) (decoded [][]string) {
	entityType, _ := b.metadata(object)
	for _, r := range rows {
		var cells []string
		for _, p := range entityType.Property {
			if !strings.HasPrefix(p.Name, "ODQ_") {
				cells = append(cells, p.decode(b.t, r))
			}
		}
		decoded = append(decoded, cells)
	}
	return sortedRows(decoded)
}

func sortedRows(rows [][]string) [][]string {
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func (p edmProperty) decode(t *testing.T, r jsonRow) string {
	text := r.text(p.Name)
	if string(r[p.Name]) == "null" {
		return sapsim.Null
	}
	switch p.Type {
	case "Edm.DateTime", "Edm.DateTimeOffset":
		moment, err := time.Parse("20060102150405", text)
		var ms int64
		if _, notDate := fmt.Sscanf(text, "/Date(%d", &ms); notDate == nil {
			moment = time.UnixMilli(ms).UTC()
		} else if err != nil {
			return sapsim.Null
		}
		if p.Format == "Date" {
			return moment.Format(time.DateOnly)
		}
		return moment.Format("2006-01-02T15:04:05.000000Z")
	case "Edm.Time":
		return strings.NewReplacer("PT", "", "H", ":", "M", ":", "S", "").Replace(text)
	case "Edm.Decimal":
		if strings.Contains(text, ".") {
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	case "Edm.Double":
		return strconv.FormatFloat(must(strconv.ParseFloat(text, 64))(t), 'g', -1, 64)
	case "Edm.Binary":
		return fmt.Sprintf("%X", must(base64.StdEncoding.DecodeString(text))(t))
	case "Edm.Guid":
		return strings.ToUpper(strings.ReplaceAll(text, "-", ""))
	}
	return text
}
