package running

import (
	"maps"
	"sync"

	"github.com/karrow-go/karrow/offsetrange"
)

// LagMeter adds to the statistics' lag for a sink that keeps its own positions, and so
// has no stream to do that. It is safe for concurrent use, and copies what it is given.
type LagMeter struct {
	laggers *Set[Lagger]

	mu              sync.Mutex
	committed, ends offsetrange.Positions
}

// NewLagMeter starts a meter at the sink's positions. Close it when the sink stops.
func NewLagMeter(laggers *Set[Lagger], committed offsetrange.Positions) *LagMeter {
	m := &LagMeter{laggers: laggers, committed: maps.Clone(committed)}
	laggers.Add(m)
	return m
}

// SetEnds names the partitions that count, and how far each is to be read: a plan's End.
func (m *LagMeter) SetEnds(ends offsetrange.Positions) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ends = maps.Clone(ends)
}

// SetCommitted says how far the sink has stored each partition.
func (m *LagMeter) SetCommitted(committed offsetrange.Positions) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.committed = maps.Clone(committed)
}

// Lag is how many offsets each partition is behind its end. The caller owns it.
func (m *LagMeter) Lag() map[offsetrange.TopicPartition]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	lag := make(map[offsetrange.TopicPartition]int64, len(m.ends))
	for tp, end := range m.ends {
		lag[tp] = max(end.Offset-m.committed[tp].Offset, 0)
	}
	return lag
}

// Close takes the meter out of the statistics. It can be repeated.
func (m *LagMeter) Close() { m.laggers.Remove(m) }
