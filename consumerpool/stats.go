package consumerpool

import (
	"maps"

	"github.com/karrow-go/karrow/offsetrange"
)

// Stats is a snapshot of a pool's counters.
type Stats struct {
	// Hits counts loans that went on where an idle consumer stood, and Misses the others.
	Hits, Misses int64
	// Evictions counts consumers that were idle for too long, or too many.
	Evictions int64
	// Discards counts consumers that failed, or were not to be reused.
	Discards     int64
	Loaned, Idle int
	// HeldBytes is the fetched data in memory now, and PeakBytes its maximum.
	HeldBytes, PeakBytes int64
	// LimitBytes is the share of [Config.Memory] that fetched data may take.
	LimitBytes int64
	// DroppedBytes was prefetched, then evicted unread to make room.
	DroppedBytes int64
	// Faults is keyed by topic, and has only those that had any.
	Faults map[string]Faults
}

// Faults counts what all plans and reads on a pool found wrong with a topic,
// whether that ended them or was tolerated.
type Faults struct {
	// Gaps counts data loss. A gap that is met again counts once.
	Gaps int64
	// LostOffsets is the size of the gaps whose end is known.
	LostOffsets int64
	// BadRecords could not be decoded. They count each time they are read.
	BadRecords int64
}

// Stats returns a snapshot, which the caller owns.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Loaned, stats.Idle = len(p.loaned), p.idleByAge.Len()
	stats.HeldBytes, stats.PeakBytes, stats.LimitBytes = p.budget.held, p.budget.peak, p.budget.limit
	stats.Faults = maps.Clone(stats.Faults)
	return stats
}

// gapStart identifies a gap, whose end may yet move as retention goes on.
type gapStart struct {
	offsetrange.TopicPartition
	from  int64
	cause offsetrange.Cause
}

// rememberedGaps bounds the memory that it takes to count each gap once.
const rememberedGaps = 1 << 14

// CountGaps adds to [Faults]. It serves packages reader and batch, which meet a
// gap again when they survey, replay or retry.
func (p *Pool) CountGaps(gaps []offsetrange.Gap) {
	if len(gaps) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.countedGaps) >= rememberedGaps {
		clear(p.countedGaps)
	}
	for _, gap := range gaps {
		start, faults := gapStart{gap.TopicPartition, gap.From, gap.Cause}, p.stats.Faults[gap.Topic]
		counted, known := p.countedGaps[start]
		if !known {
			faults.Gaps++
		}
		size := max(gap.Until-gap.From, counted)
		faults.LostOffsets += size - counted
		p.countedGaps[start], p.stats.Faults[gap.Topic] = size, faults
	}
}

// CountBadRecords adds to [Faults]. It serves packages reader and batch.
func (p *Pool) CountBadRecords(topic string, count int) {
	if count == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	faults := p.stats.Faults[topic]
	faults.BadRecords += int64(count)
	p.stats.Faults[topic] = faults
}
