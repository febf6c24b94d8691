package kclient

import (
	"maps"
	"sync"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/histogram"
)

func plus(t, other cluster.Traffic) cluster.Traffic {
	return cluster.Traffic{Bytes: t.Bytes + other.Bytes, Records: t.Records + other.Records, Fetches: t.Fetches + other.Fetches}
}

type counters struct {
	mu    sync.Mutex
	stats cluster.Stats
	// fetchTimes is the Durations that stats.Fetches lacks.
	fetchTimes map[string]histogram.Histogram
}

func (c *counters) update(change func(*cluster.Stats)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.stats)
}

// Stats returns a snapshot, which the caller owns.
func (c *Client) Stats() (snapshot cluster.Stats) {
	c.counters.update(func(s *cluster.Stats) {
		snapshot = *s
		snapshot.Brokers, snapshot.Topics = maps.Clone(s.Brokers), maps.Clone(s.Topics)
		snapshot.Fetches = maps.Clone(s.Fetches)
		for addr, fetches := range s.Fetches {
			times := c.counters.fetchTimes[addr]
			fetches.Durations = times.Snapshot()
			snapshot.Fetches[addr] = fetches
		}
	})
	return snapshot
}
