// Package histogram counts durations for the statistics.
package histogram

import (
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
)

var bounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second,
	10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute,
}

// Histogram is empty as its zero value.
type Histogram struct {
	count   int64
	sum     time.Duration
	buckets [len(bounds)]int64
}

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	h.count++
	h.sum += d
	if i, _ := slices.BinarySearch(bounds[:], d); i < len(h.buckets) {
		h.buckets[i]++
	}
}

// Snapshot returns the counts, which the caller owns.
func (h *Histogram) Snapshot() cluster.Durations {
	buckets := make([]cluster.Bucket, len(bounds))
	var count int64
	for i, bound := range bounds {
		count += h.buckets[i]
		buckets[i] = cluster.Bucket{UpTo: bound, Count: count}
	}
	return cluster.Durations{Count: h.count, Sum: h.sum, Buckets: buckets}
}
