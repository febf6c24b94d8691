// Package s3 is an export's store in Amazon S3, or in a service that speaks its
// protocol and honours If-None-Match on uploads.
package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// responseTimeout ends a request that is never answered, for which the SDK would
// wait for ever. A server may be silent while it copies a large file.
const responseTimeout = 5 * time.Minute

// Store is the objects under a prefix of a bucket.
type Store struct {
	_ [0]func() // not comparable, so that any field can be added

	client         *s3.Client
	bucket, prefix string
	// region is the bucket's, once an answer has named it.
	region *atomic.Value
}

var _ export.Store = (*Store)(nil)

// Open returns the store at s3://BUCKET/PREFIX. Credentials, the region and the
// endpoint are found as by AWS's own tools. An endpoint from AWS_ENDPOINT_URL is
// addressed by path, as other services expect. It does not connect yet.
func Open(ctx context.Context, location string) (*Store, error) {
	patient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = responseTimeout })
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(patient))
	if err != nil {
		return nil, invalid.Errorf("AWS settings: %w", err)
	}
	return New(s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = o.BaseEndpoint != nil, true
	}), location)
}

// New is [Open] with a client of your own.
func New(client *s3.Client, location string) (*Store, error) {
	// It is no URL: a key may hold %, ? and #.
	rest, ok := strings.CutPrefix(location, "s3://")
	bucket, prefix, _ := strings.Cut(rest, "/")
	prefix = strings.TrimRight(prefix, "/")
	if !ok || bucket == "" || prefix != "" && (prefix == "." || !fs.ValidPath(prefix)) {
		return nil, invalid.Errorf(`%q is not s3://BUCKET/PREFIX, with no empty, "." or ".." part`, location)
	}
	if prefix != "" {
		prefix += "/"
	}
	return &Store{client: client, bucket: bucket, prefix: prefix, region: &atomic.Value{}}, nil
}

func (s *Store) key(name string) *string { return aws.String(s.prefix + name) }

// Create implements [export.Store].
func (s *Store) Create(ctx context.Context, name string, content *io.SectionReader) error {
	return s.request(ctx, name, func(settings func(*s3.Options)) error {
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &s.bucket, Key: s.key(name), IfNoneMatch: aws.String("*"),
			Body: io.NewSectionReader(content, 0, content.Size()), ContentLength: aws.Int64(content.Size()),
		}, settings)
		return err
	})
}

// Read implements [export.Store].
func (s *Store) Read(ctx context.Context, name string) (data []byte, err error) {
	err = s.request(ctx, name, func(settings func(*s3.Options)) error {
		object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: s.key(name)}, settings)
		if err != nil {
			return err
		}
		defer object.Body.Close()
		data, err = io.ReadAll(object.Body)
		return err
	})
	return data, err
}

// Copy implements [export.Store].
func (s *Store) Copy(ctx context.Context, from, to string) error {
	// Servers differ on whether a plus sign means a blank.
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(s.bucket + "/" + *s.key(from)))
	err := s.request(ctx, from, func(settings func(*s3.Options)) error {
		_, err := s.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &s.bucket, Key: s.key(to), CopySource: &source}, settings)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !isThrottling(err) {
		// SeaweedFS calls a missing source an invalid argument.
		headErr := s.request(ctx, from, func(settings func(*s3.Options)) error {
			_, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(from)}, settings)
			return err
		})
		if errors.Is(headErr, fs.ErrNotExist) {
			return headErr
		}
	}
	return err
}

// Delete implements [export.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	err := s.request(ctx, name, func(settings func(*s3.Options)) error {
		_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(name)}, settings)
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements [export.Store].
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: s.key(prefix)}); pages.HasMorePages(); {
			var page *s3.ListObjectsV2Output
			err := s.request(ctx, prefix, func(settings func(*s3.Options)) (err error) {
				page, err = pages.NextPage(ctx, settings)
				return err
			})
			if err != nil {
				yield("", err)
				return
			}
			for _, object := range page.Contents {
				// Consoles and some servers stand for a folder with an empty object.
				if key := aws.ToString(object.Key); !strings.HasSuffix(key, "/") && !yield(strings.TrimPrefix(key, s.prefix), nil) {
					return
				}
			}
		}
	}
}
