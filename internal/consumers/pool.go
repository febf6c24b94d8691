package consumers

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kclient"
	"github.com/karrow-go/karrow/internal/recordbatch"
	"github.com/karrow-go/karrow/internal/running"
	"github.com/karrow-go/karrow/offsetrange"
)

// maxIdlePerPartition lets a few readers take turns on one partition.
const maxIdlePerPartition = 3

// Pool is safe for concurrent use.
type Pool struct {
	client *kclient.Client
	config Config
	ctx    context.Context // ends on Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// wake tells the scheduler that something has changed.
	wake chan struct{}
	// openers has one element for each conversion that may run at once.
	openers chan *recordbatch.Opener
	laggers running.Set[running.Lagger]
	members running.Set[running.Member]

	// mu guards the rest, and the consumers.
	mu        sync.Mutex
	loaned    map[*Consumer]struct{}
	idle      map[offsetrange.TopicPartition][]*Consumer
	idleByAge list.List // of *Consumer, the oldest first
	wanting   []*Consumer
	// nextInLine is a waiting reader that found no room. Nobody may take room before it.
	nextInLine *Consumer
	seen       map[offsetrange.TopicPartition]bool // scratch
	brokers    map[string]*brokerLoad
	refreshing bool
	budget     budget
	stats      Stats
	// countedGaps is the size of each gap that stats includes.
	countedGaps map[gapStart]int64
}

// Open makes a pool with its own client. It does not connect yet.
func Open(connection cluster.Config, config Config) (*Pool, error) {
	client, err := kclient.Open(connection)
	if err != nil {
		return nil, err
	}
	conversions, fetched := config.split()
	p := &Pool{
		client:  client,
		config:  config,
		wake:    make(chan struct{}, 1),
		openers: make(chan *recordbatch.Opener, conversions),
		loaned:  map[*Consumer]struct{}{},
		idle:    map[offsetrange.TopicPartition][]*Consumer{},
		brokers: map[string]*brokerLoad{},
		seen:    map[offsetrange.TopicPartition]bool{},
		budget:  budget{limit: fetched},

		stats:       Stats{Faults: map[string]Faults{}},
		countedGaps: map[gapStart]int64{},
	}
	for range conversions {
		p.openers <- recordbatch.NewOpener(config.MaxBatchBytes)
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.tasks.Go(p.runScheduler)
	return p, nil
}

// Close ends all fetches and closes the client. Open readers then fail with
// [cluster.ErrClosed]. It can be repeated.
func (p *Pool) Close() {
	p.mu.Lock() // so that Await starts no fetch from here on
	p.cancel()
	p.mu.Unlock()
	p.client.Close()
	p.tasks.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idleByAge.Len() > 0 {
		p.retire(p.oldestIdle())
	}
}

// Client is the pool's connection to the cluster. The pool closes it.
func (p *Pool) Client() *kclient.Client { return p.client }

// Laggers is the open streams, reads and exports.
func (p *Pool) Laggers() *running.Set[running.Lagger] { return &p.laggers }

// Members is the open group members.
func (p *Pool) Members() *running.Set[running.Member] { return &p.members }

// Parallelism is how many partitions can be converted at once: the number of
// cores, unless the budget is too small for that.
func (p *Pool) Parallelism() int { return cap(p.openers) }

// Borrow lends a consumer for a resolved range, and starts fetching. It never
// waits. With reuse it takes an idle consumer that stands at the range's start,
// and the consumer is kept when it comes back.
func (p *Pool) Borrow(r offsetrange.Range, reuse bool) *Consumer {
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

func (p *Pool) lend(r offsetrange.Range, reuse bool) *Consumer {
	var c *Consumer
	if at := slices.IndexFunc(p.idle[r.TopicPartition], func(c *Consumer) bool { return c.continues(r) }); reuse && at >= 0 {
		c = p.idle[r.TopicPartition][at]
		p.unlistIdle(c)
		c.sequential = true
		if c.position.Offset != r.From {
			c.position = r.Start()
		}
	} else {
		c = &Consumer{pool: p, partition: r.TopicPartition, position: r.Start(), ready: make(chan struct{}, 1)}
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
func (c *Consumer) continues(r offsetrange.Range) bool {
	covers := c.position.TopicID == r.TopicID && c.position.Offset <= r.From && r.From <= c.fetchFrom.Offset
	leader := c.pool.hintedLeader(r)
	leaderChanged := c.checkedUnder.Before(r.UntilEpoch) || c.checkedUnder.Before(leader.Epoch) || leader.Epoch.Before(c.checkedUnder)
	startChecked := !r.FromEpoch.Before(c.checkedUnder) || c.position == r.Start()
	return c.err == nil && covers && !leaderChanged && startChecked
}

// Return ends the loan. The consumer must not be used afterwards.
func (c *Consumer) Return() {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.takeBack(c)
}

func (p *Pool) takeBack(c *Consumer) {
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

func (p *Pool) oldestIdle() *Consumer {
	c, _ := p.idleByAge.Front().Value.(*Consumer)
	return c
}

func (p *Pool) evict(c *Consumer) {
	p.stats.Evictions++
	p.retire(c)
}

func (p *Pool) retire(c *Consumer) {
	p.unlistIdle(c)
	c.forget()
}

func (p *Pool) unlistIdle(c *Consumer) {
	p.idleByAge.Remove(c.idleEntry)
	c.idleEntry = nil
	if rest := slices.DeleteFunc(p.idle[c.partition], func(other *Consumer) bool { return other == c }); len(rest) > 0 {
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
