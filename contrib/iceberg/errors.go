package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/aws/smithy-go"
	"github.com/cenkalti/backoff/v5"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/lake"
)

// catalogError gives a failure the kind that karrow's own have.
type catalogError struct {
	error
	kind error
}

func (e catalogError) Unwrap() []error { return []error{e.error, e.kind} }

var awsRefusals = []string{"AccessDeniedException", "UnrecognizedClientException", "ExpiredTokenException", "InvalidSignatureException"}

func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	isAny := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	answer, isAWS := errors.AsType[smithy.APIError](err)
	_, isRequest := errors.AsType[*url.Error](err)
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isAny(rest.ErrUnauthorized, rest.ErrForbidden, rest.ErrAuthorizationExpired, rest.ErrOAuthError),
		isAWS && slices.Contains(awsRefusals, answer.ErrorCode()):
		return catalogError{fmt.Errorf("%s: access was refused: %w", doing, err), cluster.ErrAccessDenied}
	case isAny(context.Canceled):
	case isRequest, isNetwork, isAny(rest.ErrServiceUnavailable, rest.ErrServerError, rest.ErrCommitStateUnknown, context.DeadlineExceeded):
		return catalogError{fmt.Errorf("%s: it is unreachable: %w", doing, err), cluster.ErrUnreachable}
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// requestTimeout ends a call that is never answered, for which the library would wait for ever.
const requestTimeout = time.Minute

// patiently repeats a call while the catalog is away, for as long as brokers are waited for.
func patiently[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	patience, _ := handoff.From[lake.Patience](ctx)
	pauses := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second}
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		result, err := call(ctx)
		if !errors.Is(err, cluster.ErrUnreachable) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(max(time.Duration(patience), time.Second)))
}
