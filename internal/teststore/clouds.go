package teststore

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/spile-agent/spile/internal/fixture"
)

const account = "spiletest"

// S3 starts SeaweedFS.
func S3(t *testing.T) *Server {
	ports, secret := freePorts(t, 8), rand.Text()
	s := &Server{Address: "127.0.0.1:" + ports[6]}
	c := s3.New(s3.Options{
		BaseEndpoint: new("http://" + s.Address), Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(account, secret, ""),
	})
	users := fmt.Appendf(nil, `{"identities": [{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, account, secret)
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=64",
		"-volume.minFreeSpace=0", "-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.config=" + write(t, "users.json", users),
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	for i, part := range []string{"master", "volume", "filer", "s3"} {
		args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	run(t, nil, func() error {
		_, _ = c.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)})
		_, err := c.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		return err
	}, "weed", args...)
	s.reach = func(address, path string) Folder {
		return Folder{
			URL: "s3://" + Bucket + "/" + path, Settings: map[string]string{"endpoint": "http://" + address, "access_key_id": account}, Password: secret,
			Query:       url.Values{"region": {"eu-central-1"}},
			Environment: map[string]string{"AWS_ENDPOINT_URL": "http://" + address, "AWS_ACCESS_KEY_ID": account, "AWS_SECRET_ACCESS_KEY": secret},
		}
	}
	s.Names = func(t *testing.T, path string) (names []string) {
		page, err := c.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new(Bucket), Prefix: new(path + "/")})
		fixture.Check(t, err)
		for _, o := range page.Contents {
			names = append(names, strings.TrimPrefix(*o.Key, path+"/"))
		}
		return names
	}
	return s
}

// Azure starts Azurite.
func Azure(t *testing.T) *Server {
	port, key := freePorts(t, 1)[0], base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	s := &Server{Address: "127.0.0.1:" + port}
	s.reach = func(address, path string) Folder {
		endpoint := "http://" + address + "/" + account
		return Folder{
			URL: "azblob://" + Bucket + "/" + path, Settings: map[string]string{"endpoint": endpoint, "storage_account": account}, Password: key,
			Environment: map[string]string{"AZURE_STORAGE_CONNECTION_STRING": fmt.Sprintf("AccountName=%s;AccountKey=%s;BlobEndpoint=%s", account, key, endpoint)},
		}
	}
	c := s.Folder(s.Address).Container(t)
	run(t, []string{"AZURITE_ACCOUNTS=" + account + ":" + key}, func() error {
		_, err := c.Create(t.Context(), nil)
		return err
	}, "azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port, "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	s.Names = func(t *testing.T, path string) (names []string) {
		page, err := c.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(path + "/")}).NextPage(t.Context())
		fixture.Check(t, err)
		for _, b := range page.Segment.BlobItems {
			names = append(names, strings.TrimPrefix(*b.Name, path+"/"))
		}
		return names
	}
	return s
}

// Container returns Azure's own client for a folder of [Azure].
func (f Folder) Container(t *testing.T) *container.Client {
	var options container.ClientOptions
	options.Retry.MaxRetries = -1
	c, err := container.NewClientFromConnectionString(f.Environment["AZURE_STORAGE_CONNECTION_STRING"], Bucket, &options)
	fixture.Check(t, err)
	return c
}

// GCS starts fake-gcs-server, which checks no credentials.
func GCS(t *testing.T) *Server {
	port := freePorts(t, 1)[0]
	s := &Server{Address: "127.0.0.1:" + port}
	buckets := "http://" + s.Address + "/storage/v1/b"
	run(t, nil, func() error {
		reply, err := http.Post(buckets, "application/json", strings.NewReader(`{"name": "`+Bucket+`"}`))
		if err != nil {
			return err
		}
		return reply.Body.Close()
	}, "fake-gcs-server", "-scheme=http", "-host=127.0.0.1", "-port="+port, "-backend=memory", "-log-level=error", "-external-url=http://"+s.Address, "-public-host="+s.Address)
	s.reach = func(address, path string) Folder {
		return Folder{
			URL: "gs://" + Bucket + "/" + path, Settings: map[string]string{"endpoint": "http://" + address, "anonymous": "true"},
			Environment: map[string]string{"STORAGE_EMULATOR_HOST": address},
		}
	}
	s.Names = func(t *testing.T, path string) (names []string) {
		reply, err := http.Get(buckets + "/" + Bucket + "/o?prefix=" + path + "/")
		fixture.Check(t, err)
		defer reply.Body.Close()
		var page struct{ Items []struct{ Name string } }
		fixture.Check(t, json.NewDecoder(reply.Body).Decode(&page))
		for _, o := range page.Items {
			names = append(names, strings.TrimPrefix(o.Name, path+"/"))
		}
		return names
	}
	return s
}
