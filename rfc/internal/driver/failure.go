package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
)

// ErrLogonRefused is the contract's error of that name.
var ErrLogonRefused = errors.New("the server refused the logon")

// Aborted describes a runtime error or an ABAP message that ended a session.
func Aborted(id, text string) error {
	return &aborted{id, text}
}

type aborted struct{ id, text string }

func (a *aborted) Error() string {
	return fmt.Sprintf("SAP ended the session with %s: %s", a.id, cmp.Or(secure.Said(a.text), "no text"))
}

var endedBySAP = []string{"RFC_ABAP_RUNTIME_FAILURE", "RFC_ABAP_MESSAGE", "RFC_NOT_FOUND", "RFC_AUTHORIZATION_FAILURE"}

// AbortedWith is the contract's function of that name.
func AbortedWith(err error) (id string, ok bool) {
	if a, ok := errors.AsType[*aborted](err); ok {
		return a.id, true
	}
	if f, ok := errors.AsType[*Failure](err); ok && slices.Contains(endedBySAP, f.Code) {
		return cmp.Or(f.Key, f.Code), true
	}
	return "", false
}

// Failure is an error of SAP's library, reached directly or through gorfc.
type Failure struct {
	// Code is the name of an RFC_RC, such as RFC_ABAP_EXCEPTION.
	Code, Key string
	// Message has passed through [Redact].
	Message string
}

func (f *Failure) Error() string {
	switch f.Code {
	case "RFC_LOGON_FAILURE":
		return ErrLogonRefused.Error() + ": " + f.Message
	case "RFC_ABAP_RUNTIME_FAILURE", "RFC_ABAP_MESSAGE":
		return Aborted(cmp.Or(f.Key, f.Code), f.Message).Error()
	case "RFC_ABAP_EXCEPTION":
		return strings.TrimSuffix("SAP raised "+f.Key+": "+secure.Said(f.Text()), ": ")
	case "RFC_CONVERSION_FAILURE":
		return f.Code + ": " + secure.Said(f.Message)
	}
	return f.Code + ": " + f.Message
}

// Is matches [ErrLogonRefused] for SAP's own refusal.
func (f *Failure) Is(target error) bool {
	return target == ErrLogonRefused && f.Code == "RFC_LOGON_FAILURE"
}

// Text is the message, unless that only repeats the key.
func (f *Failure) Text() string {
	if f.Message == f.Key {
		return ""
	}
	return f.Message
}

// Raised returns err if it is an ABAP exception, which the session survives.
func Raised(err error) (*Failure, bool) {
	f, ok := errors.AsType[*Failure](err)
	return f, ok && f.Code == "RFC_ABAP_EXCEPTION"
}

// IsDeadHandle tells whether err only says that a connection is closed already.
func IsDeadHandle(err error) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Code == "RFC_INVALID_HANDLE"
}

const mask = "***"

var routePassword = lazy.Regexp(`(/[WPwp]/)([^/\s']+)`)

// Secrets returns what must stay out of errors, given parameters with
// lower-case names. Any host parameter may hold a route.
func Secrets(params map[string]string) (secrets []string) {
	for name, value := range params {
		if slices.Contains([]string{"proxy_passwd", "mysapsso2", "x509cert"}, name) {
			secrets = append(secrets, value)
		}
		if parts := strings.Split(value, "/"); len(parts) > 2 && strings.EqualFold(parts[1], "H") {
			for i := 1; i+1 < len(parts); i += 2 {
				if strings.EqualFold(parts[i], "W") || strings.EqualFold(parts[i], "P") {
					secrets = append(secrets, parts[i+1])
				}
			}
		}
	}
	return secrets
}

// Redact puts a library's message on one line, without the secrets and without
// the passwords of any SAProuter route.
func Redact(message string, secrets ...string) string {
	// The library's buffer holds 511 units, and a unit takes at least a byte.
	full := len(message) >= 511
	// The longest goes first, as it may hold another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, mask)
		}
		if full {
			message = maskCutOff(message, secret)
		}
	}
	return strings.Join(strings.Fields(routePassword().ReplaceAllString(message, "${1}"+mask)), " ")
}

// maskCutOff hides the start of a secret at the end of a message that was too
// long for the library's buffer.
func maskCutOff(message, secret string) string {
	for n := min(len(secret), len(message)); n > 0; n-- {
		if before, ok := strings.CutSuffix(message, secret[:n]); ok {
			return before + mask
		}
	}
	return message
}
