//go:build !lite

package sqltable

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spile-agent/spile/internal/testpg"
	"github.com/spile-agent/spile/source"
)

func TestMistakesInTheOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"must be like":          {URL: "mysql://u:hidden@h/d"},
		"url must be":           {URL: "postgres://u:hidden@h:port/d"},
		"does not belong":       {URL: "postgres://u:hidden@h/d"},
		"not belong in url":     {URL: "sqlserver://u@h?PWD=hidden"},
		"belong in url; use":    {URL: "postgres://u@h/d?sslpassword=hidden"},
		"a user and a host":     {URL: "postgres://h/d"},
		"HANA needs password_e": {URL: "hdb://u@h"},
		"cannot go with":        {URL: "postgres://u@h/d", Insecure: true, CAFile: "ca.pem"},
		"three digits":          {URL: "postgres://u@h/d", Client: "1'"},
	} {
		_, err := New(o)
		if fails(t, err, want); strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("%v quotes the password", err)
		}
	}
}

func TestOneDatabaseHasOneName(t *testing.T) {
	for url, want := range map[string]string{
		"postgresql://u@DB.example.com/erp?sslmode=require": "postgres://db.example.com:5432/erp",
		"postgres://u@db.example.com:5432/other?dbname=erp": "postgres://db.example.com:5432/erp",
		"hdb://u@h:30013?databaseName=PRD":                  "hdb://h:30013/PRD",
		"sqlserver://u@h/erp":                               "sqlserver://h:1433/erp",
		"sqlserver://u@h/second?database=erp":               "sqlserver://h:1433/second/erp",
	} {
		same(t, must(New(Options{URL: url, Password: password("p")})).Logon(), source.Logon{System: want, User: "u"})
	}
}

func TestAWrongPasswordIsARefusal(t *testing.T) {
	db := testpg.New(t)
	_, err := must(New(Options{URL: db.URL, Password: password("hidden")})).Open(t.Context())
	if !errors.Is(err, source.ErrLogonRefused) || strings.Contains(err.Error(), "hidden") {
		t.Errorf("a wrong password gives %v", err)
	}
	_, err = must(New(Options{URL: db.URL + "_gone", Password: password(db.Password)})).Open(t.Context())
	if fails(t, err, "does not exist"); errors.Is(err, source.ErrLogonRefused) {
		t.Errorf("%v counts as a refusal", err)
	}
}

// A directory's refusal has a code after which the driver would go on to its next address.
func TestARefusalIsTriedOnce(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var logons atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			backend := pgproto3.NewBackend(conn, conn)
			if _, err := backend.ReceiveStartupMessage(); err == nil {
				logons.Add(1)
				backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28000", Message: "LDAP authentication failed"})
				_ = backend.Flush()
			}
			conn.Close()
		}
	}()
	url := fmt.Sprintf("postgres://u@127.0.0.1/d?sslmode=disable&host=127.0.0.1,127.0.0.1&port=%d", listener.Addr().(*net.TCPAddr).Port)
	if _, err := must(New(Options{URL: url})).Open(t.Context()); !errors.Is(err, source.ErrLogonRefused) || logons.Load() != 1 {
		t.Errorf("%d logons gave %v", logons.Load(), err)
	}
}
