// Package interrupt tells a cancellation from a failure that came with it.
package interrupt

import (
	"context"
	"errors"
	"slices"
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
