package consumerpool

import (
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// maxIdlePerPartition lets a few readers take turns on one partition.
const maxIdlePerPartition = 3

// lender is the pool as a [session.Consumers]. Its methods are no part of the public API.
type lender struct{ *Pool }

func (p lender) Parallelism() int { return cap(p.openers) }

func (p lender) Borrow(r offsetrange.Range, reuse bool) session.Consumer {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.lend(r, reuse)
	if c.sequential {
		p.stats.Hits++
	} else {
		p.stats.Misses++
	}
	return c
}

func (p *Pool) lend(r offsetrange.Range, reuse bool) *consumer {
	var c *consumer
	if at := slices.IndexFunc(p.idle[r.TopicPartition], func(c *consumer) bool { return c.continues(r) }); reuse && at >= 0 {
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
	c.reuse, c.until, c.untilEpoch, c.caughtUp, c.lastUsed = reuse, r.Until, r.UntilEpoch, false, time.Now()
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

func (c *consumer) Return() {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.takeBack(c)
}

func (p *Pool) takeBack(c *consumer) {
	delete(p.loaned, c)
	defer p.signal()
	if !c.reuse || c.err != nil || p.ctx.Err() != nil {
		p.stats.Discards++
		c.forget()
		return
	}
	c.lastUsed, c.idleEntry = time.Now(), p.idleByAge.PushBack(c)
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
	p.retire(c)
}

func (p *Pool) retire(c *consumer) {
	p.unlistIdle(c)
	c.forget()
}

func (p *Pool) unlistIdle(c *consumer) {
	p.idleByAge.Remove(c.idleEntry)
	c.idleEntry = nil
	if rest := slices.DeleteFunc(p.idle[c.partition], func(other *consumer) bool { return other == c }); len(rest) > 0 {
		p.idle[c.partition] = rest
	} else {
		delete(p.idle, c.partition)
	}
}

func (p *Pool) signal() { notify(p.wake) }

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
