package session

import (
	"maps"
	"sync"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// Faults is what consumerpool.Faults describes.
type Faults struct{ Gaps, LostOffsets, BadRecords int64 }

type counters struct {
	mu       sync.Mutex
	faults   map[string]Faults
	filtered map[string]int64
	// countedGaps is the size of each gap that faults includes. Surveys, replays and retries meet one again.
	countedGaps map[gapStart]int64
	reads       kclient.Histogram
}

// gapStart identifies a gap, whose end may yet move as retention goes on.
type gapStart struct {
	offsetrange.TopicPartition
	from  int64
	cause offsetrange.Cause
}

// rememberedGaps bounds the memory that it takes to count each gap once.
const rememberedGaps = 1 << 14

func (c *counters) countGaps(gaps []offsetrange.Gap) {
	for _, gap := range gaps {
		c.update(gap.Topic, func(faults *Faults) {
			if c.countedGaps == nil || len(c.countedGaps) >= rememberedGaps {
				c.countedGaps = map[gapStart]int64{}
			}
			start := gapStart{gap.TopicPartition, gap.From, gap.Cause}
			counted, known := c.countedGaps[start]
			if !known {
				faults.Gaps++
			}
			c.countedGaps[start] = max(gap.Until-gap.From, counted)
			faults.LostOffsets += c.countedGaps[start] - counted
		})
	}
}

// CountBadRecords adds to a topic's [Faults].
func (c *counters) CountBadRecords(topic string, count int) {
	if count > 0 {
		c.update(topic, func(faults *Faults) { faults.BadRecords += int64(count) })
	}
}

// CountFiltered adds to the rows that a topic's reads have left out.
func (c *counters) CountFiltered(topic string, rows int64) {
	if rows == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.filtered == nil {
		c.filtered = map[string]int64{}
	}
	c.filtered[topic] += rows
}

// Filtered returns those counts by topic, which the caller owns.
func (c *counters) Filtered() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.filtered)
}

func (c *counters) update(topic string, change func(*Faults)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults == nil {
		c.faults = map[string]Faults{}
	}
	faults := c.faults[topic]
	change(&faults)
	c.faults[topic] = faults
}

// CountRead adds the time of a read that reached its end.
func (c *counters) CountRead(took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads.Add(took)
}

// Counts returns the faults by topic and the times of reads, which the caller owns.
func (c *counters) Counts() (map[string]Faults, cluster.Durations) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.faults), c.reads.Snapshot()
}
