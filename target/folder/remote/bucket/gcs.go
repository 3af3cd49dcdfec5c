package bucket

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/oauth2adapt"
	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/spile-agent/spile/target/folder"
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
	return gcsStore{c.Bucket(p.Host)}, nil
}

type gcsStore struct{ *storage.BucketHandle }

func (s gcsStore) upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	object := s.Object(key)
	if onlyNew {
		object = object.If(storage.Conditions{DoesNotExist: true})
	}
	w := object.NewWriter(ctx)
	// It sends one part at a time, and takes any number of them.
	w.ChunkSize, w.ContentType = 2*partSize, "application/octet-stream"
	if _, err := io.Copy(w, body); err != nil {
		return err // Close would store what there is
	}
	return w.Close()
}

func (s gcsStore) download(ctx context.Context, key string, offset, length int64) (download, error) {
	r, err := s.Object(key).NewRangeReader(ctx, offset, length)
	if err != nil {
		return download{}, err
	}
	return download{r, r.Attrs.Size, strconv.FormatInt(r.Attrs.Generation, 10)}, nil
}

func (s gcsStore) list(ctx context.Context, prefix string, do func(folder.Entry) bool) error {
	for objects := s.Objects(ctx, &storage.Query{Prefix: prefix, Projection: storage.ProjectionNoACL}); ; {
		o, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			return nil
		} else if err != nil || !do(folder.Entry{Name: o.Name, Size: o.Size, Modified: o.Updated}) {
			return err
		}
	}
}

func (s gcsStore) copy(ctx context.Context, from, to string) error {
	_, err := s.Object(to).CopierFrom(s.Object(from)).Run(ctx)
	return err
}

func (s gcsStore) remove(ctx context.Context, key string) error { return s.Object(key).Delete(ctx) }

func (gcsStore) status(err error) int {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	} else if errors.Is(err, storage.ErrObjectNotExist) {
		return http.StatusNotFound
	}
	return 0
}
