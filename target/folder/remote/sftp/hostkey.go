package sftp

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// pin is a host's key, by its fingerprint. The type is empty where only that was given.
type pin struct{ fingerprint, keyType string }

func parsePin(text string) (pin, error) {
	if text == "" || strings.HasPrefix(text, "SHA256:") {
		return pin{fingerprint: strings.TrimRight(text, "=")}, nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return pin{}, errors.New("host_key must be a fingerprint (SHA256:...) or a public key (ssh-ed25519 AAAA...)")
	}
	return pin{ssh.FingerprintSHA256(key), key.Type()}, nil
}

func (p pin) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	if shown := ssh.FingerprintSHA256(key); shown != p.fingerprint {
		return changed(key, "host_key")
	}
	return nil
}

func changed(key ssh.PublicKey, where string) error {
	return fmt.Errorf("the server's %s key is %s, which is not the one in %s; another host may be posing as it, so change that only if its administrator confirms the key",
		key.Type(), ssh.FingerprintSHA256(key), where)
}

// checkHost sets how the server is recognised.
func (a Address) checkHost(config *ssh.ClientConfig) error {
	if a.pin.fingerprint != "" {
		config.HostKeyCallback, config.HostKeyAlgorithms = a.pin.check, preferring(a.pin.keyType)
		return nil
	}
	file := a.Settings["known_hosts"]
	if file == "" {
		home, _ := os.UserHomeDir()
		file = filepath.Join(home, ".ssh", "known_hosts")
	}
	known, err := knownhosts.New(file)
	if errors.Is(err, fs.ErrNotExist) {
		known, err = knownhosts.New()
	}
	if err != nil {
		return err
	}
	config.HostKeyCallback = func(host string, at net.Addr, key ssh.PublicKey) error {
		err := known(host, at, key)
		if unknown, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(unknown.Want) > 0 {
			return changed(key, fmt.Sprintf("%s:%d", file, unknown.Want[0].Line))
		} else if ok {
			return fmt.Errorf("the server's %s key is not known; if its administrator confirms the fingerprint, set `host_key: %s`, or add the key to %s",
				key.Type(), ssh.FingerprintSHA256(key), file)
		}
		return err
	}
	// The file tells which keys it has for a host when it refuses another.
	other, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	var types []string
	if refusal, ok := errors.AsType[*knownhosts.KeyError](known(a.server, &net.TCPAddr{}, other)); ok {
		for _, k := range refusal.Want {
			types = append(types, k.Key.Type())
		}
	}
	config.HostKeyAlgorithms = preferring(types...)
	return err
}

// preferring returns the host key algorithms with those for some types of key first,
// and then in OpenSSH's order. A server that has several keys shows only one.
func preferring(types ...string) (algorithms []string) {
	for _, t := range append(types, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA) {
		if t == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else if slices.Contains(ssh.SupportedAlgorithms().HostKeys, t) {
			algorithms = append(algorithms, t)
		}
	}
	return algorithms
}
