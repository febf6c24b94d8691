package consumerpool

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

// Stats returns a snapshot, which the caller owns. A batch.Source on the pool
// adds the figures of the connections, and lag.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	stats := p.stats
	stats.Loaned, stats.Idle = len(p.loaned), p.idleByAge.Len()
	stats.HeldBytes, stats.PeakBytes, stats.LimitBytes = p.budget.held, p.budget.peak, p.budget.limit
	p.mu.Unlock()
	faults, _ := p.session.Counts()
	stats.Faults = make(map[string]Faults, len(faults))
	for topic, f := range faults {
		stats.Faults[topic] = Faults(f)
	}
	return stats
}
