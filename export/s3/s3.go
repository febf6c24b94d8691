// Package s3 is an export's store in Amazon S3, or in a service that speaks its
// protocol and honours If-None-Match on uploads.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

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
	return &Store{client: client, bucket: bucket, prefix: prefix}, nil
}

func (s *Store) key(name string) *string { return aws.String(s.prefix + name) }

// Create implements [export.Store].
func (s *Store) Create(ctx context.Context, name string, content *io.SectionReader) error {
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &s.bucket, Key: s.key(name), IfNoneMatch: aws.String("*"),
		Body: io.NewSectionReader(content, 0, content.Size()), ContentLength: aws.Int64(content.Size()),
	}, retryConflicts)
	return s.explain(name, err)
}

// retryConflicts backs off from a 409, which says that another write to the name is under way.
func retryConflicts(o *s3.Options) {
	o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict", "OperationAborted")
}

// Read implements [export.Store].
func (s *Store) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	if err != nil {
		return nil, s.explain(name, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	return data, s.explain(name, err)
}

// Copy implements [export.Store].
func (s *Store) Copy(ctx context.Context, from, to string) error {
	// Servers differ on whether a plus sign means a blank.
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(s.bucket + "/" + *s.key(from)))
	_, err := s.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &s.bucket, Key: s.key(to), CopySource: &source}, retryConflicts)
	err = s.explain(from, err)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// SeaweedFS calls a missing source an invalid argument.
		_, headErr := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(from)})
		headErr = s.explain(from, headErr)
		if errors.Is(headErr, fs.ErrNotExist) {
			return headErr
		}
	}
	return err
}

// Delete implements [export.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	err = s.explain(name, err)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements [export.Store].
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: s.key(prefix)}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield("", s.explain(prefix, err))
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

var meanings = map[string]error{"NoSuchKey": fs.ErrNotExist, "NotFound": fs.ErrNotExist, "PreconditionFailed": fs.ErrExist}

// explain names the object, and gives the two answers that the protocol acts on their meaning.
func (s *Store) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok && meanings[answer.ErrorCode()] != nil {
		return fmt.Errorf("s3://%s/%s%s: %w", s.bucket, s.prefix, name, meanings[answer.ErrorCode()])
	}
	// Not wrapped: a missing credentials file must not pass for a missing object.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("s3://%s/%s%s: %w", s.bucket, s.prefix, name, err)
}
