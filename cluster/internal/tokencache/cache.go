// Package tokencache shares a bearer token, and renews it before it expires.
package tokencache

import (
	"context"
	"sync/atomic"
	"time"
)

// Cache is safe for concurrent use.
type Cache struct {
	fetch    func(context.Context) (string, time.Time, error)
	fetching chan struct{} // a lock whose wait can be cancelled
	current  atomic.Pointer[entry]
}

type entry struct {
	token           string
	renewAt, expiry time.Time
}

// New returns a cache of the tokens that fetch gives, each with its expiry.
func New(fetch func(context.Context) (string, time.Time, error)) *Cache {
	return &Cache{fetch: fetch, fetching: make(chan struct{}, 1)}
}

// Get returns a token. While a new one cannot be had, the old one serves until it expires.
func (c *Cache) Get(ctx context.Context) (string, error) {
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	old := c.current.Load()
	if old != nil && time.Now().Before(old.renewAt) {
		return old.token, nil
	}
	token, expiry, err := c.fetch(ctx)
	now := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
	switch {
	case err == nil:
		c.current.Store(&entry{token, now.Add(expiry.Sub(now) / 5 * 4), expiry})
		return token, nil
	case old != nil && now.Before(old.expiry):
		return old.token, nil
	}
	return "", err
}

// Forget drops a token that was refused, unless it has been replaced already.
func (c *Cache) Forget(token string) {
	if old := c.current.Load(); old != nil && old.token == token {
		c.current.CompareAndSwap(old, nil)
	}
}
