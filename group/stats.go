package group

import (
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// Stats is a snapshot of one member. The int64 fields and RebalanceTime only grow.
type Stats struct {
	Group string
	// MemberID is empty, and Generation -1, while the member is outside the group.
	// With the [Consumer] protocol the generation is the member's epoch, and nobody leads.
	MemberID   string
	Generation int32
	Leader     bool
	// Owned and WarmUps count partitions.
	Owned, WarmUps int

	// Heartbeats counts successes, and LastHeartbeat is the time of the latest.
	Heartbeats, HeartbeatFailures int64
	LastHeartbeat                 time.Time

	// Rebalances counts completed rounds, and RebalanceTime adds up their durations. With
	// the [Consumer] protocol they count new epochs, and the time that joins took.
	Rebalances    int64
	RebalanceTime time.Duration
	// Assigned, Revoked and Lost count partitions.
	Assigned, Revoked, Lost int64

	Commits, CommitFailures int64

	// Promotions counts the warm-ups that became owned partitions.
	WarmUpsStarted, Promotions int64
	// WarmUpLag is how far each warm-up that has reported is behind the committed offset.
	WarmUpLag map[offsetrange.TopicPartition]int64
	// RefinementsRefused counts the rounds in which this member, as leader, found
	// its plan for warm-ups faulty and moved partitions cold.
	RefinementsRefused int64
}

// Stats returns a snapshot, which the caller owns.
func (m *Member) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.stats
	s.Group, s.MemberID, s.Generation = m.config.ID, m.self.ID, m.self.Generation
	s.Leader = s.Leader && m.phase != unjoined
	s.Owned, s.WarmUps, s.WarmUpLag = len(m.owned), len(m.progress), map[partition]int64{}
	for tp, p := range m.progress {
		if p != noProgress {
			s.WarmUpLag[tp] = max(p.committed-max(p.applied, 0), 0)
		}
	}
	return s
}
