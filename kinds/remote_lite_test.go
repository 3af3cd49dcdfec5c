//go:build lite

package kinds

import (
	"strings"
	"testing"
)

func TestLiteHasNoRemoteFolders(t *testing.T) {
	for _, url := range []string{"s3://bucket?region=eu", "azblob://container", "gs://bucket", "sftp://me@host.test"} {
		if _, err := folderAt(url); err == nil || !strings.Contains(err.Error(), "tag lite") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
