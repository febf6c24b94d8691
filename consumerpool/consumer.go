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
	"github.com/karrow-go/karrow/internal/base/recycle"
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
	until      int64
	untilEpoch offsetrange.Epoch
	reuse      bool
	sequential bool // it went on from an earlier range, so another will probably follow
	idleEntry  *list.Element
	lastUsed   time.Time
	waiting    bool // for data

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
	ready, err := c.awaitData(ctx, min(patience, timeout))
	if !ready && err == nil && patience >= timeout {
		err = c.timeOut(timeout)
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
	p.mu.Lock()
	defer p.mu.Unlock()
	c.polling = true
	defer func() {
		p.reclaim(p.budget.held-p.budget.limit, true) // a half-read batch is held decompressed
		c.polling, c.lastUsed = false, time.Now()
		p.signal() // what c holds can be evicted again
	}()
	ready, err := c.awaitData(ctx, timeout)
	if err != nil {
		return err
	}
	if !ready {
		return c.timeOut(timeout)
	}

	p.mu.Unlock()
	opener := <-p.openers // conversions are short, and never wait for anything
	p.mu.Lock()
	defer func() {
		opener.Trim()
		p.openers <- opener
	}()
	for c.position.Offset < c.until && !sink.Full() && c.loadChunk() {
		before := c.cursor.size()
		p.mu.Unlock()
		err := c.cursor.drain(c, opener, sink)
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

// awaitData gives neither data nor an error if the time ran out.
func (c *consumer) awaitData(ctx context.Context, timeout time.Duration) (ready bool, err error) {
	c.waiting = true
	defer func() { c.waiting = false }()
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

// cursor is a place within a chunk, perhaps in the middle of a record batch.
type cursor struct {
	buffer []byte // the whole chunk
	rest   []byte // its batches after the open one
	filter recordbatch.Filter

	isOpen     bool
	batch      recordbatch.Batch
	batchEpoch offsetrange.Epoch
	// borrowed says that the open batch's records are in an Opener's buffer.
	borrowed bool
	// spill holds them between polls, so that a batch is decompressed only once.
	spill []byte
}

func (k *cursor) size() int { return cap(k.buffer) + cap(k.spill) }

func (k *cursor) load(next chunk) {
	*k = cursor{buffer: next.buffer, rest: next.buffer, filter: recordbatch.NewFilter(next.aborted)}
}

func (k *cursor) release() {
	recycle.Put(k.buffer)
	recycle.Put(k.spill)
	*k = cursor{}
}

// drain moves records to sink and advances c's position, until the chunk or
// the range ends or the sink is full.
func (k *cursor) drain(c *consumer, opener *recordbatch.Opener, sink session.Sink) error {
	for c.position.Offset < c.until && !sink.Full() && (k.isOpen || len(k.rest) > 0) {
		var err error
		if k.isOpen {
			err = k.readOpen(c, sink)
		} else {
			err = k.openNext(c, opener)
		}
		if err != nil {
			return err
		}
	}
	if k.isOpen && k.borrowed {
		k.spill = recycle.Get(len(k.batch.Data))
		copy(k.spill, k.batch.Data)
		k.batch.Data, k.borrowed = k.spill, false
	} else if !k.isOpen && len(k.rest) == 0 {
		k.release()
	}
	return nil
}

func (k *cursor) openNext(c *consumer, opener *recordbatch.Opener) error {
	raw, rest, err := recordbatch.Cut(k.rest)
	if err != nil {
		return err
	}
	if raw.BaseOffset() >= c.until {
		c.position.Offset, c.position.Epoch = c.until, c.untilEpoch // compaction took the rest of the range
		return nil
	}
	if err := raw.Verify(); err != nil {
		return err
	}
	k.batchEpoch = offsetrange.EpochOf(raw.LeaderEpoch())
	if c.untilEpoch.Before(k.batchEpoch) {
		// This offset existed under an earlier leader, with another record.
		return &offsetrange.DataLossError{Gap: offsetrange.Gap{
			TopicPartition: c.partition, From: c.position.Offset, Until: c.until, Cause: offsetrange.LogTruncated,
		}}
	}
	k.rest = rest
	k.isOpen, k.borrowed = true, false
	if !k.filter.Admits(raw) || raw.EndOffset() <= c.position.Offset {
		k.batch = raw.Hidden()
		return nil
	}
	k.borrowed = raw.IsCompressed()
	return opener.Open(raw, &k.batch)
}

func (k *cursor) readOpen(c *consumer, sink session.Sink) error {
	k.batch.From, k.batch.Until = c.position.Offset, c.until
	err := sink.Append(&k.batch)
	if reached := k.batch.Position(); reached > c.position.Offset {
		c.position.Offset, c.position.Epoch = reached, k.batchEpoch
	}
	if c.position.Offset >= k.batch.EndOffset() {
		recycle.Put(k.spill)
		k.isOpen, k.spill = false, nil
	}
	return err
}
