package consumerpool

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// consumer is a [session.Consumer].
type consumer struct {
	pool      *Pool
	partition offsetrange.TopicPartition
	ready     chan struct{} // signals data or an error
	ownReady  chan struct{} // ready, unless consumers are waited for together

	// The loan.
	read       *session.Read // or nil
	until      int64
	untilEpoch offsetrange.Epoch
	reuse      bool
	sequential bool // it went on from an earlier range, so another will probably follow
	idleEntry  *list.Element
	lastUsed   time.Time
	// waitingSince is zero unless its reader waits for data.
	waitingSince time.Time

	// While polling is set, Poll uses position and cursor without the pool's
	// lock, and the pool leaves them alone.
	polling  bool
	position offsetrange.Position
	cursor   cursor

	// What has been fetched beyond the cursor.
	chunks      []chunk
	queuedBytes int
	held        int64
	// err is what comes after the chunks.
	err error

	fetchState
}

// chunk is the whole record batches that one fetch gave for one partition.
type chunk struct {
	buffer  []byte
	aborted []recordbatch.AbortedTransaction
}

func (c *consumer) Position() offsetrange.Position { return c.position }

func (c *consumer) Wait(ctx context.Context, patience, timeout time.Duration) bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if patience <= 0 {
		return c.hasResult()
	}
	var ready bool
	var err error
	if patience < timeout {
		ready, err = c.awaitData(ctx, patience)
	} else {
		ready, err = true, c.requireData(ctx, timeout)
	}
	c.lastUsed = time.Now()
	c.pool.signal()
	return ready || err != nil
}

func (c *consumer) Seek(r offsetrange.Range) {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.position, c.until, c.untilEpoch = r.Start(), r.Until, r.UntilEpoch
	c.checkedUnder = offsetrange.Epoch{}
	c.forget()
	c.routeByHint(r)
	c.pool.want(c)
}

func (c *consumer) Poll(ctx context.Context, timeout time.Duration, sink session.Sink) error {
	p := c.pool
	claim, outlastsPoll := handoff.From[*session.Claim](ctx)
	if !outlastsPoll {
		claim = &session.Claim{Headroom: p.sharedHeadroom}
		defer claim.Release()
	}
	if err := c.renew(ctx, claim); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.polling = true
	defer func() {
		p.endOverdraft() // a half-read batch is held decompressed
		c.polling, c.lastUsed = false, time.Now()
		p.signal() // what c holds can be evicted again
	}()
	if err := c.requireData(ctx, timeout); err != nil {
		return err
	}

	p.mu.Unlock()
	opener := <-p.openers // conversions are short, and never wait for anything
	p.mu.Lock()
	defer func() { p.openers <- opener }()
	for c.position.Offset < c.until && !sink.Full() && !c.cursor.awaitsClaim() && c.loadChunk() {
		before := c.cursor.size()
		p.mu.Unlock()
		err := guard.Call(func() error { return c.cursor.drain(c, opener, sink) }) // for a user's allocator
		p.mu.Lock()
		c.charge(c.cursor.size() - before)
		if err != nil {
			c.forget()
			c.err = fmt.Errorf("%v: %w", c.partition, err)
			return c.err
		}
	}
	return nil
}

// renew makes claim cover the large records that the cursor stands before. While
// it waits, they may be evicted.
func (c *consumer) renew(ctx context.Context, claim *session.Claim) error {
	p := c.pool
	p.mu.Lock()
	large, covered := c.cursor.large, c.cursor.admitted && claim.Taken()
	p.mu.Unlock()
	if covered {
		return nil
	}
	claim.End()
	if large == 0 {
		return nil
	}
	if err := claim.Take(ctx, large); err != nil {
		return err
	}
	p.mu.Lock()
	c.cursor.admitted, c.lastUsed = c.cursor.large > 0, time.Now()
	evicted := !c.cursor.admitted
	p.endOverdraft()
	p.mu.Unlock()
	if evicted {
		claim.Release() // for a reader that has its records
	}
	return nil
}

// requireData fails the consumer if no data comes. If only a quota keeps it away,
// the timeout counts from the end of the pause.
func (c *consumer) requireData(ctx context.Context, timeout time.Duration) error {
	triedLeader := false
	for left := timeout; left > 0; {
		if ready, err := c.awaitData(ctx, left); ready || err != nil {
			return err
		}
		now := time.Now()
		addr, route := c.route(now)
		left = 0
		if c.lastFailure == nil && !c.caughtUp {
			left = c.pool.client.ThrottledUntil(addr).Add(timeout).Sub(now)
		}
		if left <= 0 && route == kclient.ToReplica && !triedLeader { // only the leader can cause a timeout
			c.leaveReplica(errReplicaLags, now)
			c.inFlight, left, triedLeader = nil, timeout, true
		}
	}
	return c.timeOut(timeout)
}

// awaitData gives neither data nor an error if the time ran out.
func (c *consumer) awaitData(ctx context.Context, timeout time.Duration) (ready bool, err error) {
	c.waitingSince = time.Now()
	defer func() { c.waitingSince = time.Time{} }()
	err = c.pool.await(ctx, c.ready, timeout, func() bool {
		if !c.hasResult() {
			c.pool.want(c)
		}
		return c.hasResult()
	})
	if err == nil && c.held > 0 {
		return true, nil
	}
	return false, cmp.Or(err, c.err)
}

func (c *consumer) waiting() bool { return !c.waitingSince.IsZero() }

// isWatched reports whether c is one of several that an Await waits for.
func (c *consumer) isWatched() bool { return c.ready != c.ownReady }

func (c *consumer) hasResult() bool { return c.held > 0 || c.err != nil }

// await releases the pool's lock until done holds or the time runs out. It looks again at each signal.
func (p *Pool) await(ctx context.Context, signal <-chan struct{}, timeout time.Duration, done func() bool) error {
	var expiry <-chan time.Time
	for expired := false; ; {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case p.ctx.Err() != nil:
			return cluster.ErrClosed
		case done() || expired:
			return nil
		case expiry == nil: // most polls never get here, and need no timer
			expiry = time.After(timeout)
		}
		p.mu.Unlock()
		select {
		case <-signal:
		case <-expiry:
			expired = true
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
		p.mu.Lock()
	}
}

func (c *consumer) timeOut(timeout time.Duration) error {
	cause := cmp.Or(c.lastFailure, errNoData)
	heldBack := c.caughtUp && c.end < c.highWatermark
	if c.lastFailure == nil && heldBack {
		cause = fmt.Errorf("%w (it starts at offset %d)", ErrOpenTransaction, c.end)
	}
	c.err = &TimeoutError{c.partition.Topic, c.partition.Partition, c.position.Offset, timeout, cause}
	return c.err
}

// loadChunk makes sure that the cursor has something to read. Taking the last
// chunk starts the next fetch, which then overlaps the conversion.
func (c *consumer) loadChunk() bool {
	if c.cursor.size() == 0 && len(c.chunks) > 0 {
		c.cursor.load(c.chunks[0])
		c.queuedBytes -= len(c.chunks[0].buffer)
		c.chunks = slices.Delete(c.chunks, 0, 1)
		c.pool.want(c)
	}
	return c.cursor.size() > 0
}

// forget drops all that was fetched beyond the position, or is being fetched.
func (c *consumer) forget() {
	for _, queued := range c.chunks {
		recycle.Put(queued.buffer)
	}
	c.cursor.release()
	c.charge(-int(c.held))
	c.chunks, c.queuedBytes, c.err = nil, 0, nil
	c.fetchFrom, c.inFlight, c.caughtUp = c.position, nil, false
}

// ErrOpenTransaction is the cause of a [TimeoutError] when the range goes
// past a transaction that is still open. Nothing is lost: read again later.
var ErrOpenTransaction = errors.New("an open transaction holds later records back")

// ErrBatchTooLarge is wrapped by the error for a record batch over [Config.MaxBatchBytes].
var ErrBatchTooLarge = recordbatch.ErrTooLarge

var errNoData = fmt.Errorf("no data came from the broker: %w", cluster.ErrUnreachable)

// TimeoutError reports a partition that made no progress for the poll timeout.
type TimeoutError struct {
	Topic     string
	Partition int32
	Offset    int64
	Timeout   time.Duration
	// Err is the last thing that went wrong.
	Err error
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("%s-%d: stuck at offset %d for %v: %v", e.Topic, e.Partition, e.Offset, e.Timeout, e.Err)
}

func (e *TimeoutError) Unwrap() error { return e.Err }
