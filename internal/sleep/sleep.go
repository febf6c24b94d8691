// Package sleep waits in a way that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For returns once the duration has passed or the context has ended.
func For(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
