package batch

import (
	"errors"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// ErrPollIntervalTooShort says that a group cannot get past a record: a micro-batch
// of that offset alone has outlasted the group's MaxPollInterval, and not just once.
var ErrPollIntervalTooShort = errors.New("max.poll.interval.ms is too short for this consumer")

const (
	// assumedOffsetTime sizes the first micro-batch: at the default poll interval,
	// that is the 500 of Java's max.poll.records.
	assumedOffsetTime = 600 * time.Millisecond
	// leastFirst keeps a handful of records together however short the interval.
	leastFirst = 5
	// headroom is how many times slower a consumer may become, and still be in time.
	headroom = 4
	// mostGrowth distrusts small samples, which a buffer may have swallowed whole.
	mostGrowth = 16
	// gamblePause is for how many micro-batches after an eviction no size is tried
	// that might not fit.
	gamblePause = 32
)

// pacer sizes a group's micro-batches to fit in the poll interval. It has no
// clock and does no I/O.
type pacer struct {
	pollInterval time.Duration
	// limit is the most offsets in the next micro-batch.
	limit int64
	// overhead is what a micro-batch takes however small it is. Without it, a sink
	// that is slow for each call would be given ever less.
	overhead time.Duration

	open     Plan
	openedAt time.Time // zero while no micro-batch is open

	// toRepeat counts the offsets of the last eviction that are still to be committed.
	// The limit does not grow meanwhile, which closes in on a slow record.
	toRepeat       int64
	evictedSize    int64
	gamblesResume  int // after this many micro-batches
	lastWasTooSlow bool
	// tooSlow is each partition's last offset that was too slow by itself.
	tooSlow map[offsetrange.TopicPartition]int64
	failure error
}

func newPacer(pollInterval time.Duration, minOffsets int64) pacer {
	return pacer{
		pollInterval: pollInterval,
		limit:        max(int64(pollInterval/assumedOffsetTime), minOffsets, leastFirst),
		tooSlow:      map[offsetrange.TopicPartition]int64{},
	}
}

func (p *pacer) opened(now time.Time, plan Plan) { p.open, p.openedAt = plan, now }

// close ends the open micro-batch. It gives no offsets if there is none.
func (p *pacer) close(now time.Time) (offsets int64, took time.Duration) {
	if p.openedAt.IsZero() {
		return 0, 0
	}
	took = max(now.Sub(p.openedAt), 1)
	p.openedAt = time.Time{}
	return p.open.Offsets(), took
}

// committed takes the time at which the consumer was done.
func (p *pacer) committed(now time.Time) {
	offsets, took := p.close(now)
	if offsets == 0 {
		return
	}
	if offsets == 1 || took < p.overhead {
		p.overhead = took
	}
	p.lastWasTooSlow = false
	p.toRepeat = max(p.toRepeat-offsets, 0)
	p.gamblesResume = max(p.gamblesResume-1, 0)

	wanted := fitting(offsets, (p.pollInterval-p.overhead)/headroom, took-p.overhead)
	// This many fit even if none of the time was overhead.
	safe := max(fitting(offsets, p.pollInterval/2, took), offsets)
	if p.gamblesResume == 0 {
		safe = max(safe, 2*offsets) // Only trying tells overhead from slow records.
	}
	ceiling := p.limit
	switch {
	case p.toRepeat > 0:
	case p.gamblesResume > 0:
		ceiling = max(ceiling, p.evictedSize/2)
	case p.evictedSize > 0: // Its speed is known to vary.
		ceiling = max(ceiling, 2*offsets)
	default:
		ceiling = max(ceiling, mostGrowth*offsets)
	}
	p.limit = min(wanted, safe, ceiling)
}

// abandoned counts as an eviction if it came too late.
func (p *pacer) abandoned(now time.Time) {
	if now.Sub(p.openedAt) >= p.pollInterval {
		p.evicted(now)
	} else {
		p.close(now)
	}
}

// evicted takes the time at which the consumer was done with a micro-batch that it could not commit.
func (p *pacer) evicted(now time.Time) {
	offsets, took := p.close(now)
	if offsets == 0 {
		return
	}
	p.limit = min(fitting(offsets, p.pollInterval/headroom, took), max(offsets/2, 1))
	p.toRepeat, p.evictedSize = offsets, offsets
	p.gamblesResume = gamblePause
	if offsets == 1 && took >= p.pollInterval {
		p.blame(p.open.Ranges[0], took)
	}
}

// blame forgives once, as any consumer may stall.
func (p *pacer) blame(single offsetrange.Range, took time.Duration) {
	offset, known := p.tooSlow[single.TopicPartition]
	sameRecordAgain := known && offset == single.From
	if sameRecordAgain || p.lastWasTooSlow {
		p.failure = fmt.Errorf("%w: it is %d, and offset %d of %v alone took %d ms",
			ErrPollIntervalTooShort, p.pollInterval.Milliseconds(), single.From, single.TopicPartition, took.Milliseconds())
	}
	p.tooSlow[single.TopicPartition] = single.From
	p.lastWasTooSlow = true
}

// takeFailure tells of a failure once, so that the stream can be tried again.
func (p *pacer) takeFailure() error {
	failure := p.failure
	p.failure = nil
	return failure
}

// fitting is how many offsets fit in allowed, going by some that took a known time. It is at least 1.
func fitting(offsets int64, allowed, took time.Duration) int64 {
	const most = 1 << 50 // leaves room to multiply
	return int64(min(max(float64(offsets)*float64(allowed)/float64(max(took, 1)), 1), most))
}
