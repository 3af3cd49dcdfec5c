package teststore

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
)

// SFTP starts a server within this process.
func SFTP(t *testing.T) *Server {
	return sshServer(t, func(channel ssh.Channel) {
		if server, err := sftp.NewServer(channel); err == nil {
			_ = server.Serve()
		}
	})
}

// OpenSSH is SFTP with OpenSSH's sftp-server behind the same SSH server.
func OpenSSH(t *testing.T) *Server {
	program := readback.Peer(t, "/usr/lib/openssh/sftp-server")
	return sshServer(t, func(channel ssh.Channel) {
		cmd := exec.CommandContext(t.Context(), program)
		cmd.Stdin, cmd.Stdout = channel, channel
		_ = cmd.Run()
	})
}

// sshServer takes a password or a key, and has two host keys. A folder's settings pin
// the one that clients prefer, and its query names a known_hosts file with the other.
func sshServer(t *testing.T, serve func(ssh.Channel)) *Server {
	password := rand.Text()
	userPublic, user, userErr := ed25519.GenerateKey(nil)
	_, first, firstErr := ed25519.GenerateKey(nil)
	second, secondErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fixture.Check(t, errors.Join(userErr, firstErr, secondErr))
	block, userErr := ssh.MarshalPrivateKey(user, "")
	pinned, firstErr := ssh.NewSignerFromKey(first)
	listed, secondErr := ssh.NewSignerFromKey(second)
	fixture.Check(t, errors.Join(userErr, firstErr, secondErr))
	admit := func(right bool) (*ssh.Permissions, error) {
		if !right {
			return nil, fs.ErrPermission
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
			return admit(string(given) == password)
		},
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(bytes.HasSuffix(key.Marshal(), userPublic))
		},
	}
	config.AddHostKey(pinned)
	config.AddHostKey(listed)
	listener, keyFile := listen(t), write(t, "key", pem.EncodeToMemory(block))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveSSH(conn, config, serve)
		}
	}()
	return &Server{
		Address: listener.Addr().String(), root: strings.TrimPrefix(filepath.ToSlash(t.TempDir()), "/") + "/",
		reach: func(address, path string) Folder {
			hosts := write(t, "known_hosts", []byte(knownhosts.Line([]string{address}, listed.PublicKey())+"\n"))
			return Folder{
				URL: "sftp://" + account + "@" + address + "/" + path, Password: password,
				Settings: map[string]string{"host_key": ssh.FingerprintSHA256(pinned.PublicKey())},
				Query:    url.Values{"key_file": {keyFile}, "known_hosts": {hosts}},
			}
		},
		Names: func(_ *testing.T, path string) []string { return Files("/" + path) },
	}
}

// Files lists a folder on this host as an object store would, with a slash after a subfolder that is empty.
func Files(path string) (names []string) {
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, e fs.DirEntry, _ error) error {
		if within, _ := os.ReadDir(filepath.Join(path, name)); name != "." && len(within) == 0 {
			names = append(names, name+map[bool]string{true: "/"}[e.IsDir()])
		}
		return nil
	})
	return names
}

func serveSSH(conn net.Conn, config *ssh.ServerConfig, serve func(ssh.Channel)) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		go func() {
			defer channel.Close()
			if r := <-requests; r != nil && r.Reply(r.Type == "subsystem", nil) == nil {
				go ssh.DiscardRequests(requests)
				serve(channel)
			}
		}()
	}
}
