package consumers

import (
	"maps"

	"github.com/karrow-go/karrow/offsetrange"
)

// Stats is what consumerpool.Stats describes.
type Stats struct {
	Hits, Misses, Evictions, Discards              int64
	Loaned, Idle                                   int
	HeldBytes, PeakBytes, LimitBytes, DroppedBytes int64
	Faults                                         map[string]Faults
}

// Faults is what consumerpool.Faults describes.
type Faults struct{ Gaps, LostOffsets, BadRecords int64 }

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
