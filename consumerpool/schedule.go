package consumerpool

import (
	"cmp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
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
	// evictionPatience is how long a reader waits for room before it evicts a large batch.
	evictionPatience = time.Second
)

// fetchState is a consumer as the scheduler sees it.
type fetchState struct {
	fetchFrom offsetrange.Position
	leader    kclient.Leader // no address: look it up
	// checkedUnder is the last leader epoch whose log was seen to lead up to fetchFrom.
	checkedUnder offsetrange.Epoch
	replicaState

	queued   bool
	inFlight *request
	asked    int
	// largestBatch remembers a batch that was larger than what was asked for.
	largestBatch int
	lastServed   time.Time

	// The log's ends as of the last fetch; caughtUp if that found nothing to read.
	end, highWatermark int64
	caughtUp           bool

	lastFailure error
	pauses      *backoff.ExponentialBackOff
	retryAt     time.Time
}

// brokerLoad is what the pool knows of a broker.
type brokerLoad struct {
	fetches, longPolls int
	roundTrip          time.Duration // the shortest seen
}

func (b *brokerLoad) hasRoom(longPoll bool) bool {
	if longPoll {
		return b.longPolls < longPollLanes
	}
	return b.fetches < fetchLanes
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
	route    kclient.Route
	longPoll bool
}

// plan is the I/O that the scheduler asks for.
type plan struct {
	requests []*request
	// unrouted is the consumers whose leaders have to be looked up.
	unrouted []*consumer
	// next is when a back-off ends; the zero time if there is none.
	next time.Time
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
	_, loaned := p.loaned[c]
	if !loaned || c.inFlight != nil || c.err != nil {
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
func (c *consumer) starving() bool { return c.waiting() && c.held == 0 }

func (c *consumer) isPatient(now time.Time) bool { return now.Sub(c.waitingSince) < evictionPatience }

// schedule books the fetches that are due. Like all of this file, it has no
// clock and does no I/O. The lane that has waited longest gets room first.
func (p *Pool) schedule(now time.Time) (todo plan) {
	p.budget.forgetOldClaims(now)
	var lanes []lane
	due := map[lane][]*consumer{}
	for _, c := range p.wanting {
		switch {
		case !p.needsFetch(c):
			c.queued = false
		case c.retryAt.After(now):
			todo.next = earliest(todo.next, c.retryAt)
		case c.leader.Addr == "":
			todo.unrouted = append(todo.unrouted, c)
		default:
			addr, route := c.route(now)
			load := p.load(addr)
			l := lane{addr: addr, route: route, longPoll: c.caughtUp && load.hasRoom(true)}
			if !load.hasRoom(l.longPoll) {
				continue
			}
			if due[l] == nil {
				lanes = append(lanes, l)
			}
			due[l] = append(due[l], c)
		}
	}
	for _, l := range lanes {
		if !p.load(l.addr).hasRoom(l.longPoll) { // another route to the broker has taken it
			p.signal()
			continue
		}
		if r := p.book(l, due[l], now); r != nil {
			todo.requests = append(todo.requests, r)
		}
	}
	if p.nextInLine != nil && p.nextInLine.isPatient(now) {
		todo.next = earliest(todo.next, p.nextInLine.waitingSince.Add(evictionPatience))
	}
	p.wanting = slices.DeleteFunc(p.wanting, func(c *consumer) bool { return !c.queued })
	return todo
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

// book makes one request for the consumers; nil if the budget has no room for it.
func (p *Pool) book(l lane, consumers []*consumer, now time.Time) *request {
	// A broker fills a response in the request's order, and exempts only the
	// first partition from its limits. So waiting readers go first, and among
	// equals those who were served longest ago.
	slices.SortStableFunc(consumers, func(a, b *consumer) int {
		return cmp.Or(p.rank(a)-p.rank(b), a.lastServed.Compare(b.lastServed))
	})
	candidates := len(consumers)
	consumers = p.onePerPartition(consumers)
	r := &request{Fetch: kclient.Fetch{Addr: l.addr, Route: l.route, MaxBatchBytes: p.config.MaxBatchBytes}, load: p.load(l.addr)}
	size := p.fetchBytes(r.load)
	if l.longPoll {
		r.MaxWait, r.MaxBytes = longPollWait, min(longPollBytes, int(p.budget.limit/16))
		r.load.longPolls++
	} else {
		r.MaxBytes = p.admit(consumers, size, now)
		if r.MaxBytes == 0 {
			return nil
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
	if len(consumers) < candidates || p.nextInLine == consumers[0] {
		p.nextInLine = nil
		p.signal() // others were held back for this request
	}
	return r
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
func (p *Pool) admit(consumers []*consumer, size int, now time.Time) int {
	next := p.nextInLine
	anotherIsFirst := next != nil && next != consumers[0] && next.queued && next.starving()
	if anotherIsFirst {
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
	p.evictIdle(withRounding(total) - b.prefetchRoom())
	if urgent > 0 {
		patient := consumers[0].isPatient(now)
		p.reclaim(withRounding(first)-b.room(), func(c *consumer) bool { return patient && c.costly() })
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

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
