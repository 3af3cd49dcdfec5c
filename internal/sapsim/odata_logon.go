package sapsim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

const sessionCookie = "SAP_SESSIONID_SIM_" + Client

// RevokeBearerTokens makes every access token so far invalid. A request with
// such a token gets 401, but is no refused logon.
func (s *Server) RevokeBearerTokens() { write(s, &s.odata.bearer, "") }

// logOn reports whether the request may go on, and answers it otherwise. The
// session cookie only tells a new logon from a continued one; it opens nothing.
func (x *exchange) logOn() bool {
	if x.admit() {
		return true
	}
	x.w.Header().Set("WWW-Authenticate", `Basic realm="Simulated SAP system"`)
	x.send(http.StatusUnauthorized, logonPage())
	return false
}

func (x *exchange) admit() bool {
	s := x.server
	s.mu.Lock()
	defer s.mu.Unlock()
	known := true
	if user, password, ok := x.r.BasicAuth(); ok {
		known = strings.EqualFold(user, User) && password == Password
	} else if !x.hasBearer(s.odata.bearer) && !x.hasCertificate() {
		return false
	}
	// Without sap-client the logon goes to a default client that lacks the user.
	if !known || x.query.Get("sap-client") != Client {
		s.refusedLogons++
		return false
	}
	if _, err := x.r.Cookie(sessionCookie); err != nil {
		s.logons++
		http.SetCookie(x.w, &http.Cookie{Name: sessionCookie, Value: s.newID(), Path: "/", HttpOnly: true})
	}
	return true
}

func (x *exchange) hasBearer(valid string) bool {
	return valid != "" && x.r.Header.Get("Authorization") == "Bearer "+valid
}

func (x *exchange) hasCertificate() bool {
	state := x.r.TLS
	return state != nil && len(state.VerifiedChains) > 0 && state.VerifiedChains[0][0].Subject.CommonName == User
}

func (x *exchange) grantBearer() {
	status, body := x.bearerGrant()
	x.send(status, x.jsonDocument(fixedText(body)))
}

func (x *exchange) bearerGrant() (status int, body string) {
	if x.r.PostFormValue("grant_type") != "client_credentials" {
		return http.StatusBadRequest, `{"error":"unsupported_grant_type"}`
	}
	s := x.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if id, secret, sent := x.r.BasicAuth(); id != User || secret != Password {
		if sent {
			s.refusedLogons++
		}
		return http.StatusUnauthorized, `{"error":"invalid_client"}`
	}
	s.odata.bearer = cmp.Or(s.odata.bearer, s.newID())
	return http.StatusOK, fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, s.odata.bearer)
}
