package odata

import (
	"bufio"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
)

// failureSize is as much of a wrong reply as is looked at.
const failureSize = 32 << 10

// statusError is a reply with another status than 200.
type statusError struct {
	status     int
	text       string
	retryAfter *time.Duration
}

func (e *statusError) Error() string {
	text := strings.TrimSuffix(fmt.Sprintf("HTTP %d %s: %s", e.status, http.StatusText(e.status), e.text), ": ")
	if e.retryAfter != nil {
		text += fmt.Sprintf(" (it asks for another try in %v)", e.retryAfter.Round(time.Second))
	}
	if strings.Contains(e.text, "/IWFND/MED/170") {
		text += "; check the service's name, and activate it in /IWFND/MAINT_SERVICE"
	}
	return text
}

// hasStatus tells whether err is a reply with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	reply, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, reply.status)
}

func readFailure(response *http.Response) *statusError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, failureSize)) // the status says enough without it
	return &statusError{response.StatusCode, describeBody(body), retryAfter(response.Header)}
}

var (
	htmlStart     = lazy.Regexp(`(?i)<(!doctype html|html|head|body)\b`)
	htmlTitle     = lazy.Regexp(`(?is)<(?:title|h1)[^>]*>([^<]+)`)
	passwordField = lazy.Regexp(`(?i)<input[^>]*type=["']?password`)
	atomStart     = lazy.Regexp(`<(\w+:)?(feed|entry)\b`)
)

// describeBody says what a reply is that has no rows: Gateway's error in either
// of its forms, a web page, or Atom.
func describeBody(body []byte) string {
	type detail struct {
		Message string `xml:"message"`
	}
	var inJSON struct {
		Error struct {
			Code       string
			Message    struct{ Value string }
			InnerError struct{ ErrorDetails []detail }
		}
	}
	var inXML struct {
		Code    string   `xml:"code"`
		Message string   `xml:"message"`
		Details []detail `xml:"innererror>errordetails>errordetail"`
	}
	// What does not fit these forms stays empty.
	_, _ = json.Unmarshal(body, &inJSON), xml.Unmarshal(body, &inXML)
	code, message := inJSON.Error.Code+inXML.Code, inJSON.Error.Message.Value+inXML.Message
	switch {
	case htmlStart().Match(body):
		if title := htmlTitle().FindSubmatch(body); title != nil {
			return fmt.Sprintf("an HTML page titled %.100q", html.UnescapeString(strings.TrimSpace(string(title[1]))))
		}
		return "an HTML page"
	case atomStart().Match(body):
		return "Atom"
	case message == "":
		return secure.Said(fmt.Sprintf("%.200s", bytes.TrimSpace(body)))
	}
	for _, d := range append(inJSON.Error.InnerError.ErrorDetails, inXML.Details...) {
		if !strings.Contains(message, d.Message) {
			message += "; " + d.Message
		}
	}
	return fmt.Sprintf("%s (%.60s)", secure.Said(fmt.Sprintf("%.600s", message)), code)
}

// requireJSON names a reply that claims success and is something else.
func requireJSON(body *bufio.Reader) error {
	const look = 64
	start, err := body.Peek(look)
	switch start = bytes.TrimSpace(start); {
	case len(start) > 0 && start[0] == '{', err != nil && !errors.Is(err, io.EOF):
		return nil // reading it tells the rest
	case len(start) == 0 && err != nil:
		return errors.New("the reply is empty")
	}
	start, _ = body.Peek(failureSize)
	if what := describeBody(start); what != "Atom" {
		return fmt.Errorf("the reply is not JSON but %s; a logon page or a proxy may stand before the service", what)
	}
	return errors.New("the reply is Atom, although JSON was asked for; the service, or a proxy before it, must honour $format=json")
}
