package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

type azureStore struct {
	*container.Client
	// root is the folder's path, which stays when it is empty.
	root string
}

func connectAzure(ctx context.Context, p remote.Place, t *transport) (store, error) {
	logon, err := azureLogonFor(ctx, p)
	if err != nil {
		return nil, err
	}
	c, err := logon.client(t)
	return azureStore{c, p.Path}, err
}

// azureError is a reply that refuses, in one line.
type azureError struct {
	status int
	code   string
}

func (e azureError) Error() string {
	return fmt.Sprintf("Azure answered %d %s", e.status, cmp.Or(e.code, http.StatusText(e.status)))
}

// brief leaves the request out of an error, since its URL may hold a signature.
func brief(err error) error {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azureError{reply.StatusCode, reply.ErrorCode}
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

func (azureStore) status(err error) int {
	reply, _ := errors.AsType[azureError](err)
	if reply.code == string(bloberror.BlobAlreadyExists) {
		return http.StatusPreconditionFailed
	}
	return reply.status
}

func (s azureStore) upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error {
	options := blockblob.UploadStreamOptions{BlockSize: partSize, Concurrency: 3}
	if onlyNew {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := s.NewBlockBlobClient(key).UploadStream(ctx, body, &options)
	return brief(err)
}

// isFolder tells a directory of a hierarchical namespace, which shows as an empty blob.
func isFolder(metadata map[string]*string) bool {
	for name, value := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && value != nil && strings.EqualFold(*value, "true") {
			return true
		}
	}
	return false
}

func (s azureStore) download(ctx context.Context, key string, offset, length int64) (download, error) {
	reply, err := s.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(length, 0)}})
	switch {
	case err != nil:
		return download{}, brief(err)
	case isFolder(reply.Metadata) || reply.ContentLength == nil || reply.ETag == nil:
		return download{}, errors.Join(errors.New("it is in the way, and is not a file"), reply.Body.Close())
	}
	return download{reply.Body, *reply.ContentLength, string(*reply.ETag)}, nil
}

func (s azureStore) list(ctx context.Context, prefix string, do func(folder.Entry) bool) error {
	pages := s.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, MaxResults: new(int32(1000)), Include: container.ListBlobsInclude{Metadata: true}})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return brief(err)
		} else if page.Segment == nil {
			return errors.New("the endpoint does not answer as Azure Blob Storage does")
		}
		for _, b := range page.Segment.BlobItems {
			if !isFolder(b.Metadata) && !do(folder.Entry{Name: *b.Name, Size: *b.Properties.ContentLength, Modified: *b.Properties.LastModified}) {
				return nil
			}
		}
	}
	return nil
}

func (s azureStore) copy(ctx context.Context, from, to string) error {
	copied := s.NewBlobClient(to)
	started, err := copied.StartCopyFromURL(ctx, s.NewBlobClient(from).URL(), nil)
	status := started.CopyStatus
	for limit := time.Now().Add(10 * remote.Silence); status != nil && *status == blob.CopyStatusTypePending && time.Now().Before(limit); {
		time.Sleep(longestPause / 4)
		var now blob.GetPropertiesResponse
		now, err = copied.GetProperties(ctx, nil)
		status = now.CopyStatus
	}
	if err == nil && (status == nil || *status != blob.CopyStatusTypeSuccess) {
		return errors.New("the copy did not succeed")
	}
	return brief(err)
}

func (s azureStore) remove(ctx context.Context, key string) error {
	if _, err := s.NewBlobClient(key).Delete(ctx, nil); err != nil {
		return brief(err)
	}
	// A hierarchical namespace refuses to delete a directory that has anything in it.
	for key = path.Dir(key); key != "." && key != s.root; key = path.Dir(key) {
		above := s.NewBlobClient(key)
		if found, _ := above.GetProperties(ctx, nil); !isFolder(found.Metadata) {
			break
		}
		_, _ = above.Delete(ctx, nil)
	}
	return nil
}
