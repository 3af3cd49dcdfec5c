package remote_test

import (
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/teststore"
	"github.com/spile-agent/spile/target/folder"
)

func mustOpen(t *testing.T, at teststore.Folder) folder.Folder {
	t.Helper()
	f, err := at.Open(t)
	fixture.Check(t, err)
	return f
}

func works(t *testing.T, at teststore.Folder) {
	t.Helper()
	s := subject{T: t, Folder: mustOpen(t, at)}
	s.put("a", "text")
	fixture.Check(t, s.Move(t.Context(), "a", "b"))
	s.reads("b", "text")
}

// refused checks that reading fails in words that have want and no secret, and never as if a file were missing.
func refused(t *testing.T, at teststore.Folder, want string) {
	t.Helper()
	f, err := at.Open(t)
	errs := []error{err}
	if err == nil {
		_, err = f.Get(t.Context(), "a")
		errs = []error{err, f.List(t.Context(), "", func(folder.Entry) error { return nil }), f.Remove(t.Context(), "a"), f.Check(t.Context())}
	}
	for i, err := range errs {
		if err == nil || errors.Is(err, fs.ErrNotExist) || at.Password != "" && strings.Contains(err.Error(), at.Password) || i == 0 && !strings.Contains(err.Error(), want) {
			t.Errorf("call %d: the error is %v, want one with %q", i, err, want)
		}
	}
}

func refusals(t *testing.T, server *teststore.Server) {
	if at := server.Folder(server.Address); at.Password != "" {
		at.Password = "d3Jvbmc="
		refused(t, at, at.URL)
	}
	if at := server.Folder(server.Address); !strings.HasPrefix(at.URL, "sftp:") {
		at.URL = strings.Replace(at.URL, teststore.Bucket, "missing", 1)
		refused(t, at, at.URL)
	}
}

// mocked returns a folder of each cloud at a server that answers all requests alike.
func mocked(t *testing.T, start func(*httptest.Server), answer http.HandlerFunc) map[string]teststore.Folder {
	server := httptest.NewUnstartedServer(answer)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	return map[string]teststore.Folder{
		"s3":    {URL: "s3://lake?access_key_id=id&endpoint=" + server.URL, Password: "s3cret"},
		"azure": {URL: "azblob://lake?storage_account=a&endpoint=" + server.URL, Password: "sig=s3cret&sv=1"},
		"gcs":   {URL: "gs://lake?anonymous=true&endpoint=" + server.URL},
	}
}

func TestFailuresAreNoMissingFile(t *testing.T) {
	denied := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	plain := (*httptest.Server).Start
	cut := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for want, folders := range map[string]map[string]teststore.Folder{
		"403": mocked(t, plain, denied), "404": mocked(t, plain, http.NotFound),
		"certificate": mocked(t, (*httptest.Server).StartTLS, denied), "lake": mocked(t, plain, cut),
	} {
		for name, at := range folders {
			t.Run(name+" "+want, func(t *testing.T) {
				t.Parallel()
				f := mustOpen(t, at)
				_, err := f.Get(t.Context(), "a")
				if err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "s3cret") || want != "404" && !strings.Contains(err.Error(), want) {
					t.Errorf("the error is %v", err)
				}
				if f.List(t.Context(), "", func(folder.Entry) error { return nil }) == nil {
					t.Error("the folder passes for empty")
				}
			})
		}
	}
	at := mocked(t, plain, denied)["gcs"]
	at.URL, at.Settings = strings.Replace(at.URL, "anonymous=true&", "", 1), map[string]string{"credentials_file": filepath.Join(t.TempDir(), "gone.json")}
	refused(t, at, "gone.json")
}

func TestAzure(t *testing.T) {
	server := teststore.Azure(t)
	at := server.Folder(server.Address)
	c := at.Container(t)

	// Azurite has no hierarchical namespace, so this is a directory as one lists it.
	_, err := c.NewBlockBlobClient(at.Path+"/dir").UploadBuffer(t.Context(), nil, &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}})
	fixture.Check(t, err)
	s := subject{t, mustOpen(t, at), func() []string { return server.Names(t, at.Path) }}
	s.put("dir/a", "a")
	s.lists("", "dir/a")
	fixture.Check(t, s.Remove(t.Context(), "dir/a"))
	s.holds()

	signed, err := c.GetSASURL(sas.ContainerPermissions{Read: true, Write: true, Delete: true, List: true}, time.Now().Add(time.Hour), nil)
	fixture.Check(t, err)
	_, at.Password, _ = strings.Cut(signed, "?")
	at.URL = "abfss://" + teststore.Bucket + "@" + at.Settings["storage_account"] + ".dfs.core.windows.net/" + at.Path
	delete(at.Settings, "storage_account")
	works(t, at)
	s.holds("b")
}

func TestHostKeys(t *testing.T) {
	server, other := teststore.SFTP(t), teststore.SFTP(t)
	at, posing := server.Folder(server.Address), other.Folder(server.Address)
	fingerprint := at.Settings["host_key"]
	at.Settings = posing.Settings
	refused(t, at, fingerprint+", which is not the one in host_key")
	at.Settings = map[string]string{"known_hosts": posing.Query.Get("known_hosts")}
	refused(t, at, "known_hosts:1; another host may be posing")

	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	at.Settings = nil
	refused(t, at, "set `host_key: "+fingerprint+"`")
	line, err := os.ReadFile(at.Query.Get("known_hosts"))
	fixture.Check(t, errors.Join(err, folder.Local(home).Put(t.Context(), ".ssh/known_hosts", folder.Bytes(line))))
	works(t, at)
	_, key, _ := strings.Cut(string(line), " ")
	at.Settings = map[string]string{"host_key": key}
	works(t, at)
}

func TestKeysToLogOnWith(t *testing.T) {
	server := teststore.SFTP(t)
	at, own := server.Folder(server.Address), t.TempDir()
	text, err := os.ReadFile(at.Query.Get("key_file"))
	fixture.Check(t, err)
	key, err := ssh.ParseRawPrivateKey(text)
	fixture.Check(t, err)

	at.Password = ""
	t.Setenv("SSH_AUTH_SOCK", "")
	refused(t, at, "nothing to log on with")
	keys := agent.NewKeyring()
	listener, err := net.Listen("unix", filepath.Join(own, "agent"))
	fixture.Check(t, errors.Join(err, keys.Add(agent.AddedKey{PrivateKey: key})))
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keys, conn)
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	works(t, at)

	at.Settings["key_file"] = filepath.Join(own, "locked")
	refused(t, at, "key_file")
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("phrase"))
	fixture.Check(t, errors.Join(err, os.WriteFile(at.Settings["key_file"], pem.EncodeToMemory(locked), 0o600)))
	refused(t, at, "needs its passphrase")
	at.Password = "phrase"
	works(t, at)
}

func TestAbandonedFilesAreSwept(t *testing.T) {
	server := teststore.SFTP(t)
	at := server.Folder(server.Address)
	local, old, recent := folder.Local("/"+at.Path), disk.TempName("old"), disk.TempName("recent")
	for name, age := range map[string]time.Duration{old: 2 * time.Hour, recent: time.Minute, "theirs": 2 * time.Hour} {
		fixture.Check(t, errors.Join(local.Put(t.Context(), name, folder.Bytes(nil)), os.Chtimes(local.Locate(name), time.Time{}, time.Now().Add(-age))))
	}
	s := subject{T: t, Folder: mustOpen(t, at)}
	s.put("a", "a")
	s.same("what is stored", server.Names(t, at.Path), "a", "theirs", recent)
}

// No address here is opened.
func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"s3://lake":                                          "s3://lake/n=%2F",
		"S3://lake/a%20b/?Region=eu":                         "s3://lake/a b/n=%2F",
		"sftp://me@host.test:22/~/drop":                      "sftp://me@host.test:22/~/drop/n=%2F",
		"abfss://c@a.dfs.test/p":                             "abfss://c@a.dfs.test/p/n=%2F",
		"gs://lake?endpoint=http://store.test&insecure=TRUE": "gs://lake/n=%2F",
		"gs://lake?endpoint=http://store.test":               "plain http",
		"s3://lake?endpoint=https://me:s3cret@store.test":    "no credentials",
		"sftp://me:s3cret@host.test/a":                       "do not belong in a URL",
		"sftp://me:s3cret%@host.test/a":                      "not of the form",
		"azblob://c/p?sig=s3cret":                            `no setting "sig"`,
		"sftp://host.test/a":                                 "lacks the part before @",
		"sftp://me@host.test/a?host_key=yes":                 "must be a fingerprint",
		"abfss://c@account/p":                                "not of the form abfss",
		"s3://lake/a/../b":                                   "plain path",
		"s3://lake?region=a&REGION=b":                        "twice",
		"s3://lake?access_key_id=a":                          "both or neither",
		"s3://lake?ssetype=rot13":                            "AES256",
		"s3://lake?insecure=perhaps":                         "true or false",
		"ftp://host.test/a":                                  "ftp:// is not known",
	} {
		a, err := teststore.Folder{URL: url}.Address()
		if err == nil && a.Locate("n=%2F") != want {
			t.Errorf("%s is located at %s, want %s", url, a.Locate("n=%2F"), want)
		} else if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%s: %v, want %s", url, err, want)
		}
	}
}
