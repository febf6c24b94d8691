// Package interrupt is about work that a context cuts short.
package interrupt

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Only reports whether the context has ended, and err says no more than that.
func Only(ctx context.Context, err error) bool {
	if ctx.Err() == nil {
		return false
	}
	for wrapped := err; wrapped != nil; wrapped = errors.Unwrap(wrapped) {
		if joined, ok := wrapped.(interface{ Unwrap() []error }); ok {
			isFailure := func(part error) bool { return !Only(ctx, part) }
			return !slices.ContainsFunc(joined.Unwrap(), isFailure)
		}
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))
}

// Sleep returns once the duration has passed or the context has ended.
func Sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
