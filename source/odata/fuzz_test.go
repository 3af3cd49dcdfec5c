package odata

import (
	"bufio"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/source"
)

// nestedTypes declares types that each hold the next several times, and in the end nothing.
func nestedTypes(depth, times int) string {
	var types string
	for i := range depth {
		types += fmt.Sprintf(`<ComplexType Name="T%d">%s</ComplexType>`, i, strings.Repeat(fmt.Sprintf(`<Property Name="P" Type="N.T%d"/>`, i+1), times))
	}
	return fmt.Sprintf(`<Edmx><DataServices><Schema Namespace="N">%s<ComplexType Name="T%d"/>`+
		`<EntityContainer><EntitySet Name="S" EntityType="N.T0"/></EntityContainer></Schema></DataServices></Edmx>`, types, depth)
}

func TestTypesThatEndInNothingCountTowardsTheLimit(t *testing.T) {
	if _, err := describe(nestedTypes(maxNesting, 10), "S"); err == nil || !strings.Contains(err.Error(), "over 10000 properties") {
		t.Errorf("got %v, want the limit", err)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(service1)
	f.Add(`<Edmx><DataServices><Schema Namespace="N"><EntityType Name="T"><Key><PropertyRef Name="K"/></Key>` +
		`<Property Name="K" Type="Edm.Decimal" Precision="9" Scale="2"/><Property Name="C" Type="N.C"/></EntityType>` +
		`<ComplexType Name="C"><Property Name="A" Type="Edm.Binary" MaxLength="16"/></ComplexType>` +
		`<EntityContainer><EntitySet Name="S" EntityType="N.T"/></EntityContainer></Schema></DataServices></Edmx>`)
	f.Add(nestedTypes(10, 4))
	f.Add(`<html><title>Logon</title></html>`)
	f.Fuzz(func(t *testing.T, document string) {
		// Types that hold others let a short document reach the limit on properties.
		fixture.Bounded(t, len(document)+maxProperties, func() {
			m, err := parseMetadata(bufio.NewReaderSize(strings.NewReader(document), failureSize))
			if err != nil || len(m.sets()) == 0 {
				return
			}
			set, err := m.entitySet(m.sets()[0].Name)
			if err != nil {
				return
			}
			if n := len(set.Properties); n != len(set.declared) || n > maxProperties {
				t.Fatalf("%d properties, of which %d are declared", n, len(set.declared))
			}
			if schema, err := set.schema(source.Settings{}); err == nil && len(schema.Key) == 0 {
				t.Fatal("a set with no key was taken")
			}
		})
	})
}

// No link is fetched here.
func FuzzLink(f *testing.F) {
	for _, link := range []string{
		"Set?$skiptoken=1&sap-client=200", "http://inner.invalid:8000/srv/Set?!deltatoken='D1'", "//inner.invalid/Set",
		"DeltaLinksOfSet('D1')/ChangesAfter", "TerminateDeltasForSet/Set", "../%2e/Set?a b#c", "Set?sap%2Dclient=200",
	} {
		f.Add(link)
	}
	root := &url.URL{Scheme: "https", Host: "sap.invalid"}
	c := &Connection{Options: Options{Client: "100"}, root: root}
	f.Fuzz(func(t *testing.T, link string) {
		var next *url.URL
		var token string
		var err error
		fixture.Bounded(t, len(link), func() {
			token = tokenOf(link)
			next, err = c.follow(c.jsonAddress("/srv/Set"), link)
		})
		if token != "" {
			option := strings.Trim(strings.TrimPrefix(tokenOption(token), "!deltatoken="), "'")
			if sent, err := url.QueryUnescape(option); err != nil || sent != token {
				t.Fatalf("the token %q is sent as %q", token, option)
			}
		}
		if err != nil {
			return
		}
		// A request is made from the URL's text.
		sent, err := url.Parse(next.String())
		fixture.Check(t, err)
		if sent.Scheme != root.Scheme || sent.Host != root.Host || sent.User != nil || terminates(sent) {
			t.Fatalf("it leads to %s", sent)
		}
		if query := sent.Query(); len(query["sap-client"]) != 1 || query.Get("sap-client") != c.Client || query.Get("$format") != "json" {
			t.Fatalf("it leads to %s, with another client or format", sent)
		}
	})
}

func FuzzFailure(f *testing.F) {
	f.Add(`{"error":{"code":"C","message":{"value":"m"},"innererror":{"errordetails":[{"message":"d"}]}}}`)
	f.Add(`<error><code>C</code><message>m</message><innererror><errordetails><errordetail><message>d</message></errordetail></errordetails></innererror></error>`)
	f.Add(`<!DOCTYPE html><h1>R&amp;D</h1>`)
	f.Fuzz(func(t *testing.T, body string) {
		var text string
		fixture.Bounded(t, len(body), func() { text = (&statusError{status: 500, text: describeBody([]byte(body))}).Error() })
		if n := len([]rune(text)); n > 1000 {
			t.Fatalf("the message has %d characters", n)
		}
	})
}
