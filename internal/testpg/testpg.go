// Package testpg gives tests, the benchmark and the crash campaign databases of
// their own on a real PostgreSQL.
//
// The server is the one whose superuser's URL is in SPILE_TEST_POSTGRES. Without
// that, the process starts one on loopback, which ends when the process does.
package testpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// ErrMissing means that no server is named and none can be started.
var ErrMissing = errors.New("PostgreSQL is not installed, and SPILE_TEST_POSTGRES names no server")

// server returns a superuser's URL. A server takes a second to make, so a process has only one.
var server = sync.OnceValues(func() (*url.URL, error) {
	if named := os.Getenv("SPILE_TEST_POSTGRES"); named != "" {
		return url.Parse(named)
	}
	return startServer()
})

// ServerURL returns what SPILE_TEST_POSTGRES must be for another process to share the server.
func ServerURL() (string, error) {
	admin, err := server()
	if err != nil {
		return "", err
	}
	return admin.String(), nil
}

// Database is an empty database, with a user of the same name who owns it and is no superuser.
type Database struct {
	Name string
	// URL has the user and lacks the password, as a `kind: sql` connection takes it.
	URL      string
	Password string
	// OwnerURL and AdminURL lead to this database with a password, as its owner and as a superuser.
	OwnerURL, AdminURL string
}

// Create makes a database, which the caller drops.
func Create(ctx context.Context) (*Database, error) {
	admin, err := server()
	if err != nil {
		return nil, err
	}
	d := &Database{Name: "spile_" + strings.ToLower(rand.Text()[:12]), Password: rand.Text()}
	as := func(user *url.Userinfo) string {
		u := *admin
		u.User, u.Path = user, "/"+d.Name
		return u.String()
	}
	d.URL, d.OwnerURL, d.AdminURL = as(url.User(d.Name)), as(url.UserPassword(d.Name, d.Password)), as(admin.User)
	return d, run(ctx, admin.String(),
		fmt.Sprintf("CREATE USER %s PASSWORD '%s'", d.Name, d.Password),
		fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", d.Name))
}

// Drop removes the database and its user, and ends its sessions.
func (d *Database) Drop(ctx context.Context) error {
	admin, err := server()
	if err != nil {
		return err
	}
	return run(ctx, admin.String(), "DROP DATABASE "+d.Name+" WITH (FORCE)", "DROP USER "+d.Name)
}

// Run runs scripts as the owner, each in a transaction, in a session that then ends.
func (d *Database) Run(ctx context.Context, scripts ...string) error {
	return run(ctx, d.OwnerURL, scripts...)
}

func run(ctx context.Context, address string, scripts ...string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, script := range scripts {
		if _, err := conn.Exec(ctx, script); err != nil {
			return fmt.Errorf("%w, in: %.300s", err, script)
		}
	}
	return nil
}

// New gives a test a database until it ends. Without PostgreSQL the test is
// skipped, or fails if SPILE_REQUIRE_PEERS is set.
func New(t testing.TB) *Database {
	t.Helper()
	d, err := Create(t.Context())
	if errors.Is(err, ErrMissing) && os.Getenv("SPILE_REQUIRE_PEERS") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Drop(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return d
}

// Exec is Run for a test, which it fails on an error.
func (d *Database) Exec(t testing.TB, scripts ...string) {
	t.Helper()
	if err := d.Run(t.Context(), scripts...); err != nil {
		t.Fatal(err)
	}
}

// Connect opens a session of the owner until the test ends.
func (d *Database) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), d.OwnerURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}
