package sapsim

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	xmlProlog    = `<?xml version="1.0" encoding="utf-8"?>`
	dataSchema   = "http://schemas.microsoft.com/ado/2007/08/dataservices"
	metaSchema   = dataSchema + "/metadata"
	internalHost = "sap-internal.invalid:8000"
)

// exchange is one HTTP request and its reply.
type exchange struct {
	server   *Server
	w        http.ResponseWriter
	r        *http.Request
	query    url.Values
	switches ODataSwitches
}

// httpBody is the body of a reply. It writes the same bytes each time.
type httpBody struct {
	contentType string
	write       func(io.Writer) error
}

func fixedText(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func xmlDocument(root string) httpBody {
	return httpBody{"application/xml", fixedText(xmlProlog + root)}
}

func htmlPage(title, content string) httpBody {
	return httpBody{"text/html; charset=utf-8", fixedText(fmt.Sprintf(
		"<!DOCTYPE html>\n<html><head><title>%s</title></head><body><h1>%[1]s</h1>%s</body></html>", title, content))}
}

func logonPage() httpBody {
	return htmlPage("Logon required", `<form method="post"><input name="sap-user"><input name="sap-password" type="password"></form>`)
}

func (x *exchange) jsonDocument(write func(io.Writer) error) httpBody {
	return httpBody{"application/json; charset=utf-8", func(w io.Writer) error {
		if x.switches.EscapedSlashes {
			w = slashEscaper{w}
		}
		return write(w)
	}}
}

// slashEscaper relies on JSON having slashes only inside strings.
type slashEscaper struct{ to io.Writer }

func (e slashEscaper) Write(b []byte) (int, error) {
	if _, err := e.to.Write(bytes.ReplaceAll(b, []byte("/"), []byte(`\/`))); err != nil {
		return 0, err
	}
	return len(b), nil
}

func (x *exchange) send(status int, body httpBody) {
	x.w.Header().Set("Content-Type", body.contentType)
	var out io.Writer = x.w
	if x.switches.Gzip && strings.Contains(x.r.Header.Get("Accept-Encoding"), "gzip") {
		x.w.Header().Set("Content-Encoding", "gzip")
		zipped, _ := gzip.NewWriterLevel(x.w, gzip.BestSpeed) // fails only for an invalid level
		defer zipped.Close()
		out = zipped
	}
	x.w.WriteHeader(status)
	// Writing fails only when nobody is left to tell.
	_ = body.write(out)
}

// wantsJSON disregards the Accept header, so that a link that lacks $format
// shows.
func (x *exchange) wantsJSON() bool { return x.query.Get("$format") == "json" }

// origin is the scheme and host of the links in a reply.
func (x *exchange) origin() string {
	switch {
	case x.switches.ForeignHostLinks:
		return "http://" + internalHost
	case x.r.TLS != nil:
		return "https://" + x.r.Host
	}
	return "http://" + x.r.Host
}

// gatewayError is a refusal in Gateway's form. Of the codes, only those for an
// unknown resource and an inactive service are SAP's; the rest, and all texts,
// are made up because the real ones are not known.
type gatewayError struct {
	status       int
	code         string
	text, detail string
}

func unknownResource(name string) *gatewayError {
	return &gatewayError{http.StatusNotFound, "/IWBEP/CM_MGW_RT/020", "Resource not found", "The service has no resource " + name}
}

func inactiveService(name string) *gatewayError {
	return &gatewayError{http.StatusForbidden, "/IWFND/MED/170", "No service found", "Service " + name + " is not active"}
}

func badRequest(status int, detail string) *gatewayError {
	return &gatewayError{status, "ZSIM/001", "The request cannot be served", detail}
}

func (x *exchange) refuse(e *gatewayError) {
	var body httpBody
	switch {
	case x.switches.HTMLErrors:
		body = htmlPage(e.text, "<p>"+html.EscapeString(e.detail)+"</p>")
	case x.switches.XMLErrors:
		body = xmlDocument(fmt.Sprintf(`<error xmlns=%q><code>%s</code><message xml:lang="en">%s</message>`+
			`<innererror><errordetails><errordetail><code>%[2]s</code><message>%[4]s</message><severity>error</severity>`+
			`</errordetail></errordetails></innererror></error>`, metaSchema, e.code, e.text, html.EscapeString(e.detail)))
	default:
		body = x.jsonDocument(fixedText(fmt.Sprintf(`{"error":{"code":%q,"message":{"lang":"en","value":%q},`+
			`"innererror":{"errordetails":[{"code":%[1]q,"message":"%[3]s","severity":"error"}]}}}`,
			e.code, e.text, appendJSONText(nil, []byte(e.detail), false))))
	}
	x.send(e.status, body)
}
