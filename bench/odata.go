package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/spile-agent/spile/internal/sapsim"
)

const (
	odataService = "ZI_SALESORDER_SRV"
	odataSet     = "FactsOf" + object
	// pageRows is about what spile asks for.
	pageRows = 3000
)

// pageFile names the file that answers a request.
func pageFile(folder string, r *http.Request) string {
	return filepath.Join(folder, path.Base(r.URL.Path)+r.URL.Query().Get("$skiptoken"))
}

var nextLink = regexp.MustCompile(`"__next":"([^"]+)"`)

// writePages saves the simulator's answers to all that a first sync asks.
func (d data) writePages(sim *sapsim.Server) error {
	folder := d.folder(odataLoad)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"$metadata", "SubscribedTo" + odataSet, "DeltaLinksOf" + odataSet, odataSet} {
		for link := fmt.Sprintf("%s/%s/%s?$format=json&sap-client=%s", sim.ODataURL(), odataService, name, sapsim.Client); link != ""; {
			request, reply := httptest.NewRequest(http.MethodGet, link, nil), httptest.NewRecorder()
			request.SetBasicAuth(sapsim.User, sapsim.Password)
			request.Header.Set("Prefer", fmt.Sprint("odata.track-changes,odata.maxpagesize=", pageRows))
			if sim.ODataHandler().ServeHTTP(reply, request); reply.Code != http.StatusOK {
				return fmt.Errorf("%s: %s", link, reply.Body)
			}
			page := reply.Body.Bytes()
			if err := os.WriteFile(pageFile(folder, request), page, 0o644); err != nil {
				return err
			}
			link = ""
			if match := nextLink.FindSubmatch(page[max(bytes.LastIndexByte(page, ']'), 0):]); match != nil {
				link = string(match[1])
			}
		}
	}
	return syncTree(folder)
}

// servePages answers on loopback from the saved files.
func (d data) servePages() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, pageFile(d.folder(odataLoad), r))
	}))
}

func odataConfig(url string) string {
	return fmt.Sprintf(`state: %s
connections:
  pages: {kind: odata, url: %q, client: %s, user: %s, password_command: echo any}
entities:
  %s: {connection: pages, object: %s/%s}
`, stateFolder, url+"/sap/opu/odata/sap", sapsim.Client, sapsim.User, entityName, odataService, odataSet)
}
