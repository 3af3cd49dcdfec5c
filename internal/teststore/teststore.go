// Package teststore runs, on loopback, the servers that remote folders are tested
// against. Their clients get an endpoint and fixed credentials, so that none looks further.
package teststore

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
	"github.com/spile-agent/spile/target/folder/remote/bucket"
	"github.com/spile-agent/spile/target/folder/remote/sftp"
)

// Bucket is the bucket or container that each object store has.
const Bucket = "lake"

// Server is a running server, which ends with its test.
type Server struct {
	// Address is its host and port.
	Address string
	// Names lists a [Folder.Path] without any of spile's code.
	Names func(t *testing.T, path string) []string

	// root is what paths start with, and reach describes a folder as reached at an address.
	root  string
	reach func(address, path string) Folder
}

// Folder says how to reach a folder that is not there yet.
type Folder struct {
	URL string
	// Path is its place in the bucket, or on the server.
	Path     string
	Settings map[string]string
	// Password is what goes with the settings, if anything.
	Password string
	// Query and Environment lead a bare URL to the same place.
	Query       url.Values
	Environment map[string]string

	server *Server
}

// Each runs a subtest for each kind of server. One whose program is missing is skipped.
func Each(t *testing.T, test func(*testing.T, *Server)) {
	for _, kind := range []struct {
		name  string
		start func(*testing.T) *Server
	}{{"sftp", SFTP}, {"openssh", OpenSSH}, {"s3", S3}, {"azure", Azure}, {"gcs", GCS}} {
		t.Run(kind.name, func(t *testing.T) { test(t, kind.start(t)) })
	}
}

// Folder returns a new folder, reached at the server's address or that of a relay to it.
func (s *Server) Folder(address string) Folder {
	return Folder{Path: s.root + "tests/" + strings.ToLower(rand.Text()[:8]), server: s}.At(address)
}

// At returns the same folder as reached at another address.
func (f Folder) At(address string) Folder {
	at := f.server.reach(address, f.Path)
	at.Path, at.server = f.Path, f.server
	return at
}

// Address reads the URL and the settings.
func (f Folder) Address() (folder.Address, error) {
	var password remote.Password
	if f.Password != "" {
		password = func(context.Context) (string, error) { return f.Password, nil }
	}
	p, err := remote.Parse(f.URL, f.Settings, password)
	if err != nil {
		return nil, err
	} else if p.Scheme == "sftp" {
		return sftp.New(p)
	}
	return bucket.New(p)
}

// Open opens the folder until the test ends.
func (f Folder) Open(t *testing.T) (folder.Folder, error) {
	t.Helper()
	address, err := f.Address()
	fixture.Check(t, err)
	opened, err := address.Open(t.Context())
	if err == nil {
		t.Cleanup(func() { fixture.Check(t, opened.Close()) })
	}
	return opened, err
}

// Bare returns the URL that leads to a name in the folder with the environment alone.
func (f Folder) Bare(name string) string { return f.URL + "/" + name + "?" + f.Query.Encode() }

// YAML returns the folder's keys for a target, as in `url: "s3://...", endpoint: "..."`.
func (f Folder) YAML(t *testing.T) string {
	settings := maps.Clone(f.Settings)
	if f.Password != "" {
		settings["password_file"] = write(t, "password", []byte(f.Password))
	}
	text := fmt.Sprintf("url: %q", f.URL)
	for name, value := range settings {
		text += fmt.Sprintf(", %s: %q", name, value)
	}
	return text
}

func write(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	fixture.Check(t, os.WriteFile(path, data, 0o600))
	return path
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		l := listen(t)
		defer l.Close()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// run starts a program in a folder of its own, and waits until ready succeeds.
func run(t *testing.T, env []string, ready func() error, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), readback.Peer(t, program), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	fixture.Check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	fixture.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for limit := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := ready(); err == nil {
			return
		} else if time.Now().After(limit) {
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("%s is not ready: %v\n%.4000s", program, err, said)
		}
	}
}
