package batch

import (
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// Stats is a snapshot of a source's counters.
type Stats struct {
	Cluster cluster.Stats
	Pool    consumerpool.Stats
	// Groups has the open group members, in the order in which they joined.
	Groups []group.Stats

	// Lag is that of each open [Stream] and export, and the offsets that each open
	// bounded read has yet to deliver. Where they share a partition, it is the largest.
	Lag map[offsetrange.TopicPartition]int64
	// Batches times the micro-batches and bounded reads that were read to their
	// end. That includes what the caller did between its calls of Next.
	Batches cluster.Durations
}

// Stats returns a snapshot, which the caller owns. Any goroutine may call it,
// and it asks no broker.
func (s *Source) Stats() Stats {
	stats := Stats{Cluster: s.pool.Client().Stats(), Pool: s.Pool().Stats(), Lag: map[offsetrange.TopicPartition]int64{}}
	for _, open := range s.pool.Members().All() {
		if member, ok := open.(*group.Member); ok {
			stats.Groups = append(stats.Groups, member.Stats())
		}
	}
	for _, open := range s.pool.Laggers().All() {
		for tp, offsets := range open.Lag() {
			stats.Lag[tp] = max(stats.Lag[tp], offsets)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.Batches = s.batches.Snapshot()
	return stats
}

// watchedRead is a read's place in its source's statistics.
type watchedRead struct {
	source  *Source
	rows    *Rows
	started time.Time
}

func (s *Source) watch(rows *Rows) *watchedRead {
	w := &watchedRead{s, rows, time.Now()}
	s.pool.Laggers().Add(w)
	return w
}

func (w *watchedRead) Lag() map[offsetrange.TopicPartition]int64 {
	w.rows.moving.Lock()
	defer w.rows.moving.Unlock()
	lag := make(map[offsetrange.TopicPartition]int64, len(w.rows.positions))
	for _, r := range w.rows.plan.Ranges {
		lag[r.TopicPartition] += max(r.Until-max(r.From, w.rows.positions[r.TopicPartition].Offset), 0)
	}
	return lag
}

func (w *watchedRead) end() {
	s := w.source
	s.pool.Laggers().Remove(w)
	if w.rows.complete {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.batches.Add(time.Since(w.started))
	}
}
