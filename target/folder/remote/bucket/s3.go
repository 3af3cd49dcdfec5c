package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	transfer "github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/aws/smithy-go/logging"
	gcaws "gocloud.dev/aws"

	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/folder/remote"
)

func checkS3(p remote.Place) error {
	hasKey := p.Settings["access_key_id"] != ""
	switch {
	case hasKey != (p.Password != nil):
		return errors.New("access_key_id goes with its secret, from password_env, password_file or password_command; give both or neither")
	case hasKey && (p.Settings["role"] != "" || p.Is("anonymous")):
		return errors.New("access_key_id cannot be combined with role or anonymous; put the key in a profile or the environment")
	case p.Settings["ssetype"] != "" && encryption(p) == "":
		return errors.New("ssetype must be AES256, aws:kms or aws:kms:dsse")
	}
	return nil
}

func encryption(p remote.Place) types.ServerSideEncryption {
	known := types.ServerSideEncryptionAes256.Values()
	if i := slices.IndexFunc(known, func(e types.ServerSideEncryption) bool { return strings.EqualFold(string(e), p.Settings["ssetype"]) }); i >= 0 {
		return known[i]
	}
	return ""
}

func s3Config(ctx context.Context, p remote.Place) (aws.Config, error) {
	query := url.Values{}
	for name, value := range p.Settings {
		if !slices.Contains([]string{"endpoint", "insecure", "use_path_style", "access_key_id", "ssetype", "kmskeyid"}, name) {
			query.Set(name, value)
		}
	}
	config, err := gcaws.V2ConfigFromURLParams(ctx, query)
	if err == nil && p.Password != nil {
		var secret string
		secret, err = p.Password(ctx)
		config.Credentials = credentials.NewStaticCredentialsProvider(p.Settings["access_key_id"], secret, "")
	}
	return config, err
}

func connectS3(ctx context.Context, p remote.Place, t *transport) (store, error) {
	config, err := s3Config(ctx, p)
	if err != nil {
		return nil, err
	}
	if own, ok := config.HTTPClient.(*awshttp.BuildableClient); ok {
		t.TLSClientConfig = &tls.Config{RootCAs: own.GetTransport().TLSClientConfig.RootCAs} // from AWS_CA_BUNDLE
	}
	c := s3.NewFromConfig(config, func(o *s3.Options) {
		if endpoint := p.Settings["endpoint"]; endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		if o.BaseEndpoint != nil {
			o.Region, o.UsePathStyle = cmp.Or(o.Region, "us-east-1"), true
		}
		if p.Settings["use_path_style"] != "" {
			o.UsePathStyle = p.Is("use_path_style")
		}
		o.HTTPClient, o.Logger = client(t), logging.Nop{}
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(o.Retryer, attempts), longestPause/2)
	})
	if c.Options().Region == "" {
		return nil, errors.New("the bucket's region is not known; set region, or AWS_REGION")
	}
	s := s3Store{Client: c, bucket: &p.Host, encryption: encryption(p)}
	if id := p.Settings["kmskeyid"]; id != "" {
		s.kmsKey, s.encryption = &id, cmp.Or(s.encryption, types.ServerSideEncryptionAwsKms)
	}
	s.uploader = transfermanager.New(c, func(o *transfermanager.Options) {
		// It holds the first part, one that is being sent and one that is being filled.
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, 1
		o.RequestChecksumCalculation = config.RequestChecksumCalculation
		o.FailTimeout = 5 * time.Second // in which the parts of a cancelled upload are removed
	})
	return s, nil
}

type s3Store struct {
	*s3.Client
	uploader       *transfermanager.Client
	bucket, kmsKey *string
	encryption     types.ServerSideEncryption
}

func (s s3Store) upload(ctx context.Context, key string, body io.Reader, onlyNew bool) error {
	request := transfermanager.UploadObjectInput{
		Bucket: s.bucket, Key: &key, Body: body, ServerSideEncryption: transfer.ServerSideEncryption(s.encryption), SSEKMSKeyID: s.kmsKey,
	}
	if onlyNew {
		request.IfNoneMatch = new("*")
	}
	_, err := s.uploader.UploadObject(ctx, &request)
	return err
}

func (s s3Store) download(ctx context.Context, key string, offset, length int64) (download, error) {
	request := s3.GetObjectInput{Bucket: s.bucket, Key: &key}
	if length >= 0 {
		request.Range = new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	reply, err := s.GetObject(ctx, &request)
	if err != nil {
		return download{}, err
	}
	return download{reply.Body, aws.ToInt64(reply.ContentLength), aws.ToString(reply.ETag)}, nil
}

func (s s3Store) list(ctx context.Context, prefix string, do func(folder.Entry) bool) error {
	for pages := s3.NewListObjectsV2Paginator(s, &s3.ListObjectsV2Input{Bucket: s.bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, o := range page.Contents {
			if !do(folder.Entry{Name: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified)}) {
				return nil
			}
		}
	}
	return nil
}

func (s s3Store) copy(ctx context.Context, from, to string) error {
	source := httpbinding.EscapePath(*s.bucket+"/"+from, false)
	_, err := s.CopyObject(ctx, &s3.CopyObjectInput{Bucket: s.bucket, Key: &to, CopySource: &source, ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey})
	return err
}

func (s s3Store) remove(ctx context.Context, key string) error {
	_, err := s.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: s.bucket, Key: &key})
	return err
}

func (s3Store) status(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}
