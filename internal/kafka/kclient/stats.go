package kclient

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karrow-go/karrow/cluster"
)

type counters struct {
	mu          sync.Mutex
	brokers     map[string]*brokerCounters
	topics      map[string]cluster.Traffic
	connections cluster.ConnectionStats
}

type brokerCounters struct {
	traffic    cluster.Traffic
	fetchTimes Histogram
	failures   int64
	throttles  cluster.ThrottleStats
}

func (c *counters) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// of needs the lock.
func (c *counters) of(addr string) *brokerCounters {
	if c.brokers[addr] == nil {
		c.brokers[addr] = &brokerCounters{}
	}
	return c.brokers[addr]
}

func (c *counters) countFetch(f *Fetch, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	broker := c.of(f.Addr)
	broker.traffic.Fetches++
	if f.MaxWait == 0 {
		broker.fetchTimes.Add(took)
	}
	counted := map[string]bool{}
	for i := range f.Partitions {
		p := &f.Partitions[i]
		traffic := cluster.Traffic{Bytes: int64(len(p.Batches)), Records: p.Records}
		broker.traffic = plus(broker.traffic, traffic)
		if !counted[p.Topic] {
			traffic.Fetches, counted[p.Topic] = 1, true
		}
		c.topics[p.Topic] = plus(c.topics[p.Topic], traffic)
	}
}

func (c *counters) countThrottle(addr string, lost time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	throttles := &c.of(addr).throttles
	throttles.Count++
	throttles.Time += lost
}

func plus(t, other cluster.Traffic) cluster.Traffic {
	return cluster.Traffic{Bytes: t.Bytes + other.Bytes, Records: t.Records + other.Records, Fetches: t.Fetches + other.Fetches}
}

// Stats returns a snapshot, which the caller owns.
func (c *Client) Stats() cluster.Stats {
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	stats := cluster.Stats{
		ClientID: c.config.ClientID, Version: cluster.Version(), Connections: c.counters.connections,
		Brokers: map[string]cluster.Traffic{}, Topics: maps.Clone(c.counters.topics), Fetches: map[string]cluster.FetchStats{},
		Throttles: map[string]cluster.ThrottleStats{},
	}
	for addr, broker := range c.counters.brokers {
		stats.Fetches[addr] = cluster.FetchStats{Durations: broker.fetchTimes.Snapshot(), Failures: broker.failures}
		stats.Throttles[addr] = broker.throttles
		if broker.traffic.Fetches > 0 {
			stats.Brokers[addr], stats.Total = broker.traffic, plus(stats.Total, broker.traffic)
		}
	}
	return stats
}

var bucketBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second,
	10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute,
}

// Histogram counts durations. Its zero value is empty.
type Histogram struct {
	count   int64
	sum     time.Duration
	buckets [len(bucketBounds)]int64
}

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	h.count++
	h.sum += d
	if i, _ := slices.BinarySearch(bucketBounds[:], d); i < len(h.buckets) {
		h.buckets[i]++
	}
}

// Snapshot returns the counts, which the caller owns.
func (h *Histogram) Snapshot() cluster.Durations {
	buckets := make([]cluster.Bucket, len(bucketBounds))
	var count int64
	for i, bound := range bucketBounds {
		count += h.buckets[i]
		buckets[i] = cluster.Bucket{UpTo: bound, Count: count}
	}
	return cluster.Durations{Count: h.count, Sum: h.sum, Buckets: buckets}
}
