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
func Sleep(ctx context.Context, duration time.Duration) { Await(ctx, nil, time.Now().Add(duration)) }

// Await waits for a signal or the context's end, or until a time unless that is zero.
func Await(ctx context.Context, signal <-chan struct{}, until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-signal:
	case <-timeout:
	case <-ctx.Done():
	}
}
