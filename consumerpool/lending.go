package consumerpool

import (
	"context"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// maxIdlePerPartition lets a few readers take turns on one partition.
const maxIdlePerPartition = 3

// lender is the pool as a [session.Consumers]. Its methods are no part of the public API.
type lender struct{ *Pool }

func (p lender) Parallelism() int { return cap(p.openers) }

func (p lender) Borrow(ctx context.Context, r offsetrange.Range, reuse bool) session.Consumer {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.lend(r, reuse, time.Now())
	c.read = session.ReadOf(ctx)
	if c.sequential {
		p.stats.Hits++
	} else {
		p.stats.Misses++
	}
	return c
}

func (p *Pool) lend(r offsetrange.Range, reuse bool, now time.Time) *consumer {
	var c *consumer
	at := slices.IndexFunc(p.idle[r.TopicPartition], func(c *consumer) bool { return c.continues(r) })
	if reuse && at >= 0 {
		c = p.idle[r.TopicPartition][at]
		p.unlistIdle(c)
		c.sequential = true
		if c.position.Offset != r.From {
			c.position = r.Start()
		}
	} else {
		c = &consumer{pool: p, partition: r.TopicPartition, position: r.Start(), ready: make(chan struct{}, 1)}
		c.fetchFrom, c.ownReady = c.position, c.ready
		c.routeByHint(r)
	}
	c.reuse, c.until, c.untilEpoch, c.caughtUp, c.lastUsed = reuse, r.Until, r.UntilEpoch, false, now
	p.loaned[c] = struct{}{}
	p.want(c)
	return c
}

// continues reports whether what c has fetched is the start of r. Bytes from
// before a change of leader do not count: the log may have been truncated.
func (c *consumer) continues(r offsetrange.Range) bool {
	covers := c.position.TopicID == r.TopicID && c.position.Offset <= r.From && r.From <= c.fetchFrom.Offset
	leader := c.pool.hintedLeader(r)
	leaderChanged := c.checkedUnder.Before(r.UntilEpoch) || c.checkedUnder.Before(leader.Epoch) || leader.Epoch.Before(c.checkedUnder)
	startChecked := !r.FromEpoch.Before(c.checkedUnder) || c.position == r.Start()
	return c.err == nil && covers && !leaderChanged && startChecked
}

// routeByHint saves a metadata request where planning has just made one.
func (c *consumer) routeByHint(r offsetrange.Range) {
	c.leader, c.replica = c.pool.hintedLeader(r), ""
	if c.leader.Epoch.Before(r.UntilEpoch) || c.leader.Epoch.Before(r.FromEpoch) {
		c.leader = kclient.Leader{}
	}
}

// hintedLeader is the zero value if the client knows none.
func (p *Pool) hintedLeader(r offsetrange.Range) kclient.Leader {
	topic := p.client.LastSeen(r.Topic)
	if topic.ID != r.TopicID || int(r.Partition) >= len(topic.Leaders) {
		return kclient.Leader{}
	}
	return topic.Leaders[r.Partition]
}

func (c *consumer) Return() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.takeBack(c, time.Now())
}

func (p *Pool) takeBack(c *consumer, now time.Time) {
	delete(p.loaned, c)
	c.read = nil
	defer p.signal()
	if !c.reuse || c.err != nil || p.ctx.Err() != nil {
		p.stats.Discards++
		c.forget()
		return
	}
	c.lastUsed, c.idleEntry = now, p.idleByAge.PushBack(c)
	p.idle[c.partition] = append(p.idle[c.partition], c)
	if siblings := p.idle[c.partition]; len(siblings) > maxIdlePerPartition {
		p.evict(siblings[0])
	} else if p.idleByAge.Len() > p.config.MaxIdle {
		p.evict(p.oldestIdle())
	}
}

// evictExpired returns when the next consumer expires; the zero time if none is idle.
func (p *Pool) evictExpired(now time.Time) time.Time {
	for p.idleByAge.Len() > 0 {
		c := p.oldestIdle()
		if expiry := c.lastUsed.Add(p.config.IdleTimeout); expiry.After(now) {
			return expiry
		}
		p.evict(c)
	}
	return time.Time{}
}

func (p *Pool) oldestIdle() *consumer {
	c, _ := p.idleByAge.Front().Value.(*consumer)
	return c
}

func (p *Pool) evict(c *consumer) {
	p.stats.Evictions++
	p.unlistIdle(c)
	c.forget()
}

func (p *Pool) unlistIdle(c *consumer) {
	p.idleByAge.Remove(c.idleEntry)
	c.idleEntry = nil
	p.idle[c.partition] = slices.DeleteFunc(p.idle[c.partition], func(other *consumer) bool { return other == c })
	if len(p.idle[c.partition]) == 0 {
		delete(p.idle, c.partition)
	}
}

func (p lender) Await(ctx context.Context, positions offsetrange.Positions, maxWait time.Duration, reuse bool) (offsetrange.Positions, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	ready := make(chan struct{}, 1)
	read := session.ReadOf(ctx)
	consumers := make([]*consumer, 0, len(positions))
	for tp, position := range positions {
		c := p.lend(offsetrange.Between(tp, position, offsetrange.Position{Offset: position.Offset}), reuse, now)
		c.ready, c.waitingSince, c.caughtUp = ready, now, c.end <= position.Offset
		c.read = read
		// What it held may end before the position, if another consumer read on.
		if c.fetchFrom.Offset == position.Offset && c.held > 0 {
			c.forget()
		}
		p.want(c)
		consumers = append(consumers, c)
	}
	defer func() {
		for _, c := range consumers {
			c.ready, c.waitingSince = c.ownReady, time.Time{}
			p.takeBack(c, time.Now())
		}
	}()

	// A busy partition may end every wait at once. The quiet ones are asked all
	// the same, and a later wait finds their answers.
	if p.ctx.Err() == nil {
		p.dispatch(now)
	}

	var ends offsetrange.Positions
	var failure error
	err := p.await(ctx, ready, maxWait, func() bool {
		ends, failure = readable(consumers)
		if len(ends) > 0 || failure != nil {
			return true
		}
		for _, c := range consumers {
			p.want(c)
		}
		return false
	})
	if err != nil {
		return nil, err
	}
	return ends, failure
}

func readable(consumers []*consumer) (ends offsetrange.Positions, err error) {
	for _, c := range consumers {
		if end := c.readableEnd(); end.Offset > c.position.Offset {
			if ends == nil {
				ends = offsetrange.Positions{}
			}
			ends[c.partition] = end
		} else if c.err != nil {
			return nil, c.err
		}
	}
	return ends, nil
}

// readableEnd avoids the epoch of a leader that may have written nothing: its
// successor would not know that epoch, which is a sign of truncation.
func (c *consumer) readableEnd() offsetrange.Position {
	if c.fetchFrom.Offset > c.position.Offset && c.fetchFrom.Epoch.Before(c.checkedUnder) {
		return c.fetchFrom
	}
	return offsetrange.Position{Offset: max(c.end, c.fetchFrom.Offset), Epoch: c.checkedUnder, TopicID: c.position.TopicID}
}
