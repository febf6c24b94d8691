package consumerpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/tracing"
)

// runScheduler starts all fetches but the first of an Await. Whatever is wanted
// while it or the lanes are busy goes into the next request together.
func (p *Pool) runScheduler() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var armed time.Time
	for {
		select {
		case <-p.wake:
		case <-timer.C:
			armed = time.Time{}
		case <-p.ctx.Done():
			return
		}
		now := time.Now()
		p.mu.Lock()
		next := earliest(p.evictExpired(now), p.dispatch(now))
		p.mu.Unlock()
		if !earliest(next, armed).Equal(armed) {
			armed = next
			timer.Reset(next.Sub(now))
		}
	}
}

func (p *Pool) signal() { notify(p.wake) }

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// dispatch sends what the scheduler plans, and says when to look again.
func (p *Pool) dispatch(now time.Time) time.Time {
	todo := p.schedule(now)
	p.refreshRoutes(todo.unrouted)
	for _, r := range todo.requests {
		r.AdmitOversized = func(size int) bool { return p.admitOversized(r, size) }
		p.tasks.Go(func() {
			began := time.Now()
			err := p.client.Fetch(p.ctx, &r.Fetch)
			err = p.tellReads(r, began, err)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.complete(r, err, time.Now())
		})
	}
	return todo.next
}

// tellReads comes before a response is handed over, so that a read has counted
// it by its end. It returns the request's error, or else a tracer's.
func (p *Pool) tellReads(r *request, began time.Time, err error) error {
	parts := map[*session.Read]tracing.Outcome{}
	p.mu.Lock()
	for i, c := range r.consumers {
		result := &r.Partitions[i]
		hasNews := result.Batches != nil || err != nil
		if hasNews && c.read != nil && c.inFlight == r {
			part := parts[c.read]
			parts[c.read] = tracing.Outcome{Records: part.Records + result.Records, Bytes: part.Bytes + int64(len(result.Batches)), Err: err}
		}
	}
	p.mu.Unlock()
	for read, part := range parts {
		err = cmp.Or(err, read.Fetched(tracing.Span{Kind: tracing.Fetch, Began: began, Broker: r.Addr}, part))
	}
	return err
}

// complete hands a response to its consumers.
func (p *Pool) complete(r *request, err error, now time.Time) {
	defer p.signal()
	p.budget.reserved -= r.reserved
	if r.MaxWait > 0 {
		r.load.longPolls--
	} else {
		r.load.fetches--
		if r.Latency > 0 && (r.load.roundTrip == 0 || r.Latency < r.load.roundTrip) {
			r.load.roundTrip = r.Latency
		}
	}
	anyData := slices.ContainsFunc(r.Partitions, func(result kclient.PartitionFetch) bool { return result.Batches != nil })
	for i, c := range r.consumers {
		result := &r.Partitions[i]
		if c.inFlight != r { // it has moved on since
			recycle.Put(result.Batches)
			continue
		}
		c.inFlight = nil
		switch {
		case r.Route == kclient.ToReplica:
			c.absorbReplicas(result, err, r.MaxWait > 0, anyData, now)
		case err != nil:
			c.fail(err, now)
		default:
			c.absorb(result, r.MaxWait > 0, anyData, now)
		}
		if c.hasResult() {
			notify(c.ready)
		}
		if c.isWatched() && anyData {
			// Its Await asks again unless it is over. Then the next one asks for all its
			// partitions at once, and they do not drift apart onto more lanes than there are.
			notify(c.ready)
		} else {
			p.want(c)
		}
	}
	p.endOverdraft()
}

// queue keeps a result's records, if it has any.
func (c *consumer) queue(result *kclient.PartitionFetch, now time.Time) {
	if result.Batches == nil {
		return
	}
	c.chunks = append(c.chunks, chunk{result.Batches, result.Aborted})
	c.queuedBytes += len(result.Batches)
	c.charge(cap(result.Batches))
	c.fetchFrom, c.lastServed, c.checkedUnder = result.Next, now, result.LeaderEpoch
	if len(result.Batches) > c.asked {
		c.largestBatch = len(result.Batches)
	} else if len(result.Batches) < c.largestBatch/2 {
		c.largestBatch = 0
	}
}

// absorb takes a leader's answer.
func (c *consumer) absorb(result *kclient.PartitionFetch, longPoll, anyData bool, now time.Time) {
	c.queue(result, now)
	if result.Err != nil {
		c.fail(result.Err, now)
		return
	}
	if !result.Answered {
		if !anyData { // throttled, rather than crowded out of a full response
			c.lastFailure = nil
			c.pause(now)
		}
		return
	}
	wasCaughtUp := c.caughtUp
	c.checkedUnder, c.lastFailure = result.LeaderEpoch, nil
	if result.Referred && result.HighWatermark < 0 { // not every make of broker gives its ends then
		c.refer(result.Replica, now)
		return
	}
	c.end, c.highWatermark = result.End, result.HighWatermark
	c.caughtUp = result.Batches == nil && c.fetchFrom.Offset >= c.end
	switch {
	case c.caughtUp && c.highWatermark < c.until:
		c.fail(planning.ErrLogChanged, now)
	case result.Referred:
		c.refer(result.Replica, now)
	default:
		withheld := !c.caughtUp && !anyData // not merely crowded out of a full response
		c.pace(result, withheld, wasCaughtUp && !longPoll, now)
	}
}

// pace says when to ask again after a sound answer.
func (c *consumer) pace(result *kclient.PartitionFetch, withheld, shortPoll bool, now time.Time) {
	switch {
	case result.Batches != nil:
		c.pauses = nil
	case result.Declined > 0:
		c.largestBatch = result.Declined
	case withheld:
		c.pause(now)
	case c.caughtUp && shortPoll:
		c.retryAt = now.Add(shortPollPause)
	}
}

func (c *consumer) logContext() context.Context {
	if c.read != nil {
		return c.read.Context
	}
	return c.pool.ctx
}

// fail either arranges another try, with fresh metadata, or ends the consumer.
func (c *consumer) fail(err error, now time.Time) {
	c.pause(now)
	switch {
	case kclient.Passing(err):
		c.lastFailure, c.leader, c.replica = err, kclient.Leader{}, ""
		c.pool.session.Logger.DebugContext(c.logContext(), "fetch will be retried", "partition", c.partition, "error", err)
	case cluster.CodeOf(err) == cluster.OffsetOutOfRange:
		c.err = fmt.Errorf("%w: %w", planning.ErrLogChanged, err)
	default:
		c.err = fmt.Errorf("%v: %w", c.partition, err)
	}
	if c.err != nil {
		notify(c.ready)
	}
}

// pause delays the next fetch, for longer each time until one brings data.
func (c *consumer) pause(now time.Time) {
	if c.pauses == nil {
		// No jitter: consumers that failed together should share their next request too.
		c.pauses = &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2}
	}
	c.retryAt = now.Add(c.pauses.NextBackOff())
}

// refreshRoutes looks up the leaders of consumers, all in one request.
func (p *Pool) refreshRoutes(consumers []*consumer) {
	if len(consumers) == 0 || p.refreshing {
		return
	}
	p.refreshing = true
	partitions := make([]offsetrange.TopicPartition, len(consumers))
	for i, c := range consumers {
		partitions[i] = c.partition
	}
	p.tasks.Go(func() {
		metadata, err := p.client.Refresh(p.ctx, partitions)
		now := time.Now()
		p.mu.Lock()
		defer p.mu.Unlock()
		defer p.signal()
		p.refreshing = false
		for _, c := range consumers {
			failure := err
			if failure == nil {
				c.leader, failure = c.findLeader(metadata)
			}
			if failure != nil {
				c.fail(failure, now)
			}
		}
	})
}

func (c *consumer) findLeader(metadata kclient.Metadata) (kclient.Leader, error) {
	leader, err := metadata.Leader(c.partition)
	id := metadata.Topics[c.partition.Topic].ID
	gone := errors.Is(err, cluster.UnknownTopicOrPartition) || planning.Conflict(id, c.fetchFrom.TopicID)
	// A former leader, or a cluster that was rolled back: the reader finds out which.
	older := slices.ContainsFunc([]offsetrange.Epoch{c.checkedUnder, c.fetchFrom.Epoch, c.untilEpoch}, leader.Epoch.Before)
	if gone || older {
		return kclient.Leader{}, planning.ErrLogChanged
	}
	return leader, err
}
