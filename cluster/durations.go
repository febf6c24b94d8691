package cluster

import (
	"iter"
	"slices"
	"time"
)

var durationBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second,
	10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute,
}

// Durations is a histogram, with buckets from a millisecond to five minutes.
// The zero value is empty, and a copy is a snapshot.
type Durations struct {
	Count int64
	Sum   time.Duration

	buckets [len(durationBounds)]int64
}

// Add counts one duration.
func (h *Durations) Add(d time.Duration) {
	h.Count++
	h.Sum += d
	if i, _ := slices.BinarySearch(durationBounds[:], d); i < len(h.buckets) {
		h.buckets[i]++
	}
}

// Buckets yields rising bounds, each with the number of durations at or below it.
func (h Durations) Buckets() iter.Seq2[time.Duration, int64] {
	return func(yield func(time.Duration, int64) bool) {
		var count int64
		for i, bound := range durationBounds {
			if count += h.buckets[i]; !yield(bound, count) {
				return
			}
		}
	}
}
