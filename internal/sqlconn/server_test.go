//go:build !lite

package sqlconn

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/testpg"
	"github.com/spile-agent/spile/source"
)

func password(context.Context) (string, error) { return "p", nil }

func TestTLSIsVerifiedBeyondLoopback(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	// The drivers' configurations are only made, and nothing is dialled.
	verifies := func(o Options) string {
		o.Password = password
		var config *tls.Config
		switch s := fixture.Must(New(o)); s.Product {
		case Postgres:
			if c := fixture.Must(postgresConfig(s, "p")); len(c.Fallbacks) == 0 {
				config = c.TLSConfig
			}
		case HANA:
			config = fixture.Must(hanaConfig(s, "p")).TLSConfig
		default:
			config = fixture.Must(sqlServerConfig(s, "p")).TLSConfig
		}
		if config == nil || config.InsecureSkipVerify {
			return "nothing"
		}
		return fmt.Sprint(config.ServerName, " ", config.RootCAs != nil)
	}
	for scheme, off := range map[string]string{"postgres": "sslmode=require", "hdb": "TLSInsecureSkipVerify", "sqlserver": "TrustServerCertificate=true"} {
		remote, local := scheme+"://u@db.example.com/d", scheme+"://u@127.0.0.1/d"
		fixture.Same(t, []string{
			scheme, verifies(Options{URL: remote}), verifies(Options{URL: local, CAFile: ca}),
			verifies(Options{URL: local}), verifies(Options{URL: remote, Insecure: true}), verifies(Options{URL: remote + "?" + off}),
		}, []string{scheme, "db.example.com false", "127.0.0.1 true", "nothing", "nothing", "nothing"})
	}
	fixture.Same(t, verifies(Options{URL: "postgres://u@localhost/d?host=db.example.com"}), "db.example.com false")

	config := fixture.Must(sqlServerConfig(fixture.Must(New(Options{URL: "sqlserver://u%40srv@h/erp", Password: password})), "p"))
	fixture.Same(t, []string{config.User, config.Instance, config.Database}, []string{"u@srv", "", "erp"})
	fixture.Same(t, fixture.Must(hanaConfig(fixture.Must(New(Options{URL: "hdb://u@h/PRD", Password: password})), "p")).DatabaseName, "PRD")

	db := testpg.New(t)
	s := fixture.Must(New(Options{URL: db.URL, CAFile: ca}))
	_, err := s.ConnectPostgres(t.Context(), db.Password)
	fixture.Fails(t, s.Explain(err), "`ca_file`")
}

func TestRefusalsAreToldFromOutages(t *testing.T) {
	failed := mssql.Error{Number: 18456, Message: "Login failed"}
	starting := mssql.Error{Number: 18456, All: []mssql.Error{{Number: 4060}, failed}}
	for want, errs := range map[bool][]error{
		true:  {sqlServerRefusal(failed), hanaRefusal(hanaError{code: 10})},
		false: {sqlServerRefusal(starting), hanaRefusal(hanaError{code: 4}), sqlServerRefusal(context.DeadlineExceeded)},
	} {
		for _, err := range errs {
			fixture.Same(t, errors.Is(err, source.ErrLogonRefused), want)
		}
	}
}
