package bucket

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	gcaws "gocloud.dev/aws"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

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
		t.TLSClientConfig = own.GetTransport().TLSClientConfig // it has AWS_CA_BUNDLE
		t.TLSClientConfig.NextProtos = nil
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
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(o.Retryer, attempts), longestPause)
	})
	if c.Options().Region == "" {
		return nil, errors.New("the bucket's region is not known; set region, or AWS_REGION")
	}
	b, err := s3blob.OpenBucket(ctx, c, p.Host, &s3blob.Options{EncryptionType: encryption(p), KMSEncryptionID: p.Settings["kmskeyid"]})
	uploader := transfermanager.New(c, func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, partsAtOnce
		o.RequestChecksumCalculation = config.RequestChecksumCalculation
		o.FailTimeout = 5 * time.Second // in which the parts of a cancelled upload are removed
	})
	return s3Store{portable{
		Bucket: b,
		writing: blob.WriterOptions{BeforeWrite: func(as func(any) bool) error {
			if own := new(transfermanager.Client); as(&own) {
				*own = *uploader
			}
			return nil
		}},
		version: func(r *blob.Reader) string {
			var reply s3.GetObjectOutput
			r.As(&reply)
			return aws.ToString(reply.ETag)
		},
		key: func(o *blob.ListObject) string {
			var object types.Object
			o.As(&object)
			return aws.ToString(object.Key)
		},
	}}, err
}

type s3Store struct{ portable }

func (s s3Store) copy(ctx context.Context, from, to string) error {
	return s.Copy(ctx, to, from, &blob.CopyOptions{BeforeCopy: func(as func(any) bool) error {
		// The library spells a space as a plus, which not every store reads so.
		if request := new(s3.CopyObjectInput); as(&request) {
			*request.CopySource = strings.NewReplacer("+", "%20", "%2F", "/").Replace(*request.CopySource)
		}
		return nil
	}})
}

func (s3Store) status(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}
