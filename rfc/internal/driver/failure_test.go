package driver

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	secrets := Secrets(map[string]string{
		"user": "SPILE", "proxy_passwd": "abc", "mysapsso2": "abcTICKET", "x509cert": "", "ashost": "/h/r1/p/two words/H/sap",
	})
	for message, want := range map[string]string{
		"SPILE sent abcTICKET and abc":           "SPILE sent *** and ***",
		"route password two words":               "route password ***",
		"\nLOCATION  x\nERROR two wo":            "LOCATION x ERROR two wo",
		strings.Repeat(" ", 500) + "full two wo": "full ***",
		"'/H/r/W/x/H/q/P/y' failed":              "'/H/r/W/***/H/q/P/***' failed",
	} {
		if got := Redact(message, secrets...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
