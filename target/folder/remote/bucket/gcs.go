package bucket

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/oauth2adapt"
	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/spile-agent/spile/target/folder/remote"
)

func checkGCS(p remote.Place) error {
	if p.Password != nil {
		return errors.New("gs:// takes no password; set credentials_file, or GOOGLE_APPLICATION_CREDENTIALS")
	}
	return nil
}

func googleCredentials(file string) (oauth2.TokenSource, error) {
	options := &credentials.DetectOptions{Scopes: []string{storage.ScopeReadWrite}, Client: &http.Client{Timeout: remote.Silence}}
	detect := credentials.DetectDefault
	if file != "" {
		detect = func(o *credentials.DetectOptions) (*auth.Credentials, error) {
			return credentials.NewCredentialsFromFile(credentials.ServiceAccount, file, o)
		}
	}
	found, err := detect(options)
	if err != nil {
		return nil, err
	}
	return oauth2adapt.TokenSourceFromTokenProvider(found), nil
}

func connectGCS(ctx context.Context, p remote.Place, t *transport) (store, error) {
	var carrier http.RoundTripper = t
	// The library itself goes to the emulator, where no endpoint is given.
	emulated := os.Getenv("STORAGE_EMULATOR_HOST") != "" && p.Settings["endpoint"] == ""
	if !emulated && !p.Is("anonymous") {
		tokens, err := googleCredentials(p.Settings["credentials_file"])
		if err != nil {
			return nil, err
		}
		carrier = &oauth2.Transport{Source: tokens, Base: t}
	}
	options := []option.ClientOption{option.WithHTTPClient(client(carrier)), storage.WithJSONReads()}
	if endpoint := p.Settings["endpoint"]; endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(endpoint, "/")+"/storage/v1/"))
	}
	c, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, err
	}
	c.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(attempts), storage.WithBackoff(gax.Backoff{Initial: longestPause / 4, Max: longestPause}))
	b, err := gcsblob.OpenBucket(ctx, nil, p.Host, &gcsblob.Options{Client: c})
	return gcsStore{portable{
		Bucket: b,
		// It sends one part at a time, and takes any number of them.
		writing: blob.WriterOptions{BufferSize: partsAtOnce * partSize},
		version: func(r *blob.Reader) string {
			var reply *storage.Reader
			r.As(&reply)
			return strconv.FormatInt(reply.Attrs.Generation, 10)
		},
		key: func(o *blob.ListObject) string {
			var object storage.ObjectAttrs
			o.As(&object)
			return object.Name
		},
	}}, err
}

type gcsStore struct{ portable }

func (gcsStore) status(err error) int {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	} else if errors.Is(err, storage.ErrObjectNotExist) {
		return http.StatusNotFound
	}
	return 0
}
