package consumerpool

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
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
	timer     *time.Timer   // for the poll timeout; made on the first wait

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
		return c.held > 0 || c.err != nil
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
	if ready, err := c.awaitData(ctx, timeout); err != nil {
		return err
	} else if !ready {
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

// awaitData releases the pool's lock while it waits.
func (c *consumer) awaitData(ctx context.Context, timeout time.Duration) (ready bool, err error) {
	p := c.pool
	c.waiting = true
	defer func() { c.waiting = false }()
	for timing, expired := false, false; ; {
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case p.ctx.Err() != nil:
			return false, cluster.ErrClosed
		case c.held > 0:
			return true, nil
		case c.err != nil:
			return false, c.err
		case expired:
			return false, nil
		case !timing:
			timing = true
			c.startTimer(timeout)
			defer c.timer.Stop()
		}
		p.want(c)
		p.mu.Unlock()
		select {
		case <-c.ready:
		case <-c.timer.C:
			expired = true
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
		p.mu.Lock()
	}
}

func (c *consumer) startTimer(timeout time.Duration) {
	if c.timer == nil {
		c.timer = time.NewTimer(timeout)
	} else {
		c.timer.Reset(timeout)
	}
}

func (c *consumer) timeOut(timeout time.Duration) error {
	c.err = &TimeoutError{c.partition.Topic, c.partition.Partition, c.position.Offset, timeout, c.stallCause()}
	return c.err
}

func (c *consumer) stallCause() error {
	if c.lastFailure == nil && c.caughtUp && c.end < c.highWatermark {
		return fmt.Errorf("%w (it starts at offset %d)", ErrOpenTransaction, c.end)
	}
	return cmp.Or(c.lastFailure, errNoData)
}

// loadChunk makes sure that the cursor has something to read. Taking the last
// chunk starts the next fetch, which then overlaps the conversion.
func (c *consumer) loadChunk() bool {
	if c.cursor.size() == 0 && len(c.chunks) > 0 {
		c.cursor.load(c.chunks[0])
		c.queuedBytes -= len(c.chunks[0].buffer)
		last := copy(c.chunks, c.chunks[1:])
		c.chunks[last], c.chunks = chunk{}, c.chunks[:last]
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
