package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/oauth2adapt"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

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
	options := &credentials.DetectOptions{Scopes: []string{storage.DevstorageReadWriteScope}, Client: &http.Client{Timeout: remote.Silence}}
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

// connectGCS uses the library of the JSON API. cloud.google.com/go/storage would link gRPC's
// service mesh, which every command would pay for in memory and in time to start.
func connectGCS(ctx context.Context, p remote.Place, t *transport) (store, error) {
	var carrier http.RoundTripper = t
	endpoint, emulator := p.Settings["endpoint"], os.Getenv("STORAGE_EMULATOR_HOST")
	if endpoint == "" && emulator != "" {
		if endpoint = emulator; !strings.Contains(emulator, "://") {
			endpoint = "http://" + emulator
		}
	} else if !p.Is("anonymous") {
		tokens, err := googleCredentials(p.Settings["credentials_file"])
		if err != nil {
			return nil, err
		}
		carrier = &oauth2.Transport{Source: tokens, Base: t}
	}
	endpoint = strings.TrimSuffix(cmp.Or(endpoint, "https://storage.googleapis.com"), "/") + "/storage/v1/"
	service, err := storage.NewService(ctx, option.WithHTTPClient(client(carrier)), option.WithEndpoint(endpoint))
	if err != nil {
		return nil, err
	}
	return gcsStore{service.Objects, p.Host}, nil
}

type gcsStore struct {
	objects *storage.ObjectsService
	bucket  string
}

func gcsBackoff() gax.Backoff { return gax.Backoff{Initial: longestPause / 4, Max: longestPause} }

// gcsRetry tells, for one request, whether a failure is worth another try.
func gcsRetry() func(error) bool {
	failures := 0
	return func(err error) bool {
		if err == nil {
			return false
		}
		status := gcsStore{}.status(err)
		failures++
		return failures < attempts && (status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError)
	}
}

func retried[T any](ctx context.Context, request func(...googleapi.CallOption) (T, error)) (reply T, err error) {
	policy := gax.WithRetry(func() gax.Retryer { return gax.OnErrorFunc(gcsBackoff(), gcsRetry()) })
	err = gax.Invoke(ctx, func(context.Context, gax.CallSettings) error {
		reply, err = request()
		return err
	}, policy)
	return reply, err
}

func (s gcsStore) upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error {
	// It sends one part at a time, and takes any number of them.
	call := s.objects.Insert(s.bucket, &storage.Object{Name: key}).Name(key).Context(ctx).WithRetry(new(gcsBackoff()), gcsRetry()).
		Media(body, googleapi.ChunkSize(2*partSize), googleapi.ContentType("application/octet-stream"), googleapi.EnableAutoChecksum())
	if onlyNew {
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	return err
}

func (s gcsStore) download(ctx context.Context, key string, offset, length int64) (download, error) {
	call := s.objects.Get(s.bucket, key).Context(ctx)
	if length >= 0 {
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	reply, err := retried(ctx, call.Download)
	if err != nil {
		return download{}, err
	}
	stored, _ := strconv.ParseInt(reply.Header.Get("X-Goog-Stored-Content-Length"), 10, 64)
	return download{reply.Body, max(reply.ContentLength, stored), reply.Header.Get("X-Goog-Generation")}, nil
}

func (s gcsStore) list(ctx context.Context, prefix string, do func(folder.Entry) bool) error {
	for call := s.objects.List(s.bucket).Prefix(prefix).Projection("noAcl").Context(ctx); ; {
		page, err := retried(ctx, call.Do)
		if err != nil {
			return err
		}
		for _, o := range page.Items {
			modified, err := time.Parse(time.RFC3339, o.Updated)
			if err != nil || !do(folder.Entry{Name: o.Name, Size: int64(o.Size), Modified: modified}) {
				return err
			}
		}
		if call.PageToken(page.NextPageToken); page.NextPageToken == "" {
			return nil
		}
	}
}

func (s gcsStore) copy(ctx context.Context, from, to string) error {
	for call := s.objects.Rewrite(s.bucket, from, s.bucket, to, &storage.Object{}).Context(ctx); ; {
		step, err := retried(ctx, call.Do)
		if err != nil || step.Done {
			return err
		}
		call.RewriteToken(step.RewriteToken)
	}
}

func (s gcsStore) remove(ctx context.Context, key string) error {
	_, err := retried(ctx, func(...googleapi.CallOption) (bool, error) {
		return true, s.objects.Delete(s.bucket, key).Context(ctx).Do()
	})
	return err
}

func (gcsStore) status(err error) int {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	}
	return 0
}
