package batch

import (
	"sync"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/histogram"
	"github.com/karrow-go/karrow/offsetrange"
)

// Stats is a snapshot of a source's counters.
type Stats struct {
	Cluster cluster.Stats
	Pool    consumerpool.Stats
	// Groups has the open group members, in the order in which they joined.
	Groups []group.Stats

	// Lag is that of each open [Stream] and [LagMeter], and the offsets that each open
	// bounded read has yet to deliver. Where they share a partition, it is the largest.
	Lag map[offsetrange.TopicPartition]int64
	// Batches times the micro-batches and bounded reads that were read to their
	// end. That includes what the caller did between its calls of Next.
	Batches cluster.Durations
}

// Stats returns a snapshot, which the caller owns. Any goroutine may call it,
// and it asks no broker.
func (s *Source) Stats() Stats {
	stats := Stats{Cluster: s.pool.Client().Stats(), Pool: s.Pool().Stats(), Groups: s.members.stats()}
	stats.Lag, stats.Batches = s.activity.snapshot()
	return stats
}

// lagger is an open stream, read or meter. Any goroutine may ask it.
type lagger interface {
	Lag() map[offsetrange.TopicPartition]int64
}

// activity is what a source's streams and reads are doing, and have done.
type activity struct {
	mu      sync.Mutex
	open    map[lagger]struct{}
	batches histogram.Histogram
}

func (a *activity) begin(l lagger) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil {
		a.open = map[lagger]struct{}{}
	}
	a.open[l] = struct{}{}
}

func (a *activity) end(l lagger) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.open, l)
}

func (a *activity) snapshot() (map[offsetrange.TopicPartition]int64, cluster.Durations) {
	a.mu.Lock()
	defer a.mu.Unlock()
	lag := map[offsetrange.TopicPartition]int64{}
	for l := range a.open {
		for tp, offsets := range l.Lag() {
			lag[tp] = max(lag[tp], offsets)
		}
	}
	return lag, a.batches.Snapshot()
}

// watchedRead is a read's place in its source's statistics.
type watchedRead struct {
	activity *activity
	rows     *Rows
	started  time.Time
}

func (a *activity) watch(rows *Rows) *watchedRead {
	w := &watchedRead{a, rows, time.Now()}
	a.begin(w)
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
	a := w.activity
	a.end(w)
	if w.rows.complete {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.batches.Add(time.Since(w.started))
	}
}
