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
// One that is handed off to a reader's context lasts from poll to poll; any other ends with its poll.
type Claim struct {
	Headroom *Headroom
	// PassOn takes over a claim that has ended, and releases it when its records are gone. It may be nil.
	PassOn func(*Claim)
	bytes  int64
}

// Take waits for room for records of the given size. The claim before must have ended.
func (c *Claim) Take(ctx context.Context, recordBytes int) error {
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

// End says that no more records will be read on what c has taken.
func (c *Claim) End() {
	if c.Taken() && c.PassOn != nil {
		ended := *c
		c.bytes = 0
		c.PassOn(&ended)
	}
	c.Release()
}

// Release can be repeated.
func (c *Claim) Release() {
	if c.Taken() {
		c.Headroom.account(-c.bytes)
		c.Headroom.free.Release(min(c.bytes, c.Headroom.size))
		c.bytes = 0
	}
}
