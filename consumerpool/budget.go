package consumerpool

import "slices"

// budget counts fetched bytes against their share of [Config.Memory].
//
// It cannot deadlock, because every counted byte is on its way out or can be
// evicted: a fetch ends by itself, a conversion never waits for its caller, and
// whatever else a consumer holds can be fetched again.
type budget struct {
	limit    int64
	held     int64
	reserved int64 // for fetches in flight
	peak     int64
	holders  int // consumers that hold anything
}

// room is what a fetch may take for a reader that is waiting.
func (b *budget) room() int64 { return b.limit - b.held - b.reserved }

// prefetchRoom leaves a quarter free, so that waiting readers rarely have to evict.
func (b *budget) prefetchRoom() int64 { return b.room() - b.limit/4 }

// charge changes what c holds.
func (c *consumer) charge(bytes int) {
	b := &c.pool.budget
	if c.held == 0 {
		b.holders++
	}
	c.held += int64(bytes)
	if c.held == 0 {
		b.holders--
	}
	b.held += int64(bytes)
	b.peak = max(b.peak, b.held)
}

// reclaim drops unread prefetch until shortage bytes are freed: that of idle
// consumers first and then, if fromLoaned, that of readers who have not read
// for the longest.
func (p *Pool) reclaim(shortage int64, fromLoaned bool) {
	drop := func(c *consumer) {
		if shortage > 0 && c.held > 0 {
			shortage -= c.held
			p.stats.DroppedBytes += c.held
			c.forget()
		}
	}
	for entry := p.idleByAge.Front(); entry != nil && shortage > 0; entry = entry.Next() {
		c, _ := entry.Value.(*consumer)
		drop(c)
	}
	if shortage <= 0 || !fromLoaned {
		return
	}
	var resting []*consumer
	for c := range p.loaned {
		if c.held > 0 && !c.polling && !c.waiting {
			resting = append(resting, c)
		}
	}
	slices.SortFunc(resting, func(a, b *consumer) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, c := range resting {
		drop(c) // it is not queued again: its next Poll asks
	}
}
