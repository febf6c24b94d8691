package session

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// copiesOfARecord is how often a large record is in memory at worst: decompressed,
// in Kafka's columns, and decoded or printed.
const copiesOfARecord = 3

// Headroom bounds the large records that are on their way through one read. A record
// that needs more than all of it goes alone. Each read has its own, so that one whose
// caller has stalled holds up no other.
type Headroom struct {
	size    int64
	free    *semaphore.Weighted
	account func(bytes int64)
}

// NewHeadroom calls account with what is claimed, and with its negative on release.
func NewHeadroom(size int64, account func(bytes int64)) *Headroom {
	return &Headroom{size: size, free: semaphore.NewWeighted(size), account: account}
}

// Claim is one reader's share of a [Headroom]. It belongs to one goroutine at a time.
type Claim struct {
	Headroom *Headroom
	// InUse says that the consumer has not yet delivered all that it was taken for.
	InUse bool
	bytes int64
}

// Take gives back what c had, and waits for room for records of the given size.
func (c *Claim) Take(ctx context.Context, recordBytes int) error {
	c.Release()
	bytes := copiesOfARecord * int64(recordBytes)
	if err := c.Headroom.free.Acquire(ctx, min(bytes, c.Headroom.size)); err != nil {
		return err
	}
	c.bytes = bytes
	c.Headroom.account(bytes)
	return nil
}

// Taken reports whether there is anything to release.
func (c *Claim) Taken() bool { return c.bytes > 0 }

// HandOver empties c, and returns what it was.
func (c *Claim) HandOver() *Claim {
	was := *c
	c.bytes, c.InUse = 0, false
	return &was
}

// Release can be repeated.
func (c *Claim) Release() {
	if c.Taken() {
		c.Headroom.account(-c.bytes)
		c.Headroom.free.Release(min(c.bytes, c.Headroom.size))
		c.bytes, c.InUse = 0, false
	}
}

type claimKey struct{}

// WithClaim has the polls of a reader that is opened with the context take room on
// claim, and leave its release to the caller. Otherwise a claim ends with its poll.
func WithClaim(ctx context.Context, claim *Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, claim)
}

// ClaimOf gives nil if the context has none.
func ClaimOf(ctx context.Context) *Claim {
	claim, _ := ctx.Value(claimKey{}).(*Claim)
	return claim
}
