// Package tokencache shares a bearer token or a ticket, and renews it before it expires.
package tokencache

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Cache is safe for concurrent use.
type Cache[T comparable] struct {
	fetch    func(context.Context) (T, time.Time, error)
	fetching *semaphore.Weighted // a lock whose wait can be cancelled
	current  atomic.Pointer[entry[T]]
}

type entry[T comparable] struct {
	token           T
	renewAt, expiry time.Time
}

// New returns a cache of the tokens that fetch gives, each with its expiry.
func New[T comparable](fetch func(context.Context) (T, time.Time, error)) *Cache[T] {
	return &Cache[T]{fetch: fetch, fetching: semaphore.NewWeighted(1)}
}

// renewalPatience is how long a caller that could use the old token waits for a new one.
const renewalPatience = 5 * time.Second

// Get returns a token. While a new one cannot be had, the old one serves until it expires.
func (c *Cache[T]) Get(ctx context.Context) (T, error) {
	if old := c.current.Load(); old != nil && time.Now().Before(old.expiry) {
		// A source that hangs must not use up the time that the old token has left.
		brief, cancel := context.WithTimeout(ctx, min(renewalPatience, time.Until(old.expiry)/2))
		defer cancel()
		if token, err := c.fresh(brief); err == nil {
			return token, nil
		}
		if c.current.Load() == old && time.Now().Before(old.expiry) {
			return old.token, nil
		}
	}
	return c.fresh(ctx)
}

// fresh returns a token that is not yet due for renewal.
func (c *Cache[T]) fresh(ctx context.Context) (none T, _ error) {
	if err := c.fetching.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer c.fetching.Release(1)
	if old := c.current.Load(); old != nil && time.Now().Before(old.renewAt) {
		return old.token, nil
	}
	token, expiry, err := c.fetch(ctx)
	if err != nil {
		return none, err
	}
	now := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
	c.current.Store(&entry[T]{token, now.Add(expiry.Sub(now) / 5 * 4), expiry})
	return token, nil
}

// Forget drops a token that was refused, unless it has been replaced already.
func (c *Cache[T]) Forget(token T) {
	if old := c.current.Load(); old != nil && old.token == token {
		c.current.CompareAndSwap(old, nil)
	}
}
