package batch

import (
	"maps"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/offsetrange"
)

// EventTimes is how far time has got in each partition: the newest Kafka timestamp that
// the stream has read there, up to the current record batch. Rows that were filtered
// or skipped count too. A partition that has shown none is left out.
func (b *MicroBatch) EventTimes() map[offsetrange.TopicPartition]time.Time {
	times := map[offsetrange.TopicPartition]time.Time{}
	for tp, p := range b.clock.after(b.run.Newest).partitions {
		if p.newest > 0 {
			times[tp] = eventTime(p.newest)
		}
	}
	return times
}

// Watermark is the least of the EventTimes of the partitions that are not idle, or the
// greatest if all are. It never goes back, and is zero until each of those has one.
// Later records may still be older: subtract the lateness that you allow.
func (b *MicroBatch) Watermark() time.Time { return eventTime(b.clock.after(b.run.Newest).watermark) }

// Watermark is that of the last commit. It also moves on when
// [Stream.NextWithin] finds no micro-batch, but that partitions have become idle.
func (s *Stream) Watermark() time.Time { return eventTime(s.clock.watermark) }

func eventTime(stamp columns.Newest) time.Time {
	if stamp == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(stamp)).UTC()
}

// observe brings the clock up to what the follower knows, and to the ranges that are about to be read.
func (s *Stream) observe(ranges []offsetrange.Range) {
	waiting := s.follower.Lag(s.follower.Starts())
	for _, r := range ranges {
		waiting[r.TopicPartition] += r.Size()
	}
	for _, tp := range s.follower.NotYet() {
		waiting[tp]++
	}
	s.clock = s.clock.seeing(waiting, time.Now(), s.follower.LookedAt().Add(-s.options.IdleAfter))
}

// eventClock works out a watermark. It does no I/O, and its methods return a changed copy.
type eventClock struct {
	partitions map[offsetrange.TopicPartition]partitionClock
	watermark  columns.Newest
}

type partitionClock struct {
	newest columns.Newest
	// activeAt is when it was first seen, or last had offsets waiting.
	activeAt time.Time
	idle     bool
}

// seeing takes the offsets that wait in each of the stream's partitions.
func (c eventClock) seeing(waiting map[offsetrange.TopicPartition]int64, now, idleIfBefore time.Time) eventClock {
	partitions := make(map[offsetrange.TopicPartition]partitionClock, len(waiting))
	for tp, offsets := range waiting {
		p, known := c.partitions[tp]
		if offsets > 0 || !known {
			p.activeAt = now
		}
		p.idle = p.activeAt.Before(idleIfBefore)
		partitions[tp] = p
	}
	return eventClock{partitions, c.watermark}.after(nil)
}

// after takes the stamps that have been read.
func (c eventClock) after(read map[offsetrange.TopicPartition]columns.Newest) eventClock {
	c.partitions = maps.Clone(c.partitions)
	var least, greatest columns.Newest
	anyActive := false
	for tp, p := range c.partitions {
		p.newest = max(p.newest, read[tp])
		c.partitions[tp], greatest = p, max(greatest, p.newest)
		if !p.idle && (!anyActive || p.newest < least) {
			least, anyActive = p.newest, true
		}
	}
	if !anyActive {
		least = greatest
	}
	c.watermark = max(c.watermark, least)
	return c
}
