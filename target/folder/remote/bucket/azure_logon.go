package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/spile-agent/spile/target/folder/remote"
)

func checkAzure(p remote.Place) error {
	if p.Scheme == "abfss" && !strings.Contains(p.Host, ".dfs.") {
		return errors.New("its URL is not of the form abfss://container@account.dfs.core.windows.net/path")
	}
	return nil
}

// azureLogon has a key, a shared access signature, or else neither, for Microsoft Entra ID.
type azureLogon struct{ account, container, endpoint, domain, key, signature string }

func azureEnvironment() azureLogon {
	text := os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	if text == "" {
		return azureLogon{
			account: os.Getenv("AZURE_STORAGE_ACCOUNT"), domain: os.Getenv("AZURE_STORAGE_DOMAIN"),
			key: os.Getenv("AZURE_STORAGE_KEY"), signature: os.Getenv("AZURE_STORAGE_SAS_TOKEN"),
		}
	}
	parts := map[string]string{}
	for part := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[strings.ToLower(name)] = value
	}
	l := azureLogon{account: parts["accountname"], endpoint: parts["blobendpoint"], key: parts["accountkey"], signature: parts["sharedaccesssignature"]}
	if l.account == "" {
		l.account, _, _ = strings.Cut(strings.TrimPrefix(l.endpoint, "https://"), ".")
	}
	if suffix := parts["endpointsuffix"]; suffix != "" {
		l.domain = "blob." + suffix
	}
	return l
}

// azureLogonFor lays a place's settings over the environment's. Those of another account play no part.
func azureLogonFor(ctx context.Context, p remote.Place) (azureLogon, error) {
	name, account, domain := p.Host, p.Settings["storage_account"], p.Settings["domain"]
	if p.Scheme == "abfss" {
		account, domain, _ = strings.Cut(p.Host, ".dfs.")
		name, domain = p.User, "blob."+domain
	}
	l := azureEnvironment()
	if account != "" && l.account != "" && !strings.EqualFold(account, l.account) {
		l = azureLogon{}
	}
	l.container, l.account = name, strings.ToLower(cmp.Or(account, l.account))
	if l.account == "" {
		return l, errors.New("the storage account is not known; set storage_account, AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING")
	}
	l.endpoint = cmp.Or(p.Settings["endpoint"], l.endpoint, fmt.Sprintf("https://%s.%s", l.account, cmp.Or(domain, l.domain, "blob.core.windows.net")))
	if p.Password != nil {
		secret, err := p.Password(ctx)
		if err != nil {
			return l, err
		}
		if l.key, l.signature = secret, ""; strings.Contains(secret, "sig=") && strings.Contains(secret, "&") {
			l.key, l.signature = "", secret
		}
	}
	return l, remote.CheckEndpoint(l.endpoint, p.Is("insecure"))
}

func (l azureLogon) client(t *transport) (*container.Client, error) {
	var options container.ClientOptions
	options.Transport = client(t)
	options.Retry = policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: longestPause / 8, MaxRetryDelay: longestPause}
	url := strings.TrimSuffix(l.endpoint, "/") + "/" + l.container
	switch {
	case l.key != "":
		key, err := container.NewSharedKeyCredential(l.account, l.key)
		if err != nil {
			return nil, errors.New("the secret is neither an account key nor a shared access signature")
		}
		return container.NewClientWithSharedKeyCredential(url, key, &options)
	case l.signature != "":
		return container.NewClientWithNoCredential(url+"?"+strings.TrimPrefix(l.signature, "?"), &options)
	}
	identity, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(url, identity, &options)
}
