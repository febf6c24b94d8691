package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/cenkalti/backoff/v5"

	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/lake"
)

// request makes a call in the bucket's region, and repeats it while that is throttled.
// The SDK sees to other passing faults, but gives up within seconds.
func (s *Store) request(ctx context.Context, name string, call func(settings func(*s3.Options)) error) error {
	patience, isSet := handoff.From[lake.Patience](ctx)
	if !isSet {
		patience = lake.Patience(time.Minute)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 5 * time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := call(s.settings)
		if region := regionIn(err); region != "" {
			s.region.Store(region)
			err = call(s.settings)
		}
		if !isThrottling(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(time.Duration(patience)))
	return s.explain(name, err)
}

func (s *Store) settings(o *s3.Options) {
	// These say that another write to the name is under way.
	o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict", "OperationAborted")
	if region, isKnown := s.region.Load().(string); isKnown {
		o.Region = region
	}
}

// regionIn is empty unless a refusal says where the bucket is.
func regionIn(err error) string {
	refusal, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok {
		return ""
	}
	switch refusal.HTTPStatusCode() {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest:
		return refusal.Response.Header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

func isThrottling(err error) bool {
	refusal, isRefusal := errors.AsType[*awshttp.ResponseError](err)
	_, isOutOfRetries := errors.AsType[ratelimit.QuotaExceededError](err)
	isBusy := isRefusal && (refusal.HTTPStatusCode() == http.StatusServiceUnavailable || refusal.HTTPStatusCode() == http.StatusTooManyRequests)
	return isBusy || isOutOfRetries || retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary
}

var meanings = map[string]error{"NoSuchKey": fs.ErrNotExist, "NotFound": fs.ErrNotExist, "PreconditionFailed": fs.ErrExist}

// explain names the object, and gives the two answers that the protocol acts on their meaning.
func (s *Store) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	object := fmt.Sprintf("s3://%s/%s%s", s.bucket, s.prefix, name)
	if answer, ok := errors.AsType[smithy.APIError](err); ok && meanings[answer.ErrorCode()] != nil {
		return fmt.Errorf("%s: %w", object, meanings[answer.ErrorCode()])
	}
	failure := &failure{text: causeOf(err) + ", at " + object}
	// A missing credentials file must not pass for a missing object.
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		failure.err = err
	}
	return failure
}

type failure struct {
	text string
	err  error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.err }

// causeOf leaves out the layers in which the SDK wraps it.
func causeOf(err error) string {
	answer, isAnswer := errors.AsType[smithy.APIError](err)
	refusal, isRefusal := errors.AsType[*awshttp.ResponseError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	operation, isOperation := errors.AsType[*smithy.OperationError](err)
	switch {
	case strings.Contains(err.Error(), "get credentials"): // The SDK has no type for this.
		return "no AWS credentials were found (" + innermost(err).Error() + ")"
	case isAnswer && isRefusal:
		cause := strings.TrimSuffix(answer.ErrorCode()+": "+strings.TrimSuffix(answer.ErrorMessage(), "."), ": ")
		if region := regionIn(err); region != "" {
			cause += "; the bucket is in the region " + region
		}
		return fmt.Sprintf("%s (HTTP %d)", cause, refusal.HTTPStatusCode())
	case isNetwork:
		return network.Error()
	case isOperation:
		return innermost(operation).Error()
	}
	return err.Error()
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
