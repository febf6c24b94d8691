package consumerpool

import (
	"cmp"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
)

// Each broker has two kinds of lane, so that a reader whose data exists never
// queues behind a long poll for data that does not.
const (
	fetchLanes    = 3
	longPollLanes = 3
	longPollWait  = 500 * time.Millisecond
	// longPollBytes is small, since it is not reserved: a poll may wait long and bring nothing.
	longPollBytes = 256 << 10
	// shortPollPause paces the consumers that found no free long-poll lane.
	shortPollPause = 25 * time.Millisecond

	minFetchBytes = 16 << 10
)

// brokerLoad is what the pool knows of a leader.
type brokerLoad struct {
	fetches, longPolls int
	roundTrip          time.Duration // the shortest seen
}

// request is a fetch and the consumers that it is for, in the same order.
type request struct {
	kclient.Fetch
	consumers []*consumer
	load      *brokerLoad
	reserved  int64
}

type lane struct {
	addr     string
	longPoll bool
}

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
		next := earliest(p.evictExpired(now), p.schedule(now))
		p.mu.Unlock()
		if next = earliest(next, armed); !next.Equal(armed) {
			armed = next
			timer.Reset(next.Sub(now))
		}
	}
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// want queues c for a fetch, if it needs one.
func (p *Pool) want(c *consumer) {
	if !p.needsFetch(c) {
		return
	}
	if !c.queued {
		c.queued, p.wanting = true, append(p.wanting, c)
	}
	p.signal()
}

func (p *Pool) needsFetch(c *consumer) bool {
	if _, loaned := p.loaned[c]; !loaned || c.inFlight != nil || c.err != nil {
		return false
	}
	if c.starving() {
		return true
	}
	horizon := c.until
	if c.sequential {
		horizon = max(horizon, c.end)
	}
	// One that holds a single chunk asks again at once, in the same request as
	// the others of its response: requests stay few and full.
	runningLow := c.queuedBytes <= c.asked/2 || c.held <= withRounding(int64(c.asked))
	return !c.caughtUp && c.fetchFrom.Offset < horizon && runningLow
}

// starving reports whether c's reader is waiting for a fetch.
func (c *consumer) starving() bool { return c.waiting && c.held == 0 }

// schedule starts the fetches that are due, and says when to look again.
func (p *Pool) schedule(now time.Time) (next time.Time) {
	var unrouted []*consumer
	due := map[lane][]*consumer{}
	for _, c := range p.wanting {
		switch {
		case !p.needsFetch(c):
			c.queued = false
		case c.retryAt.After(now):
			next = earliest(next, c.retryAt)
		case c.leader.Addr == "":
			unrouted = append(unrouted, c)
		default:
			load := p.load(c.leader.Addr)
			longPoll := c.caughtUp && load.longPolls < longPollLanes
			if longPoll || load.fetches < fetchLanes {
				due[lane{c.leader.Addr, longPoll}] = append(due[lane{c.leader.Addr, longPoll}], c)
			}
		}
	}
	p.refreshRoutes(unrouted)
	for l, consumers := range due {
		p.start(l, consumers)
	}
	p.wanting = slices.DeleteFunc(p.wanting, func(c *consumer) bool { return !c.queued })
	return next
}

func (p *Pool) load(addr string) *brokerLoad {
	if p.brokers[addr] == nil {
		p.brokers[addr] = &brokerLoad{}
	}
	return p.brokers[addr]
}

// fetchBytes is how much to ask of one partition: enough to fill the link to
// its broker, within a fair share of the budget.
func (p *Pool) fetchBytes(load *brokerLoad) int {
	size := int64(p.config.FetchBytes)
	if size == 0 {
		const bytesPerMillisecond = 256 << 10
		size = min(max(load.roundTrip.Milliseconds()*bytesPerMillisecond, 2<<20), 8<<20)
	}
	// Each consumer holds up to two chunks: the one it reads and the next.
	share := p.budget.limit / int64(3*max(len(p.loaned), p.budget.holders, 1))
	return int(min(size, max(share, minFetchBytes)))
}

// start sends one request for the consumers, if the budget has room for it.
func (p *Pool) start(l lane, consumers []*consumer) {
	// A broker fills a response in the request's order, and exempts only the
	// first partition from its limits. So waiting readers go first, and among
	// equals those who were served longest ago.
	slices.SortStableFunc(consumers, func(a, b *consumer) int {
		return cmp.Or(p.rank(a)-p.rank(b), a.lastServed.Compare(b.lastServed))
	})
	candidates := len(consumers)
	consumers = p.onePerPartition(consumers)
	r := &request{Fetch: kclient.Fetch{Addr: l.addr, MaxBatchBytes: p.config.MaxBatchBytes}, load: p.load(l.addr)}
	size := p.fetchBytes(r.load)
	if l.longPoll {
		r.MaxWait, r.MaxBytes = longPollWait, min(longPollBytes, int(p.budget.limit/16))
		r.load.longPolls++
	} else {
		if r.MaxBytes = p.admit(consumers, size); r.MaxBytes == 0 {
			return
		}
		r.reserved = withRounding(int64(r.MaxBytes))
		p.budget.reserved += r.reserved
		r.load.fetches++
	}
	r.consumers, r.Partitions = consumers, make([]kclient.PartitionFetch, len(consumers))
	for i, c := range consumers {
		c.queued, c.inFlight, c.asked = false, r, max(size, c.largestBatch)
		r.Partitions[i] = kclient.PartitionFetch{
			TopicPartition: c.partition, From: c.fetchFrom, MaxBytes: c.asked,
			LeaderEpoch: c.leader.Epoch, Checked: c.checkedUnder == c.leader.Epoch,
		}
	}
	p.tasks.Go(func() { p.complete(r, p.client.Fetch(p.ctx, &r.Fetch)) })
	if len(consumers) < candidates || p.nextInLine == consumers[0] {
		p.nextInLine = nil
		p.signal() // others were held back for this request
	}
}

func (p *Pool) rank(c *consumer) int {
	switch {
	case c == p.nextInLine:
		return 0
	case c.starving():
		return 1
	}
	return 2
}

// onePerPartition keeps the first consumer of each partition. A broker answers
// once for a partition, however many offsets a request names for it.
func (p *Pool) onePerPartition(consumers []*consumer) []*consumer {
	clear(p.seen)
	return slices.DeleteFunc(consumers, func(c *consumer) bool {
		repeated := p.seen[c.partition]
		p.seen[c.partition] = true
		return repeated
	})
}

// Recycled buffers are up to a quarter larger than what they hold.
func withRounding(bytes int64) int64    { return bytes + bytes/4 }
func withoutRounding(bytes int64) int64 { return bytes * 4 / 5 }

// admit makes room for a request, and says how large its response may be; 0 if
// it has to wait. Only waiting readers may evict what other readers prefetched.
func (p *Pool) admit(consumers []*consumer, size int) int {
	if next := p.nextInLine; next != nil && next != consumers[0] && next.queued && next.starving() {
		return 0
	}
	var urgent, total int64
	for _, c := range consumers {
		total += int64(max(size, c.largestBatch))
		if c.starving() {
			urgent = total
		}
	}
	first := int64(max(size, consumers[0].largestBatch))
	most := max(first, min(4*max(int64(size), 1<<20), p.budget.limit/4))
	urgent, total = min(urgent, most), min(total, most)

	b := &p.budget
	p.reclaim(withRounding(total)-b.prefetchRoom(), false)
	if urgent > 0 {
		p.reclaim(withRounding(first)-b.room(), true)
	}
	granted := max(min(urgent, withoutRounding(b.room())), min(total, withoutRounding(b.prefetchRoom())))
	switch {
	case granted >= first:
		return int(granted)
	case urgent > 0 && b.held+b.reserved == 0:
		return int(first) // one oversized batch may overdraw
	case urgent > 0:
		p.nextInLine = consumers[0]
	}
	return 0
}
