package bucket

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/target/folder/remote"
)

func TestPlainHTTPNeedsConsent(t *testing.T) {
	for insecure, want := range map[bool]string{false: "plain http", true: "would dial"} {
		carrier := newTransport(insecure)
		carrier.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("would dial") }
		if _, err := client(carrier).Get("http://store.test/lake"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with insecure %v: %v, want %s", insecure, err, want)
		}
	}
}

func TestAzureEnvironmentServesOnlyItsAccount(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "DefaultEndpointsProtocol=https;AccountName=one;AccountKey=a2V5cw==;EndpointSuffix=cloud.test")
	for url, want := range map[string]azureLogon{
		"azblob://c":                       {account: "one", container: "c", endpoint: "https://one.blob.cloud.test", key: "a2V5cw=="},
		"abfss://c@one.dfs.cloud.test/p":   {account: "one", container: "c", endpoint: "https://one.blob.cloud.test", key: "a2V5cw=="},
		"abfss://c@two.dfs.other.test/p":   {account: "two", container: "c", endpoint: "https://two.blob.other.test"},
		"azblob://c/p?storage_account=two": {account: "two", container: "c", endpoint: "https://two.blob.core.windows.net"},
	} {
		p, err := remote.Parse(url, nil, nil)
		fixture.Check(t, err)
		got, err := azureLogonFor(t.Context(), p)
		if got.domain = ""; err != nil || got != want {
			t.Errorf("%s: %+v (%v), want %+v", url, got, err, want)
		}
	}
}
