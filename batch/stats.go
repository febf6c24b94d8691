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
	stats := Stats{Cluster: s.session.Client.Stats(), Pool: s.Pool().Stats(), Lag: map[offsetrange.TopicPartition]int64{}}
	for _, open := range s.session.Members.All() {
		if member, ok := open.(*group.Member); ok {
			stats.Groups = append(stats.Groups, member.Stats())
		}
	}
	for _, open := range s.session.Meters.All() {
		for tp, offsets := range open.Lag() {
			stats.Lag[tp] = max(stats.Lag[tp], offsets)
		}
	}
	_, stats.Batches = s.session.Counts()
	return stats
}

// ReadStats is the statistics of one read or micro-batch, with its planning.
type ReadStats struct {
	// Rows and Batches have been delivered.
	Rows, Batches int64
	// BadRecords were skipped, kept or fatal.
	BadRecords int64
	// Fetched is what came for this read's partitions while it had them, in any pass.
	// A read that goes on from another may use what was fetched for that one.
	Fetched cluster.Traffic
	// DecodeTime is what surveys, decoders and the stages after them took, summed over all cores.
	DecodeTime time.Duration
	// WaitTime is how long Next has waited for batches. If it is short, the caller is the bottleneck.
	WaitTime time.Duration

	_ [0]func() // not comparable, so that any field can be added
}

// Stats returns a snapshot. Any goroutine may call it, also after the end.
func (r *Rows) Stats() ReadStats {
	t := r.run.Totals
	return ReadStats{
		Rows: t.Rows.Load(), Batches: t.Batches.Load(), BadRecords: t.BadRecords.Load(),
		Fetched:    cluster.Traffic{Bytes: t.FetchedBytes.Load(), Records: t.FetchedRecords.Load(), Fetches: t.Fetches.Load()},
		DecodeTime: time.Duration(t.DecodeNanos.Load()), WaitTime: time.Duration(t.WaitNanos.Load()),
	}
}
