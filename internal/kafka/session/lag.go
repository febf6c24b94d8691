package session

import (
	"sync"

	"github.com/karrow-go/karrow/offsetrange"
)

// LagMeter is how far a read, a stream or an export is behind. It is safe for
// concurrent use, and copies what it is given.
type LagMeter struct {
	mu            sync.Mutex
	ends, reached map[offsetrange.TopicPartition]int64
}

// SetEnds names the partitions that count, and how far each is to be read.
func (m *LagMeter) SetEnds(ends offsetrange.Positions) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reached := m.reached
	m.ends = make(map[offsetrange.TopicPartition]int64, len(ends))
	m.reached = make(map[offsetrange.TopicPartition]int64, len(ends))
	for tp, end := range ends {
		m.ends[tp], m.reached[tp] = end.Offset, reached[tp]
	}
}

// Reach says how far some of those partitions are done with.
func (m *LagMeter) Reach(positions offsetrange.Positions) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for tp := range m.ends {
		if position, ok := positions[tp]; ok {
			m.reached[tp] = position.Offset
		}
	}
}

// Advance moves one of them on.
func (m *LagMeter) Advance(tp offsetrange.TopicPartition, offsets int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reached[tp] += offsets
}

// Lag is how many offsets each partition is behind its end. The caller owns it.
func (m *LagMeter) Lag() map[offsetrange.TopicPartition]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	lag := make(map[offsetrange.TopicPartition]int64, len(m.ends))
	for tp, end := range m.ends {
		lag[tp] = max(end-m.reached[tp], 0)
	}
	return lag
}
